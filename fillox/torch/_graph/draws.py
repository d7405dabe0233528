"""Which of torch's random operations are a rule of fillox's. This is stored data: see docs."""

import math
from dataclasses import replace
from typing import Any

import torch

from fillox.engine.elementwise.bernoulli import Bernoulli
from fillox.engine.elementwise.exponential import Exponential
from fillox.engine.elementwise.integers import Integers
from fillox.engine.elementwise.log_normal import LogNormal
from fillox.engine.elementwise.normal import Normal
from fillox.engine.elementwise.truncated_normal import TruncatedNormal
from fillox.engine.elementwise.uniform import Uniform
from fillox.engine.rules import Rule
from fillox.torch._graph.survey import MOVES
from fillox.torch._graph.values import Cast, Draw, Patch, Result, Value, View, cast, viewed, walk
from fillox.torch._private import aten

DRAWN_FLOATS = torch.float64, torch.float32, torch.float16, torch.bfloat16
DRAWN_DTYPES = frozenset(
    [*DRAWN_FLOATS, torch.bool]
    + [getattr(torch, f"{kind}{bits}") for kind in ("int", "uint") for bits in (8, 16, 32, 64)]
)
"""Frozen, though `fill` takes more: to add one would change the values of recorded models."""

_SQRT2 = math.sqrt(2.0)


def rule_of(operator: Any, given: dict[str, Any], dtype: torch.dtype) -> Rule | None:
    """The rule by which a random operator fills its output, if it has one."""
    name = operator.overloadpacket.__name__
    parameters = [x for key, x in given.items() if key not in ("self", "out")]
    if dtype not in DRAWN_DTYPES or any(isinstance(x, torch.Tensor) for x in parameters):
        return None
    if name == "bernoulli_":
        return Bernoulli(given.get("p", 0.5))
    if not dtype.is_floating_point:
        high = given.get("high", given.get("to"))
        if name in ("randint", "randint_like", "random_") and high is not None:
            return Integers(given.get("low", given.get("from", 0)), high)
        return None
    match name:
        case "normal_" | "normal" | "randn" | "randn_like":
            return Normal(given.get("mean", 0.0), given.get("std", 1.0))
        case "uniform_" | "rand" | "rand_like":
            return Uniform(given.get("from", 0.0), given.get("to", 1.0))
        case "exponential_":
            return Exponential(1 / given.get("lambd", 1.0))
        case "log_normal_":
            return LogNormal(given.get("mean", 1.0), given.get("std", 2.0))
    return None


def folded(value: Value) -> Value:
    """One truncated normal, if a value is timm's uniform, erfinv, scale, shift and clamp."""
    steps = []
    source = value
    for name in "clamp", "add", "mul", "erfinv":
        if not isinstance(source, Result) or len(source.sources) != 1:
            return value
        call = source.call
        if call.operator.overloadpacket not in (getattr(aten, name), getattr(aten, name + "_")):
            return value
        steps.append(call.arguments)
        source = source.sources[0]
    if not (isinstance(source, Draw) and isinstance(source.rule, Uniform)):
        return value
    clamp, add, mul, _ = steps
    low, high = clamp.get("min", -math.inf), clamp.get("max", math.inf)
    mean, scale = add["other"], mul["other"]
    if not all(isinstance(x, int | float) for x in (low, high, mean, scale)):
        return value
    if scale <= 0 or add.get("alpha", 1) != 1 or source.rule.low == source.rule.high:
        return value
    levels = (source.rule.low, low), (source.rule.high, high)
    if any(abs(math.erf((bound - mean) / scale) - level) > 1e-12 for level, bound in levels):
        return value
    return replace(source, rule=TruncatedNormal(mean, _std_of(scale), low=low, high=high))


def _std_of(scale: float) -> float:
    """The std that was multiplied by sqrt(2). If two could have been, the shorter to write."""
    near = scale / _SQRT2
    around = near, math.nextafter(near, 0), math.nextafter(near, math.inf)
    return min((x for x in around if x * _SQRT2 == scale), key=lambda x: len(repr(x)), default=near)


def retyped(value: Value, dtype: torch.dtype) -> Value:
    """A value in another dtype: its draws are made in that dtype, and the rest is converted."""
    if not (dtype in DRAWN_FLOATS and value.dtype.is_floating_point):
        return cast(value, dtype)
    new: dict[Value, Value] = {}
    for step in walk(value, through=MOVES):
        if isinstance(step, Draw):
            new[step] = replace(step, dtype=dtype)
        elif isinstance(step, Patch):
            new[step] = replace(step, dtype=dtype, base=new[step.base], content=new[step.content])
        elif isinstance(step, View):
            new[step] = viewed(new[step.base], step.region)
        elif isinstance(step, Cast) and _only_narrows(step):
            new[step] = new[step.base]
        else:
            new[step] = cast(step, dtype)
    return new[value]


def _only_narrows(step: Cast) -> bool:
    """Whether it is the rounding by which fillox itself gets 16-bit draws."""
    return step.base.dtype == torch.float32 and step.dtype in (torch.float16, torch.bfloat16)

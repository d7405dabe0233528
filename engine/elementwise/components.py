"""Complex tensors, as the real tensors of their components, whose shape is (*shape, 2)."""

import math

from fillox.engine.core.checks import brief
from fillox.engine.core.dtypes import COMPONENTS, DType, exact_pattern
from fillox.engine.core.part import MAX_ELEMENTS, Shape
from fillox.engine.elementwise.base import program
from fillox.engine.elementwise.constant import Constant
from fillox.engine.elementwise.normal import Normal
from fillox.engine.elementwise.truncated_normal import TruncatedNormal
from fillox.engine.elementwise.uniform import Uniform
from fillox.engine.ir.lanes import Lanes
from fillox.engine.ir.program import Program
from fillox.engine.ir.spec import Block
from fillox.engine.rules import Distribution

_SHARE = math.sqrt(0.5)
"""A component's standard deviation, where the complex value's is 1."""


def alternating(block: Block, real: Lanes, imaginary: Lanes) -> list[Lanes]:
    return [real, imaginary] * 2


def sets_variance(rule: object) -> bool:
    """Whether the rule means its distribution's variance, rather than its bounds."""
    return getattr(rule, "_sets_variance", False)


def of_components(rule: object, distribution: Distribution, shape: Shape, dtype: DType) -> Program:
    """The program of the components, for a rule that has resolved to this distribution."""
    if 2 * math.prod(shape) > MAX_ELEMENTS:
        raise ValueError(f"a complex tensor must have at most 2**57 elements, got shape {shape}.")
    real = COMPONENTS[dtype]
    match distribution:
        case Constant(value):
            patterns = [exact_pattern(x, real, distribution) for x in (value.real, value.imag)]
            return Program.of_bits(alternating, real, patterns)
        case Normal(mean, std):
            return program(Normal(mean, std * _SHARE), real)
        case Uniform(low, high) if sets_variance(rule):
            return program(Uniform(low * _SHARE, high * _SHARE), real)
        case Uniform():
            return program(distribution, real)
        case TruncatedNormal(mean, std, low=low, high=high) if sets_variance(rule):
            cut = TruncatedNormal(mean, std * _SHARE, low=low * _SHARE, high=high * _SHARE)
            return program(cut, real)
    raise TypeError(
        f"{dtype} takes only Normal, Uniform, Constant and the variance-scaling rules, got "
        f"{brief(distribution)}. Fill out.real and out.imag, each under its own name."
    )

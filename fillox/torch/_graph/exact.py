"""Which of torch's steps give the same bytes on every CPU and release. It changes no value."""

import math
from typing import Any

import torch

from fillox.torch._graph.values import Call, Filled, Known, Result, Value, flattened, walk

_MOVES = {"view_as_real", "view_as_complex", "flip", "roll", "repeat", "tril", "triu", "eye"}
_MOVES |= {"diag_embed", "index", "index_select", "gather"}
_ONE_ROUNDING = {"add", "sub", "rsub", "mul", "div", "neg", "abs", "where", "masked_fill"}
_ONE_ROUNDING |= {"eq", "ne", "lt", "le", "gt", "ge", "logical_not", "scalar_tensor"}
"""Not sqrt, which can be MKL's, nor clamp, whose zeros take their sign from the vector width."""


def is_exact(call: Call, results: list[torch.Tensor]) -> bool:
    """Whether each element is copied, or is one IEEE operation in float32 or float64."""
    name, given = _name(call), call.arguments
    if name in _MOVES:
        return True
    numbers = [x for x in flattened(given.values()) if isinstance(x, int | float | complex)]
    if name == "arange":
        # With other steps, its vector code rounds otherwise than its scalar code.
        is_short = results[0].dtype != torch.float32 or all(abs(x) <= 1 << 23 for x in numbers)
        return is_short and all(isinstance(x, int) for x in numbers) and _is_wide(results[0].dtype)
    return (
        name in _ONE_ROUNDING
        # With alpha, only some CPUs fuse the product and the sum.
        and given.get("alpha", 1) == 1
        and given.get("rounding_mode") is None
        and all(_is_wide(x.dtype) for x in call.operands)
        and all(_is_wide(x.dtype) for x in results)
        # x86 and Arm make different NaNs, as from 0 / 0 or 0 * inf.
        and all(map(_is_finite, numbers))
        and (name != "div" or _is_never_zero(given["other"]))
    )


def is_reproducible(origins: list[Value]) -> bool:
    """Of the value that has these `survivors`."""
    steps = [x.call for x in origins if isinstance(x, Result)]
    data = (x for x in origins if isinstance(x, Known | Filled))
    if not all(x.is_exact for x in [*steps, *data]):
        return False
    rounded = (x for call in steps if _name(call) not in _MOVES for x in call.operands)
    return all(map(is_finite, rounded))


def is_finite(value: Value) -> bool:
    """Whether its constants and data are."""
    return all(
        _is_finite(
            x.number if isinstance(x, Filled) else x.data.to(torch.complex128).abs().max().item()
        )
        for x in walk(value)
        if isinstance(x, Filled | Known) and x.size
    )


def _name(call: Call) -> str:
    return str(call.operator.overloadpacket.__name__).removesuffix("_")


def _is_wide(dtype: torch.dtype) -> bool:
    """torch rounds a scalar to 16 bits in some releases and kernels, and not in others."""
    is_narrow = dtype.is_floating_point and dtype.itemsize < 4
    return not (is_narrow or dtype.is_complex)


def _is_finite(number: complex) -> bool:
    return abs(number) <= torch.finfo(torch.float32).max


def _is_never_zero(divisor: Any) -> bool:
    if isinstance(divisor, Known):
        return bool(divisor.data.all())
    number = divisor.number if isinstance(divisor, Filled) else divisor
    return isinstance(number, int | float) and abs(number) >= math.ldexp(1, -126)

"""How many inputs feed one output of a layer, and how many outputs one input feeds."""

import math
from typing import Any

from fillox.engine.core.checks import integer
from fillox.engine.core.part import MAX_ELEMENTS, Shape, ShapeLike, as_shape
from fillox.engine.structured.axes import sizes
from fillox.schemes.layouts import Layout, channels_per_group, check_layout, roles


def fans(shape: ShapeLike, layout: Layout = "out_in", groups: int = 1) -> tuple[int, int]:
    """(fan_in, fan_out) of a whole weight. With the defaults they are PyTorch's.

    Parameters
    ----------
    shape : tuple of int
        Of rank 2 or more.
    layout : {"out_in", "in_out", "transposed"} or Axes
        (out, in / groups, kernel...) as in PyTorch; (kernel..., in / groups, out) as in JAX and
        Keras; or (in, out / groups, kernel...) as in PyTorch's ConvTranspose.
    groups : int
        Those of a grouped convolution.

    Returns
    -------
    fan_in, fan_out : int
        How many inputs feed one output, and how many outputs one input feeds.

    Examples
    --------
    >>> fx.fans((64, 3, 5, 5))
    (75, 1600)
    >>> fx.fans((5, 5, 3, 64), "in_out")
    (75, 1600)
    """
    check_layout(layout)
    return find_fans("fans", as_shape(shape), layout, integer("groups", groups, least=1))


def find_fans(caller: str, shape: Shape, layout: Layout, groups: int) -> tuple[int, int]:
    if len(shape) < 2:
        raise ValueError(
            f"{caller} needs a shape of rank 2 or more to find fans, got {shape}. For a bias use "
            "bias_uniform(fan_in), or pass fans=(fan_in, fan_out) to the rule."
        )
    inputs, outputs = channels_per_group(caller, layout, shape, groups)
    taps = math.prod(sizes(shape, roles(layout, shape).kernel))
    return inputs * taps, outputs * taps


def as_fan(argument: str, value: Any) -> int:
    fan = integer(argument, value, least=1)
    if fan > MAX_ELEMENTS:
        raise ValueError(f"{argument} must be at most 2**58, the size of the largest tensor.")
    return fan


def as_fans(pair: Any) -> tuple[int, int]:
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise TypeError(f"fans must be a pair (fan_in, fan_out), or None, got {pair!r}.")
    return as_fan("fan_in in fans", pair[0]), as_fan("fan_out in fans", pair[1])

"""The one rule behind Kaiming's, Xavier's and LeCun's."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, Self, TypeAlias

from fillox.engine.core.checks import integer, non_negative, one_of
from fillox.engine.core.part import Shape, as_shape
from fillox.engine.elementwise.constant import Constant
from fillox.engine.elementwise.normal import Normal
from fillox.engine.elementwise.truncated_normal import TruncatedNormal
from fillox.engine.elementwise.uniform import Uniform
from fillox.engine.process.float_mode import in_default_mode
from fillox.engine.rules import BuiltInRule, Distribution
from fillox.schemes.fans import as_fans, find_fans
from fillox.schemes.layouts import Layout, check_layout

Mode: TypeAlias = Literal["fan_in", "fan_out", "fan_avg", "fan_geo_avg"]
OneFan: TypeAlias = Literal["fan_in", "fan_out"]
"""The modes that PyTorch and Jittor have."""
DistributionName: TypeAlias = Literal["normal", "uniform", "truncated_normal"]

_STD_AFTER_CUT = 0.8796256610342398
"""That of a standard normal cut at 2."""


def symmetric_uniform(bound: float) -> Uniform:
    # Unlike -bound, this is never -0.0.
    return Uniform(0.0 - bound, bound)


def _cut_normal(variance: float) -> TruncatedNormal:
    std = math.sqrt(variance) / _STD_AFTER_CUT
    return TruncatedNormal(0.0, std, low=0.0 - 2 * std, high=2 * std)


_MODES: dict[Mode, Callable[[int, int], float]] = {
    "fan_in": lambda fan_in, fan_out: fan_in,
    "fan_out": lambda fan_in, fan_out: fan_out,
    "fan_avg": lambda fan_in, fan_out: (fan_in + fan_out) / 2,
    "fan_geo_avg": lambda fan_in, fan_out: math.sqrt(fan_in * fan_out),
}
_DISTRIBUTIONS: dict[DistributionName, Callable[[float], Distribution]] = {
    "normal": lambda variance: Normal(0.0, math.sqrt(variance)),
    "uniform": lambda variance: symmetric_uniform(math.sqrt(3 * variance)),
    "truncated_normal": _cut_normal,
}


@dataclass(frozen=True, repr=False)
class VarianceScaling(BuiltInRule):
    """Mean 0 and variance `scale / n`, where n comes from the fans of the whole tensor.

    Parameters
    ----------
    scale : float
        The square of a gain, 0 or more.
    mode : {"fan_in", "fan_out", "fan_avg", "fan_geo_avg"}
        n is one of the fans, their mean, or their geometric mean.
    distribution : {"normal", "uniform", "truncated_normal"}
        The last is cut at 2 std, and widened so that the variance holds after the cut.
    layout : {"out_in", "in_out", "transposed"} or Axes
        Which axes are the inputs, the outputs and the kernel, as in `fillox.fans`.
    groups : int
        Those of a grouped convolution.
    fans : (int, int), optional
        (fan_in, fan_out) to use whatever the shape. A shape of rank 0 or 1 needs them.

    Examples
    --------
    >>> fx.VarianceScaling(2, "fan_in", "normal") == fx.kaiming_normal()
    True
    >>> rule = fx.VarianceScaling(2, "fan_in", "truncated_normal")
    >>> round(float(fx.sample((10**4, 8), rule, seed=0).var()), 2)
    0.25
    """

    scale: float
    mode: Mode
    distribution: DistributionName
    layout: Layout = "out_in"
    groups: int = 1
    fans: tuple[int, int] | None = None
    _caller: str = field(default="VarianceScaling", init=False, compare=False)

    _sets_variance = True

    def __post_init__(self) -> None:
        self._set(scale=non_negative("scale", self.scale) + 0.0)
        one_of("mode", self.mode, _MODES)
        one_of("distribution", self.distribution, _DISTRIBUTIONS)
        check_layout(self.layout)
        self._set(groups=integer("groups", self.groups, least=1))
        self._set(fans=None if self.fans is None else as_fans(self.fans))

    def _made_by(self, caller: str) -> Self:
        """Have errors name the preset that is making this rule."""
        self._set(_caller=caller)
        return self

    @in_default_mode
    def resolve(self, shape: Shape) -> Distribution:
        """The distribution of each element of a whole tensor of this shape.

        Parameters
        ----------
        shape : tuple of int
            That of the whole tensor, also when only a part of it is filled.

        Examples
        --------
        >>> fx.VarianceScaling(1, "fan_geo_avg", "normal").resolve((64, 4))
        Normal(mean=0.0, std=0.25)
        """
        shape = as_shape(shape)
        if 0 in shape:
            return Constant(0)
        pair = self.fans or find_fans(self._caller, shape, self.layout, self.groups)
        return _DISTRIBUTIONS[self.distribution](self.scale / _MODES[self.mode](*pair))

"""Variance scaling under its famous names. The normal ones are untruncated, as in PyTorch."""

import math

from fillox.engine.elementwise.uniform import Uniform
from fillox.engine.process.float_mode import in_default_mode
from fillox.schemes.fans import as_fan
from fillox.schemes.gains import square_of, squared_gain
from fillox.schemes.layouts import Layout
from fillox.schemes.variance_scaling import VarianceScaling, symmetric_uniform


def kaiming_normal(
    nonlinearity: str = "relu",
    slope: float | None = None,
    mode: str = "fan_in",
    layout: Layout = "out_in",
    groups: int = 1,
    fans: tuple[int, int] | None = None,
) -> VarianceScaling:
    """He et al.: normal with std gain(nonlinearity, slope) / sqrt(fan)."""
    rule = VarianceScaling(squared_gain(nonlinearity, slope), mode, "normal", layout, groups, fans)
    return rule._made_by("kaiming_normal")


def kaiming_uniform(
    nonlinearity: str = "relu",
    slope: float | None = None,
    mode: str = "fan_in",
    layout: Layout = "out_in",
    groups: int = 1,
    fans: tuple[int, int] | None = None,
) -> VarianceScaling:
    """He et al.: uniform within gain(nonlinearity, slope) * sqrt(3 / fan)."""
    rule = VarianceScaling(squared_gain(nonlinearity, slope), mode, "uniform", layout, groups, fans)
    return rule._made_by("kaiming_uniform")


def xavier_normal(
    gain: float = 1.0,
    layout: Layout = "out_in",
    groups: int = 1,
    fans: tuple[int, int] | None = None,
) -> VarianceScaling:
    """Glorot and Bengio: normal with std gain * sqrt(2 / (fan_in + fan_out))."""
    rule = VarianceScaling(square_of(gain), "fan_avg", "normal", layout, groups, fans)
    return rule._made_by("xavier_normal")


def xavier_uniform(
    gain: float = 1.0,
    layout: Layout = "out_in",
    groups: int = 1,
    fans: tuple[int, int] | None = None,
) -> VarianceScaling:
    """Glorot and Bengio: uniform within gain * sqrt(6 / (fan_in + fan_out))."""
    rule = VarianceScaling(square_of(gain), "fan_avg", "uniform", layout, groups, fans)
    return rule._made_by("xavier_uniform")


def lecun_normal(
    layout: Layout = "out_in", groups: int = 1, fans: tuple[int, int] | None = None
) -> VarianceScaling:
    """LeCun et al.: normal with std sqrt(1 / fan_in)."""
    rule = VarianceScaling(1.0, "fan_in", "normal", layout, groups, fans)
    return rule._made_by("lecun_normal")


def lecun_uniform(
    layout: Layout = "out_in", groups: int = 1, fans: tuple[int, int] | None = None
) -> VarianceScaling:
    """LeCun et al.: uniform within sqrt(3 / fan_in)."""
    rule = VarianceScaling(1.0, "fan_in", "uniform", layout, groups, fans)
    return rule._made_by("lecun_uniform")


@in_default_mode
def bias_uniform(fan_in: int) -> Uniform:
    """Uniform within 1 / sqrt(fan_in), PyTorch's default for a bias. The fan is the weight's."""
    return symmetric_uniform(1 / math.sqrt(as_fan("fan_in", fan_in)))

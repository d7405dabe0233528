"""Jittor's `jittor.init`."""

from fillox.engine.core.checks import flag, one_of
from fillox.engine.elementwise.constant import Constant
from fillox.engine.elementwise.normal import Normal
from fillox.engine.elementwise.uniform import Uniform
from fillox.engine.process.float_mode import in_default_mode
from fillox.schemes.gains import square_of
from fillox.schemes.variance_scaling import VarianceScaling

__all__ = [
    "constant",
    "gauss",
    "invariant_uniform",
    "relu_invariant_gauss",
    "uniform",
    "xavier_gauss",
    "xavier_uniform",
]

_MODES = "fan_in", "fan_out"


def constant(value: float = 0) -> Constant:
    """`value` everywhere."""
    return Constant(value)


def uniform(low: float, high: float) -> Uniform:
    """Uniform on [low, high)."""
    return Uniform(low, high)


def gauss(mean: float = 0, std: float = 1) -> Normal:
    """Normal with this mean and standard deviation."""
    return Normal(mean, std)


def invariant_uniform(mode: str = "fan_in") -> VarianceScaling:
    """Uniform within sqrt(1 / fan). Its variance is 1 / (3 fan), whatever the name suggests."""
    rule = VarianceScaling(1 / 3, one_of("mode", mode, _MODES), "uniform")
    return rule._made_by("jittor.invariant_uniform")


def relu_invariant_gauss(mode: str = "fan_in") -> VarianceScaling:
    """Normal with std sqrt(2 / fan)."""
    rule = VarianceScaling(2.0, one_of("mode", mode, _MODES), "normal")
    return rule._made_by("jittor.relu_invariant_gauss")


@in_default_mode
def xavier_uniform(gain: float = 1, legacy: bool = False) -> VarianceScaling:
    """Uniform within gain * sqrt(6 / (fan_in + fan_out)). `legacy` has 1 for 6, as in 2020."""
    scale = square_of(gain) / (6 if flag("legacy", legacy) else 1)
    return VarianceScaling(scale, "fan_avg", "uniform")._made_by("jittor.xavier_uniform")


def xavier_gauss(gain: float = 1) -> VarianceScaling:
    """Normal with std gain * sqrt(2 / (fan_in + fan_out))."""
    return VarianceScaling(square_of(gain), "fan_avg", "normal")._made_by("jittor.xavier_gauss")

"""Jittor's `jittor.init`."""

from typing import get_args

from fillox.engine.core.checks import flag, one_of
from fillox.engine.elementwise.constant import Constant
from fillox.engine.elementwise.normal import Normal
from fillox.engine.elementwise.uniform import Uniform
from fillox.engine.process.float_mode import in_default_mode
from fillox.schemes.gains import square_of
from fillox.schemes.variance_scaling import OneFan, VarianceScaling

__all__ = [
    "constant",
    "gauss",
    "invariant_uniform",
    "relu_invariant_gauss",
    "uniform",
    "xavier_gauss",
    "xavier_uniform",
]

_MODES = get_args(OneFan)


def constant(value: float = 0) -> Constant:
    """`value` everywhere.

    Parameters
    ----------
    value : float
        As in `fillox.Constant`.

    Examples
    --------
    >>> fx.compat.jittor.constant(0.1)
    Constant(value=0.1)
    """
    return Constant(value)


def uniform(low: float, high: float) -> Uniform:
    """Uniform on [low, high).

    Parameters
    ----------
    low, high : float
        Finite, and in that order.

    Examples
    --------
    >>> fx.compat.jittor.uniform(-1, 1)
    Uniform(low=-1.0, high=1.0)
    """
    return Uniform(low, high)


def gauss(mean: float = 0, std: float = 1) -> Normal:
    """Normal with this mean and standard deviation.

    Parameters
    ----------
    mean, std : float
        `std` is 0 or more.

    Examples
    --------
    >>> fx.compat.jittor.gauss(std=0.02)
    Normal(mean=0.0, std=0.02)
    """
    return Normal(mean, std)


def invariant_uniform(mode: OneFan = "fan_in") -> VarianceScaling:
    """Uniform within sqrt(1 / fan). Its variance is 1 / (3 fan), whatever the name suggests.

    Parameters
    ----------
    mode : {"fan_in", "fan_out"}
        Which fan to use, of a weight that is (out, in, kernel...).

    Examples
    --------
    >>> fx.compat.jittor.invariant_uniform().resolve((8, 16))
    Uniform(low=-0.25, high=0.25)
    """
    rule = VarianceScaling(1 / 3, one_of("mode", mode, _MODES), "uniform")
    return rule._made_by("jittor.invariant_uniform")


def relu_invariant_gauss(mode: OneFan = "fan_in") -> VarianceScaling:
    """Normal with std sqrt(2 / fan).

    Parameters
    ----------
    mode : {"fan_in", "fan_out"}
        Which fan to use, of a weight that is (out, in, kernel...).

    Examples
    --------
    >>> fx.compat.jittor.relu_invariant_gauss("fan_out").resolve((32, 8))
    Normal(mean=0.0, std=0.25)
    """
    rule = VarianceScaling(2.0, one_of("mode", mode, _MODES), "normal")
    return rule._made_by("jittor.relu_invariant_gauss")


@in_default_mode
def xavier_uniform(gain: float = 1, legacy: bool = False) -> VarianceScaling:
    """Uniform within gain * sqrt(6 / (fan_in + fan_out)).

    Parameters
    ----------
    gain : float
        0 or more.
    legacy : bool
        Have 1 for 6, as Jittor did in 2020. That gives a sixth of the variance.

    Examples
    --------
    >>> fx.compat.jittor.xavier_uniform().resolve((16, 8))
    Uniform(low=-0.5, high=0.5)
    >>> fx.compat.jittor.xavier_uniform(legacy=True).resolve((8, 8))
    Uniform(low=-0.25, high=0.25)
    """
    scale = square_of(gain) / (6 if flag("legacy", legacy) else 1)
    return VarianceScaling(scale, "fan_avg", "uniform")._made_by("jittor.xavier_uniform")


def xavier_gauss(gain: float = 1) -> VarianceScaling:
    """Normal with std gain * sqrt(2 / (fan_in + fan_out)).

    Parameters
    ----------
    gain : float
        0 or more.

    Examples
    --------
    >>> fx.compat.jittor.xavier_gauss().resolve((24, 8))
    Normal(mean=0.0, std=0.25)
    """
    return VarianceScaling(square_of(gain), "fan_avg", "normal")._made_by("jittor.xavier_gauss")

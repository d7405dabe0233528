"""flodl's initialisers, which are given their fans and so suit any shape."""

from fillox.engine.elementwise.uniform import Uniform
from fillox.schemes.fans import as_fan
from fillox.schemes.gains import squared_leaky_gain
from fillox.schemes.presets import bias_uniform
from fillox.schemes.variance_scaling import DistributionName, VarianceScaling

__all__ = ["kaiming_normal", "kaiming_uniform", "uniform_bias", "xavier_normal", "xavier_uniform"]


def _kaiming(distribution: DistributionName, fan_in: int, a: float) -> VarianceScaling:
    fan = as_fan("fan_in", fan_in)
    return VarianceScaling(squared_leaky_gain("a", a), "fan_in", distribution, fans=(fan, fan))


def _xavier(distribution: DistributionName, fan_in: int, fan_out: int) -> VarianceScaling:
    fans = as_fan("fan_in", fan_in), as_fan("fan_out", fan_out)
    return VarianceScaling(1.0, "fan_avg", distribution, fans=fans)


def kaiming_uniform(fan_in: int, a: float) -> VarianceScaling:
    """Uniform within sqrt(6 / ((1 + a^2) fan_in)), which is 1 / sqrt(fan_in) if a is sqrt(5).

    Parameters
    ----------
    fan_in : int
        1 or more.
    a : float
        The slope of a leaky ReLU, which is 0 for a plain one.

    Examples
    --------
    >>> fx.compat.flodl.kaiming_uniform(24, a=0).resolve((5,))
    Uniform(low=-0.5, high=0.5)
    """
    return _kaiming("uniform", fan_in, a)


def kaiming_normal(fan_in: int, a: float) -> VarianceScaling:
    """Normal with std sqrt(2 / ((1 + a^2) fan_in)).

    Parameters
    ----------
    fan_in : int
        1 or more.
    a : float
        The slope of a leaky ReLU, which is 0 for a plain one.

    Examples
    --------
    >>> fx.compat.flodl.kaiming_normal(32, a=0).resolve((5,))
    Normal(mean=0.0, std=0.25)
    """
    return _kaiming("normal", fan_in, a)


def xavier_uniform(fan_in: int, fan_out: int) -> VarianceScaling:
    """Uniform within sqrt(6 / (fan_in + fan_out)).

    Parameters
    ----------
    fan_in, fan_out : int
        1 or more each.

    Examples
    --------
    >>> fx.compat.flodl.xavier_uniform(8, 16).resolve((5,))
    Uniform(low=-0.5, high=0.5)
    """
    return _xavier("uniform", fan_in, fan_out)


def xavier_normal(fan_in: int, fan_out: int) -> VarianceScaling:
    """Normal with std sqrt(2 / (fan_in + fan_out)).

    Parameters
    ----------
    fan_in, fan_out : int
        1 or more each.

    Examples
    --------
    >>> fx.compat.flodl.xavier_normal(8, 24).resolve((5,))
    Normal(mean=0.0, std=0.25)
    """
    return _xavier("normal", fan_in, fan_out)


def uniform_bias(fan_in: int) -> Uniform:
    """Uniform within 1 / sqrt(fan_in).

    Parameters
    ----------
    fan_in : int
        That of the layer's weight, 1 or more.

    Examples
    --------
    >>> fx.compat.flodl.uniform_bias(16)
    Uniform(low=-0.25, high=0.25)
    """
    return bias_uniform(fan_in)

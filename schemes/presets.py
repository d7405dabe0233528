"""Variance scaling under its famous names. The normal ones are untruncated, as in PyTorch."""

import math

from fillox.engine.elementwise.uniform import Uniform
from fillox.engine.process.float_mode import in_default_mode
from fillox.schemes.fans import as_fan
from fillox.schemes.gains import Nonlinearity, square_of, squared_gain
from fillox.schemes.layouts import Layout
from fillox.schemes.variance_scaling import Mode, VarianceScaling, symmetric_uniform


def kaiming_normal(
    nonlinearity: Nonlinearity = "relu",
    slope: float | None = None,
    mode: Mode = "fan_in",
    layout: Layout = "out_in",
    groups: int = 1,
    fans: tuple[int, int] | None = None,
) -> VarianceScaling:
    """He et al.: normal with std gain(nonlinearity, slope) / sqrt(fan).

    It is not truncated.

    Parameters
    ----------
    nonlinearity, slope
        As in `fillox.gain`.
    mode : {"fan_in", "fan_out", "fan_avg", "fan_geo_avg"}
        The fan: one of the two, their mean, or their geometric mean.
    layout : {"out_in", "in_out", "transposed"} or Axes
        Which axes are the inputs, the outputs and the kernel, as in `fillox.fans`.
    groups : int
        Those of a grouped convolution.
    fans : (int, int), optional
        (fan_in, fan_out) to use whatever the shape. A shape of rank 0 or 1 needs them.

    Examples
    --------
    >>> fx.kaiming_normal().resolve((32, 128))
    Normal(mean=0.0, std=0.125)
    >>> fx.kaiming_normal(mode="fan_out").resolve((32, 128))
    Normal(mean=0.0, std=0.25)
    """
    rule = VarianceScaling(squared_gain(nonlinearity, slope), mode, "normal", layout, groups, fans)
    return rule._made_by("kaiming_normal")


def kaiming_uniform(
    nonlinearity: Nonlinearity = "relu",
    slope: float | None = None,
    mode: Mode = "fan_in",
    layout: Layout = "out_in",
    groups: int = 1,
    fans: tuple[int, int] | None = None,
) -> VarianceScaling:
    """He et al.: uniform within gain(nonlinearity, slope) * sqrt(3 / fan).

    Parameters
    ----------
    nonlinearity, slope
        As in `fillox.gain`.
    mode : {"fan_in", "fan_out", "fan_avg", "fan_geo_avg"}
        The fan: one of the two, their mean, or their geometric mean.
    layout : {"out_in", "in_out", "transposed"} or Axes
        Which axes are the inputs, the outputs and the kernel, as in `fillox.fans`.
    groups : int
        Those of a grouped convolution.
    fans : (int, int), optional
        (fan_in, fan_out) to use whatever the shape. A shape of rank 0 or 1 needs them.

    Examples
    --------
    >>> fx.kaiming_uniform().resolve((8, 24))
    Uniform(low=-0.5, high=0.5)
    """
    rule = VarianceScaling(squared_gain(nonlinearity, slope), mode, "uniform", layout, groups, fans)
    return rule._made_by("kaiming_uniform")


def xavier_normal(
    gain: float = 1.0,
    layout: Layout = "out_in",
    groups: int = 1,
    fans: tuple[int, int] | None = None,
) -> VarianceScaling:
    """Glorot and Bengio: normal with std gain * sqrt(2 / (fan_in + fan_out)).

    It is not truncated.

    Parameters
    ----------
    gain : float
        0 or more. `fillox.gain` gives the usual one for a nonlinearity.
    layout : {"out_in", "in_out", "transposed"} or Axes
        Which axes are the inputs, the outputs and the kernel, as in `fillox.fans`.
    groups : int
        Those of a grouped convolution.
    fans : (int, int), optional
        (fan_in, fan_out) to use whatever the shape. A shape of rank 0 or 1 needs them.

    Examples
    --------
    >>> fx.xavier_normal().resolve((24, 8))
    Normal(mean=0.0, std=0.25)
    """
    rule = VarianceScaling(square_of(gain), "fan_avg", "normal", layout, groups, fans)
    return rule._made_by("xavier_normal")


def xavier_uniform(
    gain: float = 1.0,
    layout: Layout = "out_in",
    groups: int = 1,
    fans: tuple[int, int] | None = None,
) -> VarianceScaling:
    """Glorot and Bengio: uniform within gain * sqrt(6 / (fan_in + fan_out)).

    Parameters
    ----------
    gain : float
        0 or more. `fillox.gain` gives the usual one for a nonlinearity.
    layout : {"out_in", "in_out", "transposed"} or Axes
        Which axes are the inputs, the outputs and the kernel, as in `fillox.fans`.
    groups : int
        Those of a grouped convolution.
    fans : (int, int), optional
        (fan_in, fan_out) to use whatever the shape. A shape of rank 0 or 1 needs them.

    Examples
    --------
    >>> fx.xavier_uniform(gain=2).resolve((4, 2))
    Uniform(low=-2.0, high=2.0)
    """
    rule = VarianceScaling(square_of(gain), "fan_avg", "uniform", layout, groups, fans)
    return rule._made_by("xavier_uniform")


def lecun_normal(
    layout: Layout = "out_in", groups: int = 1, fans: tuple[int, int] | None = None
) -> VarianceScaling:
    """LeCun et al.: normal with std sqrt(1 / fan_in).

    It is not truncated.

    Parameters
    ----------
    layout : {"out_in", "in_out", "transposed"} or Axes
        Which axes are the inputs, the outputs and the kernel, as in `fillox.fans`.
    groups : int
        Those of a grouped convolution.
    fans : (int, int), optional
        (fan_in, fan_out) to use whatever the shape. A shape of rank 0 or 1 needs them.

    Examples
    --------
    >>> fx.lecun_normal().resolve((4, 16))
    Normal(mean=0.0, std=0.25)
    >>> fx.lecun_normal(layout="in_out").resolve((4, 16))
    Normal(mean=0.0, std=0.5)
    """
    rule = VarianceScaling(1.0, "fan_in", "normal", layout, groups, fans)
    return rule._made_by("lecun_normal")


def lecun_uniform(
    layout: Layout = "out_in", groups: int = 1, fans: tuple[int, int] | None = None
) -> VarianceScaling:
    """LeCun et al.: uniform within sqrt(3 / fan_in).

    Parameters
    ----------
    layout : {"out_in", "in_out", "transposed"} or Axes
        Which axes are the inputs, the outputs and the kernel, as in `fillox.fans`.
    groups : int
        Those of a grouped convolution.
    fans : (int, int), optional
        (fan_in, fan_out) to use whatever the shape. A shape of rank 0 or 1 needs them.

    Examples
    --------
    >>> fx.lecun_uniform().resolve((8, 12))
    Uniform(low=-0.5, high=0.5)
    """
    rule = VarianceScaling(1.0, "fan_in", "uniform", layout, groups, fans)
    return rule._made_by("lecun_uniform")


@in_default_mode
def bias_uniform(fan_in: int) -> Uniform:
    """Uniform within 1 / sqrt(fan_in), PyTorch's default for a bias.

    Parameters
    ----------
    fan_in : int
        That of the layer's weight, 1 or more.

    Examples
    --------
    >>> fan_in, _ = fx.fans((100, 16))
    >>> fx.bias_uniform(fan_in)
    Uniform(low=-0.25, high=0.25)
    """
    return symmetric_uniform(1 / math.sqrt(as_fan("fan_in", fan_in)))

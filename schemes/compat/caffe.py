"""Caffe's fillers, which are also those of CudaLearn, its C# port."""

import math
from dataclasses import dataclass
from typing import Literal, TypeAlias

from fillox.engine.core.checks import integer, non_negative, one_of, real
from fillox.engine.core.part import Shape
from fillox.engine.elementwise.constant import Constant
from fillox.engine.elementwise.normal import Normal
from fillox.engine.elementwise.uniform import Uniform
from fillox.engine.rules import Distribution
from fillox.schemes import structured
from fillox.schemes.compat._shared import FrameworkRule, uniform_between
from fillox.schemes.variance_scaling import DistributionName, Mode, VarianceScaling

__all__ = ["bilinear", "constant", "gaussian", "msra", "positive_unitball", "uniform", "xavier"]

_VarianceNorm: TypeAlias = Literal["fan_in", "fan_out", "average"]
_MODES: dict[_VarianceNorm, Mode] = {"fan_in": "fan_in", "fan_out": "fan_out", "average": "fan_avg"}


def constant(value: float = 0) -> Constant:
    """`value` everywhere.

    Parameters
    ----------
    value : float
        As in `fillox.Constant`.

    Examples
    --------
    >>> fx.compat.caffe.constant(0.1)
    Constant(value=0.1)
    """
    return Constant(value)


def uniform(min: float = 0, max: float = 1) -> Uniform:
    """Uniform on [min, max).

    Parameters
    ----------
    min, max : float
        Finite, and in that order.

    Examples
    --------
    >>> fx.compat.caffe.uniform(max=2)
    Uniform(low=0.0, high=2.0)
    """
    return uniform_between(min=min, max=max)


def _outputs(rule: FrameworkRule, shape: Shape) -> int:
    if not shape:
        raise ValueError(f"{rule!r} needs a shape of rank 1 or more, got (). Use shape (1,).")
    return shape[0]


@dataclass(frozen=True, repr=False)
class gaussian(FrameworkRule):
    """Normal. If `sparse` is not -1, each value is kept with probability sparse / shape[0].

    Parameters
    ----------
    mean, std : float
        Those of the values that are kept. `std` is 0 or more.
    sparse : int
        How many weights of each input are kept, on average: at most shape[0], or -1 for all.

    Examples
    --------
    >>> fx.compat.caffe.gaussian(std=0.01, sparse=2).resolve((8, 4))
    MaskedNormal(keep=0.25, mean=0.0, std=0.01)
    """

    mean: float = 0
    std: float = 1
    sparse: int = -1

    def __post_init__(self) -> None:
        self._set(mean=real("mean", self.mean), std=non_negative("std", self.std))
        self._set(sparse=integer("sparse", self.sparse, least=-1))

    def _distribution(self, shape: Shape) -> Distribution:
        if self.sparse < 0:
            return Normal(self.mean, self.std)
        if self.sparse > _outputs(self, shape):
            raise ValueError(
                f"{self!r} needs sparse to be at most shape[0], got shape {shape}. "
                "It is how many weights of each input are kept, on average."
            )
        return structured.sparse_gaussian(self.sparse / shape[0], self.mean, self.std)


def positive_unitball() -> structured.positive_unit_ball:
    """Uniform values, with each slice along axis 0 divided by its sum.

    Examples
    --------
    >>> np.allclose(fx.sample((3, 5), fx.compat.caffe.positive_unitball(), seed=0).sum(axis=1), 1)
    True
    """
    return structured.positive_unit_ball()


@dataclass(frozen=True, repr=False)
class _Scaled(FrameworkRule):
    variance_norm: _VarianceNorm = "fan_in"

    _sets_variance = True

    def __post_init__(self) -> None:
        one_of("variance_norm", self.variance_norm, _MODES)

    def _scaled(self, scale: float, distribution: DistributionName, shape: Shape) -> Distribution:
        count = math.prod(shape)
        fans = count // _outputs(self, shape), count // math.prod(shape[1:2])
        mode = _MODES[self.variance_norm]
        return VarianceScaling(scale, mode, distribution, fans=fans).resolve(shape)


@dataclass(frozen=True, repr=False)
class xavier(_Scaled):
    """Uniform within sqrt(3 / n). By default that is `fillox.lecun_uniform`, and not Glorot's rule.

    Parameters
    ----------
    variance_norm : {"fan_in", "fan_out", "average"}
        n is the number of elements over shape[0], that over shape[1], or the mean of the two.

    Examples
    --------
    >>> fx.compat.caffe.xavier().resolve((8, 12))
    Uniform(low=-0.5, high=0.5)
    """

    def _distribution(self, shape: Shape) -> Distribution:
        return self._scaled(1.0, "uniform", shape)


@dataclass(frozen=True, repr=False)
class msra(_Scaled):
    """Normal with std sqrt(2 / n).

    Parameters
    ----------
    variance_norm : {"fan_in", "fan_out", "average"}
        n is the number of elements over shape[0], that over shape[1], or the mean of the two.

    Examples
    --------
    >>> fx.compat.caffe.msra("fan_out").resolve((8, 3, 2, 2))
    Normal(mean=0.0, std=0.25)
    """

    def _distribution(self, shape: Shape) -> Distribution:
        return self._scaled(2.0, "normal", shape)


def bilinear() -> structured.bilinear:
    """The square kernel that upsamples by bilinear interpolation, in every pair of channels.

    Examples
    --------
    >>> fx.sample((1, 1, 3, 3), fx.compat.caffe.bilinear(), seed=0)[0, 0].tolist()
    [[0.25, 0.5, 0.25], [0.5, 1.0, 0.5], [0.25, 0.5, 0.25]]
    """
    return structured.bilinear()

"""BigDL's initialisation methods. `format` is its VariableFormat, in lower case."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from fillox.engine.core.checks import flag, non_negative, one_of
from fillox.engine.core.part import Shape
from fillox.engine.elementwise.normal import Normal
from fillox.engine.elementwise.uniform import Uniform
from fillox.engine.rules import Distribution
from fillox.engine.structured.axes import AxisGroup, sizes
from fillox.schemes.compat._shared import FrameworkRule, uniform_between
from fillox.schemes.presets import bias_uniform
from fillox.schemes.variance_scaling import Mode, VarianceScaling

__all__ = ["cmul", "msra", "random_normal", "random_uniform", "xavier"]


class _Format(NamedTuple):
    """Each fan is the product of its own axes and of the kernel's."""

    in_axes: AxisGroup
    out_axes: AxisGroup
    kernel_from: int | None = None

    @property
    def least_rank(self) -> int:
        return max(self.in_axes + self.out_axes, default=-1) + 1


_FormatName: TypeAlias = Literal[
    "default",
    "one_d",
    "in_out",
    "out_in",
    "in_out_kw_kh",
    "out_in_kw_kh",
    "out_in_kt_kh_kw",
    "gp_out_in_kw_kh",
    "gp_in_out_kw_kh",
]
_FORMATS: dict[_FormatName, _Format] = {
    "default": _Format((), (), 0),
    "one_d": _Format((0,), ()),
    "in_out": _Format((0,), (1,)),
    "out_in": _Format((1,), (0,)),
    "in_out_kw_kh": _Format((0,), (1,), 2),
    "out_in_kw_kh": _Format((1,), (0,), 2),
    "out_in_kt_kh_kw": _Format((1,), (0,), 2),
    "gp_out_in_kw_kh": _Format((0, 2), (0, 1), 3),
    "gp_in_out_kw_kh": _Format((0, 1), (0, 2), 3),
}


class _Formatted(FrameworkRule):
    format: _FormatName

    def __post_init__(self) -> None:
        one_of("format", self.format, _FORMATS)

    def _fans(self, shape: Shape) -> tuple[int, int]:
        in_axes, out_axes, kernel_from = chosen = _FORMATS[self.format]
        if len(shape) < chosen.least_rank:
            raise ValueError(
                f"{self!r} needs a shape of rank {chosen.least_rank} or more, got {shape}. "
                "Pass the format that the weight has."
            )
        taps = 1 if kernel_from is None else math.prod(shape[kernel_from:])
        return math.prod(sizes(shape, in_axes)) * taps, math.prod(sizes(shape, out_axes)) * taps


@dataclass(frozen=True, repr=False)
class random_uniform(_Formatted):
    """Uniform on [lower, upper), or with no bounds within 1 / sqrt(fan_in).

    Parameters
    ----------
    lower, upper : float, optional
        Give both, or neither.
    format : str
        Which axes give the fans: "one_d", "in_out", "out_in", "in_out_kw_kh", "out_in_kw_kh",
        "out_in_kt_kh_kw", "gp_out_in_kw_kh" or "gp_in_out_kw_kh". With "default", each fan is the
        number of elements.

    Examples
    --------
    >>> fx.compat.bigdl.random_uniform(format="out_in").resolve((8, 16))
    Uniform(low=-0.25, high=0.25)
    """

    lower: float | None = None
    upper: float | None = None
    format: _FormatName = "default"

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.lower is None) != (self.upper is None):
            raise ValueError(
                f"random_uniform needs both lower and upper, or neither, got lower={self.lower} "
                f"and upper={self.upper}."
            )
        if self.lower is not None:
            bounded = uniform_between(lower=self.lower, upper=self.upper)
            self._set(lower=bounded.low, upper=bounded.high)

    def _distribution(self, shape: Shape) -> Distribution:
        if self.lower is None or self.upper is None:
            return bias_uniform(self._fans(shape)[0])
        return Uniform(self.lower, self.upper)


def cmul() -> random_uniform:
    """Uniform within 1 / sqrt(number of elements): the weight of CMul, a scale layer.

    Examples
    --------
    >>> fx.compat.bigdl.cmul().resolve((1, 4, 2, 2))
    Uniform(low=-0.25, high=0.25)
    """
    return random_uniform()


def random_normal(mean: float, stdv: float) -> Normal:
    """Normal with this mean and standard deviation.

    Parameters
    ----------
    mean, stdv : float
        `stdv` is 0 or more.

    Examples
    --------
    >>> fx.compat.bigdl.random_normal(0, stdv=0.02)
    Normal(mean=0.0, std=0.02)
    """
    return Normal(mean, non_negative("stdv", stdv))


@dataclass(frozen=True, repr=False)
class xavier(_Formatted):
    """Uniform within sqrt(6 / (fan_in + fan_out)).

    Parameters
    ----------
    format : str
        Which axes give the fans: "one_d", "in_out", "out_in", "in_out_kw_kh", "out_in_kw_kh",
        "out_in_kt_kh_kw", "gp_out_in_kw_kh" or "gp_in_out_kw_kh". With "default", each fan is the
        number of elements.

    Examples
    --------
    >>> fx.compat.bigdl.xavier("out_in").resolve((16, 8))
    Uniform(low=-0.5, high=0.5)
    """

    format: _FormatName = "default"

    _sets_variance = True

    def _distribution(self, shape: Shape) -> Distribution:
        return VarianceScaling(1.0, "fan_avg", "uniform", fans=self._fans(shape)).resolve(shape)


@dataclass(frozen=True, repr=False)
class msra(_Formatted):
    """Normal with std sqrt(2 / n).

    Parameters
    ----------
    variance_norm_average : bool
        Whether n is the mean of the fans, which is not rounded down. Otherwise it is fan_out.
    format : str
        Which axes give the fans: "one_d", "in_out", "out_in", "in_out_kw_kh", "out_in_kw_kh",
        "out_in_kt_kh_kw", "gp_out_in_kw_kh" or "gp_in_out_kw_kh". With "default", each fan is the
        number of elements.

    Examples
    --------
    >>> fx.compat.bigdl.msra(variance_norm_average=False, format="out_in").resolve((32, 8))
    Normal(mean=0.0, std=0.25)
    """

    variance_norm_average: bool = True
    format: _FormatName = "default"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(variance_norm_average=flag("variance_norm_average", self.variance_norm_average))

    def _distribution(self, shape: Shape) -> Distribution:
        mode: Mode = "fan_avg" if self.variance_norm_average else "fan_out"
        return VarianceScaling(2.0, mode, "normal", fans=self._fans(shape)).resolve(shape)

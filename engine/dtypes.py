"""The dtypes that can be filled, and exact rounding to the floating ones."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from fillox.engine.checks import brief
from fillox.engine.forks import imported, lockless_property

DType: TypeAlias = np.dtype[Any]
Array: TypeAlias = npt.NDArray[Any]


@dataclass(frozen=True)
class FloatFormat:
    """An IEEE binary format. All rounding here is in integers, so it is the same everywhere."""

    bits: int
    precision: int

    @lockless_property
    def max_exponent(self) -> int:
        return (1 << (self.bits - self.precision - 1)) - 1

    @lockless_property
    def largest(self) -> Fraction:
        return Fraction(((1 << self.precision) - 1) << (self.max_exponent + 1 - self.precision))

    @lockless_property
    def smallest_normal(self) -> Fraction:
        return Fraction(1, 1 << (self.max_exponent - 1))

    @property
    def working(self) -> "FloatFormat":
        """The format in which values of this one are computed."""
        return FLOAT64 if self.bits == 64 else FLOAT32

    def _exponent(self, x: Fraction) -> int:
        """floor(log2 |x|), but no less than that of the smallest normal number."""
        size = max(abs(x), self.smallest_normal)
        estimate = size.numerator.bit_length() - size.denominator.bit_length()
        return estimate - (size < Fraction(2) ** estimate)

    def spacing(self, x: Fraction) -> Fraction:
        return Fraction(2) ** (self._exponent(x) + 1 - self.precision)

    def round(self, x: Fraction, to_integer: Callable[[Fraction], int] = round) -> Fraction:
        """x rounded, by default to nearest even. The result can exceed `largest`."""
        spacing = self.spacing(x)
        return to_integer(x / spacing) * spacing

    def below(self, x: Fraction) -> Fraction:
        """The largest representable value that is less than x."""
        floor = self.round(x, math.floor)
        return floor if floor < x else self.round(x - self.spacing(x) / 4, math.floor)

    def shortest_decimal(self, x: Fraction) -> Fraction:
        """The decimal of fewest places that rounds to a representable x, as NumPy prints it."""
        step = Fraction(1)
        while True:
            nearest = round(x / step) * step
            # At a power of two, the further neighbour can be the only one that rounds to it.
            for decimal in nearest, nearest + step:
                if self.round(decimal) == x:
                    return decimal
            step /= 10

    def pattern(self, x: Fraction) -> int:
        """The bits of x rounded to nearest even, which must be finite."""
        size = self.round(abs(x))
        exponent = self._exponent(size) + self.max_exponent - 1
        magnitude = (exponent << (self.precision - 1)) + int(size / self.spacing(size))
        return (x < 0) << (self.bits - 1) | magnitude


FLOAT64, FLOAT32 = FloatFormat(64, 53), FloatFormat(32, 24)
FLOAT16, BFLOAT16 = FloatFormat(16, 11), FloatFormat(16, 8)

_FORMATS = {"float64": FLOAT64, "float32": FLOAT32, "float16": FLOAT16, "bfloat16": BFLOAT16}
INTEGERS: list[DType] = [np.dtype(f"{sign}{size}") for sign in "iu" for size in (1, 2, 4, 8)]
_NAMES = [*_FORMATS, *(dtype.name for dtype in INTEGERS), "bool"]
_IN_NUMPY = frozenset(np.dtype(name) for name in _NAMES if name != "bfloat16")


class _DTypesByName(Mapping[str, DType]):
    """Imports ml_dtypes only for bfloat16: that can take longer than the rest of start-up."""

    def __getitem__(self, name: str) -> DType:
        if name not in _NAMES:
            raise KeyError(name)
        return np.dtype(imported("ml_dtypes").bfloat16 if name == "bfloat16" else name)

    def __iter__(self) -> Iterator[str]:
        return iter(_NAMES)

    def __len__(self) -> int:
        return len(_NAMES)


class _FormatsByDType(Mapping[DType, FloatFormat]):
    def __getitem__(self, dtype: DType) -> FloatFormat:
        return _FORMATS[dtype.type.__name__]

    def __iter__(self) -> Iterator[DType]:
        return (DTYPES[name] for name in _FORMATS)

    def __len__(self) -> int:
        return len(_FORMATS)


DTYPES, FLOATS = _DTypesByName(), _FormatsByDType()


def as_dtype(dtype: Any, argument: str = "dtype") -> DType:
    """A supported dtype, from its name or anything else that NumPy takes for one."""
    try:
        found: DType = np.dtype(DTYPES.get(dtype, dtype) if isinstance(dtype, str) else dtype)
    except (TypeError, ValueError, SyntaxError):
        raise TypeError(f"{argument} must be one of {', '.join(DTYPES)}, got {dtype!r}.") from None
    if found in _IN_NUMPY or (found in FLOATS and found == DTYPES[found.name]):
        return found
    if not found.isnative:
        raise ValueError(
            f"{argument} is byte-swapped ({found.str}). Fill a native array, then use astype."
        )
    raise TypeError(f"{argument} must be one of {', '.join(DTYPES)}, got {found}.")


def float_format(dtype: DType, rule: object) -> FloatFormat:
    """The format of `dtype`, for a rule that gives only floats."""
    if dtype not in FLOATS:
        raise TypeError(
            f"{brief(rule)} gives floats, so dtype must be float64, float32, float16 or "
            f"bfloat16, got {dtype}. For integers use Integers, Bernoulli or Bits."
        )
    return FLOATS[dtype]


def overflow_error(dtype: DType, rule: object) -> ValueError:
    return ValueError(
        f"{brief(rule)} could overflow {dtype}, whose largest value is "
        f"{float(FLOATS[dtype].largest):.6g}. Use smaller parameters or a wider dtype."
    )


def require_within(dtype: DType, rule: object, *extremes: Fraction) -> None:
    """Refuse a rule whose values, which reach `extremes`, could overflow."""
    if any(abs(x) > FLOATS[dtype].largest for x in extremes):
        raise overflow_error(dtype, rule)


def working_dtype(dtype: DType) -> DType:
    return np.dtype(f"f{FLOATS[dtype].working.bits // 8}")


def require_computable(dtype: DType, rule: object, *parameters: Fraction) -> None:
    """Refuse parameters that overflow the format in which values of `dtype` are computed."""
    require_within(working_dtype(dtype), rule, *parameters)


def require_inhabited(dtype: DType, rule: object, least: Fraction, greatest: Fraction) -> None:
    """Refuse an interval whose bounds crossed when they were moved to representable values."""
    if least > greatest:
        raise ValueError(
            f"{rule!r} has no value that {dtype} can represent between low and high, once "
            "they are rounded to it. Widen the interval, or use a wider dtype."
        )


def exact_pattern(value: float, dtype: DType, rule: object) -> int:
    """The bits of `value` in `dtype`: rounded once for floats, and exact for the rest."""
    if dtype in FLOATS:
        stored = FLOATS[dtype]
        if isinstance(value, float) and math.isinf(value):
            magnitude = stored.pattern(stored.largest) + 1
        else:
            require_within(dtype, rule, stored.round(Fraction(value)))
            magnitude = stored.pattern(abs(Fraction(value)))
        return (math.copysign(1.0, value) < 0) << (stored.bits - 1) | magnitude
    lowest, highest = integer_range(dtype)
    if not (lowest <= value <= highest and value == int(value)):
        raise ValueError(
            f"{rule!r} does not fit dtype {dtype}, which holds whole numbers from {lowest} to "
            f"{highest}. Use another dtype."
        )
    return int(value) % (1 << 8 * dtype.itemsize)


def integer_range(dtype: DType) -> tuple[int, int]:
    """The least and greatest value of an integer or bool dtype."""
    return (0, 1) if dtype.kind == "b" else (int(np.iinfo(dtype).min), int(np.iinfo(dtype).max))

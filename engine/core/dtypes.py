"""The dtypes that can be filled, and whether numbers fit them."""

import math
import sys
from collections.abc import Iterator, Mapping
from fractions import Fraction
from functools import cache
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from fillox.engine.core.checks import brief
from fillox.engine.core.formats import FLOAT_FORMATS, FloatFormat
from fillox.engine.process.forks import imported

DType: TypeAlias = np.dtype[Any]
Array: TypeAlias = npt.NDArray[Any]


INTEGERS: list[DType] = [np.dtype(f"{sign}{size}") for sign in "iu" for size in (1, 2, 4, 8)]
COMPONENTS: dict[DType, DType] = {np.dtype(f"c{2 * n}"): np.dtype(f"f{n}") for n in (8, 4)}
"""For each complex dtype, that of its real and imaginary components."""
IN_ML_DTYPES = "bfloat16", "float8_e4m3fn", "float8_e5m2"
_NAMES = [*FLOAT_FORMATS, *(dtype.name for dtype in (*COMPONENTS, *INTEGERS)), "bool"]
_IN_NUMPY = frozenset(np.dtype(name) for name in _NAMES if name not in IN_ML_DTYPES)


class _DTypesByName(Mapping[str, DType]):
    """Imports ml_dtypes only for its types: that can take longer than the rest of start-up."""

    def __getitem__(self, name: str) -> DType:
        if name not in _NAMES:
            raise KeyError(name)
        return np.dtype(getattr(imported("ml_dtypes"), name) if name in IN_ML_DTYPES else name)

    def __iter__(self) -> Iterator[str]:
        return iter(_NAMES)

    def __len__(self) -> int:
        return len(_NAMES)


class _FormatsByDType(Mapping[DType, FloatFormat]):
    def __getitem__(self, dtype: DType) -> FloatFormat:
        return FLOAT_FORMATS[dtype.type.__name__]

    def __iter__(self) -> Iterator[DType]:
        return (DTYPES[name] for name in FLOAT_FORMATS)

    def __len__(self) -> int:
        return len(FLOAT_FORMATS)


DTYPES, FLOATS = _DTypesByName(), _FormatsByDType()


def as_dtype(dtype: Any, argument: str = "dtype") -> DType:
    """A supported dtype, from its name, torch's dtype or anything else that NumPy takes for one."""
    if isinstance(dtype, np.dtype) and dtype in _IN_NUMPY:
        return dtype
    if isinstance(dtype, getattr(sys.modules.get("torch"), "dtype", ())):
        dtype = str(dtype).removeprefix("torch.")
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


@cache
def _format_of(dtype: DType) -> FloatFormat | None:
    return FLOAT_FORMATS.get(dtype.type.__name__)


def float_format(dtype: DType, rule: object) -> FloatFormat:
    """The format of `dtype`, for a rule that gives only floats."""
    if not (stored := _format_of(dtype)):
        raise TypeError(
            f"{brief(rule)} gives floats, so dtype must be float64, float32 or a narrower "
            f"float, got {dtype}. For integers use Integers, Bernoulli or Bits."
        )
    return stored


def overflow_error(dtype: DType, rule: object) -> ValueError:
    return ValueError(
        f"{brief(rule)} could overflow {dtype}, whose largest value is "
        f"{FLOATS[dtype].largest:.6g}. Use smaller parameters or a wider dtype."
    )


def require_within(dtype: DType, rule: object, *extremes: float | Fraction) -> None:
    """Refuse a rule whose values, which reach `extremes`, could overflow."""
    if not all(-FLOATS[dtype].largest <= x <= FLOATS[dtype].largest for x in extremes):
        raise overflow_error(dtype, rule)


def working_dtype(dtype: DType) -> DType:
    return np.dtype(f"f{FLOATS[dtype].working.bits // 8}")


def require_computable(dtype: DType, rule: object, *parameters: Fraction) -> None:
    """Refuse parameters that overflow the format in which values of `dtype` are computed."""
    require_within(working_dtype(dtype), rule, *parameters)


def require_inhabited(
    dtype: DType, rule: object, least: float | Fraction, greatest: float | Fraction
) -> None:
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
            if not stored.has_infinity:
                raise ValueError(
                    f"{rule!r} does not fit {dtype}, which has no infinity. Use float8_e5m2, or "
                    f"a value of at most {stored.largest:g} in size."
                )
            magnitude = stored.overflow
        else:
            exact: Any = value if isinstance(value, float) else Fraction(value)
            require_within(dtype, rule, stored.round(exact))
            magnitude = stored.pattern(abs(exact))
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

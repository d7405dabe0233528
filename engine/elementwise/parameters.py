"""What a parameter can be: a number in some domain, or an array of them."""

import array
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fillox.engine.core.checks import brief, integer, non_negative, probability, real
from fillox.engine.core.formats import FLOAT64
from fillox.engine.core.part import Shape

Parameter: TypeAlias = Any
"""A number, an array or a `Local`."""

_SEQUENCES = list, tuple, range, array.array


@dataclass(frozen=True, eq=False)
class Local:
    """Marks an array parameter that broadcasts against the part being filled, not the whole shape.

    Parameters
    ----------
    array : array
        The parameters of just those elements, so that the whole's need never exist.

    Examples
    --------
    >>> rates = np.arange(10.0)
    >>> tile = fx.sample(10, fx.Poisson(fx.Local(rates[6:])), seed=0, index=np.s_[6:])
    >>> np.array_equal(tile, fx.sample(10, fx.Poisson(rates), seed=0)[6:])
    True
    """

    array: Any

    def __post_init__(self) -> None:
        if not hasattr(self.array, "ndim") and not is_array(self.array):
            raise TypeError(f"Local needs an array, got {brief(self.array)}.")
        object.__setattr__(self, "array", as_array("Local's array", self.array))


def is_array(value: object) -> bool:
    """A 0-d array counts as a number."""
    if isinstance(value, (Local, *_SEQUENCES)) or getattr(value, "ndim", 0) > 0:
        return True
    return not hasattr(value, "ndim") and hasattr(value, "__cuda_array_interface__")


def unmarked(given: Any) -> Any:
    return given.array if isinstance(given, Local) else given


def shape_of(given: Any) -> Shape:
    held = unmarked(given)
    return tuple(held.shape if hasattr(held, "shape") else held.__cuda_array_interface__["shape"])


def _with_exact_ints(argument: str, sequence: Any, found: Any, is_exact: bool) -> Any:
    """NumPy makes floats of ints that stand beside a float, or of which one needs a uint64."""
    if found.dtype != float or not (abs(found) >= 1 << 53).any():
        return found
    given = np.array(sequence, object)
    if all(isinstance(x, Integral) and int(x) >= 0 for x in given.flat):
        return given.astype(np.uint64)
    if is_exact and ((given != found) & (found == found)).any():
        raise TypeError(f"{argument} has numbers that no one dtype holds: {brief(sequence)}.")
    return found


def as_array(argument: str, value: Any, is_exact: bool = False) -> Any:
    """Only a sequence is copied. Any other array is looked at when it is read."""
    if not isinstance(value, _SEQUENCES):
        return value
    try:
        found = np.asarray(value)
        if not isinstance(value, array.array):
            found = _with_exact_ints(argument, value, found, is_exact)
        if found.dtype.kind in "biuf":
            return found
    except ValueError:
        pass
    raise TypeError(
        f"{argument} must be a number, or an array of real ones within 64 bits, got {brief(value)}."
    )


class Domain(NamedTuple):
    """The numbers that a parameter can be."""

    least: float
    greatest: float
    check: Callable[[str, Any], float]
    """Raises for any other, and gives a number in its plain form."""
    plain: type[Any] | None = float
    """A number of this type between those bounds needs no check."""
    is_exact: bool = False
    """Whether kernels take it as a `Whole`, since a float64 cannot hold every int64."""


def _positive(argument: str, value: Any, check: Callable[[str, Any], float] = real) -> float:
    if (number := check(argument, value)) <= 0:
        raise ValueError(f"{argument} must be more than 0, got {number}.")
    return number


def _trials(argument: str, value: Any) -> int:
    is_whole_float = not hasattr(value, "__index__") and real(argument, value).is_integer()
    number = integer(argument, int(value) if is_whole_float else value, least=0)
    if number >> 63:
        raise ValueError(f"{argument} must be less than 2**63, got {brief(number)}.")
    return number


def require_64_bits(*numbers: int) -> None:
    if not all(-(1 << 63) <= number <= 1 << 64 for number in numbers):
        raise ValueError("low and high must fit one 64-bit dtype. Use a smaller range.")


def _bound_of_integers(argument: str, value: Any) -> int:
    require_64_bits(number := integer(argument, value))
    return number


_LEAST = math.ulp(0.0)
REAL = Domain(-FLOAT64.largest, FLOAT64.largest, real)
BOUND = Domain(-math.inf, math.inf, partial(real, infinite=True))
NON_NEGATIVE = Domain(0.0, FLOAT64.largest, non_negative)
POSITIVE = Domain(_LEAST, FLOAT64.largest, _positive, None)
PROBABILITY = Domain(0.0, 1.0, probability)
POSITIVE_PROBABILITY = Domain(_LEAST, 1.0, partial(_positive, check=probability), None)
TRIALS = Domain(0, (1 << 63) - 1, _trials, int, is_exact=True)
INTEGER = Domain(-(1 << 63), 1 << 64, _bound_of_integers, int, is_exact=True)

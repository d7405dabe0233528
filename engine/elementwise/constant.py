"""One value everywhere."""

import math
from dataclasses import dataclass, field
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from fillox.engine.core.checks import real
from fillox.engine.core.dtypes import FLOATS, DType, exact_pattern, integer_range
from fillox.engine.core.formats import BITS, Format
from fillox.engine.elementwise.base import Elementwise
from fillox.engine.elementwise.lanewise import Whole, as_whole, working_kind
from fillox.engine.elementwise.parameters import Domain, Parameter
from fillox.engine.ir.lanes import Lanes
from fillox.engine.ir.packing import encode
from fillox.engine.ir.program import Program
from fillox.engine.ir.spec import Block
from fillox.engine.maths.rounding import nearest, rounded_once


def repeated(block: Block, pattern: Lanes) -> list[Lanes]:
    return [pattern] * 4


def constant_program(value: float, dtype: DType, rule: object) -> Program:
    """For Constant, and for any other rule whose parameters leave one value."""
    return Program.of_bits(repeated, dtype, [exact_pattern(value, dtype, rule)])


def constant_of(x: Lanes, dtype: DType) -> Lanes:
    """The same on lanes: a float64, rounded once to the dtype, in the working precision."""
    return (x if dtype.itemsize >= 4 else nearest(x, FLOATS[dtype])).to(working_kind(dtype))


def _rounded(x: Whole, dtype: DType) -> Lanes:
    lost = (x.bits - as_whole(x.real, dtype).bits).signed_to_float()
    return rounded_once(partial(nearest, to=FLOATS[dtype]), x.real, lost)


def _number(argument: str, value: Any) -> Any:
    given: Any = int(value) if isinstance(value, bool | np.bool_) else value
    if isinstance(given, complex) or "complex" in str(getattr(given, "dtype", "")):
        return complex(*(real(argument, x, infinite=True) for x in (given.real, given.imag)))
    number = real(argument, given, infinite=True)
    # A float cannot hold every int64.
    whole = isinstance(given, Integral) or (math.isfinite(number) and int(given) != int(number))
    return int(given) if whole else number


@dataclass(frozen=True, repr=False, eq=False)
class Constant(Elementwise):
    """`value` in every element: rounded once for a float dtype, and exact for any other.

    Parameters
    ----------
    value : number or array
        An infinity is stored as it is. A finite value that would round to one is refused. A complex
        value needs a complex dtype, unless its imaginary component is 0. An array must be real.

    Examples
    --------
    >>> fx.sample(3, fx.Constant(0.5), seed=0)
    array([0.5, 0.5, 0.5], dtype=float32)
    """

    value: Parameter
    # 0.0 == -0.0, but their bytes differ.
    _sign: complex = field(init=False)

    _domains = {"value": Domain(-math.inf, math.inf, _number, is_exact=True)}

    def __post_init__(self) -> None:
        super().__post_init__()
        value = 0 if self._arrays else self.value
        x, y = math.copysign(1.0, value.real), math.copysign(1.0, value.imag)
        self._set(_sign=complex(x, y) if isinstance(value, complex) else x)

    @property
    def _default_dtype(self) -> DType:  # type: ignore[override]
        return np.dtype(np.complex64 if isinstance(self.value, complex) else np.float32)

    def _program(self, dtype: DType) -> Program:
        if self.value.imag:
            raise TypeError(f"{self!r} is complex, so dtype must be too, got {dtype}.")
        return constant_program(self.value.real, dtype, self)

    def _stored(self, dtype: DType) -> Format:
        return BITS[dtype.itemsize]

    @classmethod
    def _values(cls, block: Block, dtype: DType, *parameters: list[Whole]) -> list[Lanes]:
        if dtype not in FLOATS:
            return [x.bits for x in parameters[0]]
        floats = [_rounded(x, dtype).to(working_kind(dtype)) for x in parameters[0]]
        return encode(FLOATS[dtype], floats, finite=False)

    @classmethod
    def _fits(cls, dtype: DType, *parameters: Whole) -> Lanes:
        (x,) = parameters
        if stored := FLOATS.get(dtype):
            is_infinity = (abs(x.real) == math.inf) & stored.has_infinity
            return (abs(_rounded(x, dtype)) <= stored.largest) | is_infinity
        least, greatest = map(x.like, integer_range(dtype))
        return x.is_whole & least.at_most(x) & x.at_most(greatest)

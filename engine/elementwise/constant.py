"""One value everywhere."""

import math
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np

from fillox.engine.core.checks import real
from fillox.engine.core.dtypes import DType, exact_pattern
from fillox.engine.elementwise.base import Elementwise
from fillox.engine.ir.lanes import Lanes
from fillox.engine.ir.program import Program
from fillox.engine.ir.spec import Block


def repeated(block: Block, pattern: Lanes) -> list[Lanes]:
    return [pattern] * 4


def constant_program(value: float, dtype: DType, rule: object) -> Program:
    """For Constant, and for any other rule whose parameters leave one value."""
    return Program.of_bits(repeated, dtype, [exact_pattern(value, dtype, rule)])


@dataclass(frozen=True, repr=False)
class Constant(Elementwise):
    """`value` in every element: rounded once for a float dtype, and exact for any other.

    An infinity is stored as it is. A finite value that would round to one is refused. A complex
    value needs a complex dtype, unless its imaginary component is 0.
    """

    value: complex
    # 0.0 == -0.0, but their bytes differ.
    _sign: complex = field(init=False)

    def __post_init__(self) -> None:
        given: Any = int(self.value) if isinstance(self.value, bool | np.bool_) else self.value
        if isinstance(given, complex) or "complex" in str(getattr(given, "dtype", "")):
            x, y = (real("value", z, infinite=True) for z in (given.real, given.imag))
            self._set(value=complex(x, y), _sign=complex(math.copysign(1, x), math.copysign(1, y)))
            return
        number = real("value", given, infinite=True)
        # A float cannot hold every int64.
        whole = isinstance(given, Integral) or (math.isfinite(number) and int(given) != int(number))
        self._set(value=int(given) if whole else number, _sign=math.copysign(1.0, number))

    @property
    def _default_dtype(self) -> DType:  # type: ignore[override]
        return np.dtype(np.complex64 if isinstance(self.value, complex) else np.float32)

    def _program(self, dtype: DType) -> Program:
        if self.value.imag:
            raise TypeError(f"{self!r} is complex, so dtype must be too, got {dtype}.")
        return constant_program(self.value.real, dtype, self)

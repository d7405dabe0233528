"""What a back end runs: a formula to compile, and the parameters to call it with."""

import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from hashlib import blake2b
from typing import Self

from llvmlite import ir

from fillox.engine.dtypes import FLOATS, DType
from fillox.engine.forks import lockless_property
from fillox.engine.lanes import U32, U64, Lanes, Target, clamp
from fillox.engine.maths.philox import Planes

Transform = Callable[..., list[Lanes]]
"""(planes, *parameters) -> the values of a block's four elements."""


@dataclass(frozen=True)
class Formula:
    """All that a kernel's code depends on, apart from the number of rounds."""

    transform: Transform
    parameters: int
    itemsize: int
    floats: str = ""
    """The dtype's name if parameters and values are floats. Otherwise they are integers."""
    clamped: bool = False
    """Whether the last two parameters are the least and greatest value to store."""

    @lockless_property
    def name(self) -> str:
        """An identifier that no formula with other code has."""
        stored = self.floats or f"bits{8 * self.itemsize}"
        digest = blake2b(self._listing().encode(), digest_size=16).hexdigest()
        return f"{self.transform.__name__}_{stored}_{digest}"

    def _listing(self) -> str:
        """Every operation from words to values. A name would not tell closures apart."""
        signature = ir.FunctionType(ir.VoidType(), [U64] * self.parameters)
        function = ir.Function(ir.Module(), signature, "formula")
        target = Target(ir.IRBuilder(function.append_basic_block()))

        def planes(plane: int) -> list[Lanes]:
            return [target.scalar(target.call("word", U32, U32(plane), U32(i))) for i in range(4)]

        values = self.values(planes, [target.scalar(slot) for slot in function.args])
        target.call("store", ir.VoidType(), *(x.value for x in values))
        return str(function)

    def values(self, planes: Planes, slots: Sequence[Lanes]) -> list[Lanes]:
        """A block's four values, given one uint64 for each parameter.

        They are float32 for the 16-bit floats, and uint32 for narrower integers.
        """
        kind = U64 if self.itemsize == 8 else U32
        if not self.floats:
            stored_bits = (1 << 8 * self.itemsize) - 1
            return [x.resize(kind) & stored_bits for x in self.transform(planes, *slots)]
        parameters = [slot.resize(kind).bits_as_float() for slot in slots]
        if not self.clamped:
            return self.transform(planes, *parameters)
        # The bounds are representable in the dtype, so clamping commutes with rounding to it.
        return [clamp(x, *parameters[-2:]) for x in self.transform(planes, *parameters[:-2])]


@dataclass(frozen=True)
class Program:
    formula: Formula
    parameters: tuple[int, ...]
    """Bit patterns, one uint64 each."""

    @lockless_property
    def packed(self) -> bytes:
        return struct.pack(f"={len(self.parameters)}Q", *self.parameters)

    @classmethod
    def of_floats(
        cls,
        transform: Transform,
        dtype: DType,
        parameters: Sequence[Fraction],
        bounds: Sequence[Fraction] = (),
    ) -> Self:
        """Exact parameters, each rounded once to the precision in which `dtype` is computed."""
        working = FLOATS[dtype].working
        patterns = tuple(working.pattern(x) for x in (*parameters, *bounds))
        formula = Formula(transform, len(patterns), dtype.itemsize, dtype.name, bool(bounds))
        return cls(formula, patterns)

    @classmethod
    def of_bits(cls, transform: Transform, dtype: DType, parameters: Sequence[int] = ()) -> Self:
        """A transform of uint64 parameters, which gives integers whose low bits are stored."""
        return cls(Formula(transform, len(parameters), dtype.itemsize), tuple(parameters))

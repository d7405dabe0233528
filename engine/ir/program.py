"""What a distribution asks for, and what a back end is given to run."""

import math
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Self

from fillox.engine.core.buffer import Buffer
from fillox.engine.core.dtypes import DType
from fillox.engine.core.formats import BITS, FLOAT32, FLOAT64, FloatFormat, Format, Real
from fillox.engine.core.part import Part
from fillox.engine.core.source import Source
from fillox.engine.ir.lanes import Lanes
from fillox.engine.ir.spec import Block, Formula, Input, KernelSpec, Transform

_CODES: dict[Format, str] = {FLOAT32: "f4x", FLOAT64: "d", BITS[8]: "Q"}


@cache
def _typed(
    transform: Transform, stored: Format, clamped: bool, *inputs: Format
) -> tuple[Formula, Callable[..., bytes]]:
    formula = Formula(transform, tuple(map(Input, inputs)), stored, clamped)
    return formula, struct.Struct("<" + "".join(map(_CODES.__getitem__, inputs))).pack


@cache
def _on_floats(
    transform: Transform, stored: FloatFormat, clamped: bool, count: int
) -> tuple[Formula, Callable[..., bytes]]:
    return _typed(transform, stored, clamped, *[stored.working] * count)


def copied(block: Block, source: list[Lanes]) -> list[Lanes]:
    return source


@dataclass(slots=True)
class Program:
    formula: Formula
    scalars: bytes
    """The bits of each scalar input, in a little-endian uint64."""
    in_words: "Program | None" = None
    """A quicker one, of uint32, whose stream has the same bytes."""

    @classmethod
    def of(cls, transform: Transform, stored: Format, *inputs: tuple[Format, float]) -> Self:
        """Scalar inputs of any formats. Floats are rounded to theirs."""
        formula, pack = _typed(transform, stored, False, *(x for x, _ in inputs))
        return cls(formula, pack(*(number for _, number in inputs)))

    @classmethod
    def of_floats(
        cls, transform: Transform, stored: FloatFormat, *numbers: Real, clamped: bool = False
    ) -> Self:
        """Exact numbers, each rounded once to the precision in which `stored` is computed."""
        formula, pack = _on_floats(transform, stored, clamped, len(numbers))
        if isinstance(numbers[0], float):
            return cls(formula, pack(*numbers))
        # By way of float64 they would be rounded twice.
        rounded = (math.copysign(stored.working.round(x), -1 if x < 0 else 1) for x in numbers)
        return cls(formula, pack(*rounded))

    @classmethod
    def of_bits(cls, transform: Transform, dtype: DType, parameters: Sequence[int] = ()) -> Self:
        """A transform of uint64 parameters, which gives integers whose low bits are stored."""
        return cls.of(transform, BITS[dtype.itemsize], *((BITS[8], x) for x in parameters))

    @classmethod
    def copying(cls, dtype: DType) -> "Program":
        return cls.of_bits(copied, dtype).reading(BITS[dtype.itemsize])

    def reading(self, array: Format) -> "Program":
        """This program, with an array as one more input."""
        inputs = (*self.formula.inputs, Input(array, is_array=True))
        return Program(self.formula._replace(inputs=inputs), self.scalars)

    def added(self, stored: FloatFormat, scale: float) -> "Program":
        """This program, which must be one for `stored.working`, adding to what is there."""
        scalars = self.scalars + struct.pack("<" + _CODES[stored.working], scale)
        return Program(self.formula._replace(stored=stored, adds=True), scalars)


@dataclass(slots=True)
class Job:
    """One kernel, over a part of its stream. The output is not empty."""

    spec: KernelSpec
    arguments: bytes
    out: Buffer
    part: Part
    reads: tuple[Source, ...] = ()
    """One for each array among the formula's inputs. None overlaps `out`, but `out` itself."""

    @property
    def arrays(self) -> tuple[Source, ...]:
        """One for each of the formula's `arrays`."""
        return (*self.reads, Source.of(self.out)) if self.spec.formula.adds else self.reads

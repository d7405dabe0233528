"""The inner loops of `householder`: a block of reflectors applied to a panel of columns.

A block and a panel are both row-major float64. Each column has its own lane, and every sum runs
down the rows, so neither the panel's width nor the vectors' can change a value.
"""

from collections.abc import Sequence
from typing import NamedTuple

from llvmlite import ir

from fillox.engine.cpu.isa import instruction_set
from fillox.engine.cpu.memory import pointer
from fillox.engine.cpu.vectors import VectorTarget
from fillox.engine.ir.lanes import F64, U64, Lanes, fma
from fillox.engine.process.numba_private import alloca_once_value, for_range

# A block starts with these rows, each with an entry for every reflector. Its vectors follow.
MINUS_TAU, SIGN, GRAM = range(3)


class Tiling(NamedTuple):
    depth: int
    """Reflectors in a block."""
    lanes: int
    registers: int
    """Vectors, of `lanes` columns each, across a panel."""

    @property
    def width(self) -> int:
        return self.lanes * self.registers

    @property
    def header(self) -> int:
        """Rows of a block before its vectors."""
        return GRAM + self.depth


class _Rows(NamedTuple):
    """A row-major matrix at an address, `registers` vectors of `lanes` wide."""

    target: VectorTarget
    address: ir.Value
    lanes: int
    registers: int

    def from_row(self, row: ir.Value) -> "_Rows":
        builder, pitch = self.target.builder, U64(8 * self.lanes * self.registers)
        return self._replace(address=builder.add(self.address, builder.mul(row, pitch)))

    def _pointers(self) -> list[ir.Value]:
        builder, kind = self.target.builder, ir.VectorType(F64, self.lanes)
        offsets = range(0, 8 * self.lanes * self.registers, 8 * self.lanes)
        return [pointer(builder, self.address, kind, offset) for offset in offsets]

    def vector(self, value: ir.Value) -> Lanes:
        return Lanes(self.target, F64, value, tuple(range(self.lanes)))

    def entry(self, column: int) -> Lanes:
        """One number of the first row, in every lane."""
        builder = self.target.builder
        return self.target.scalar(builder.load(pointer(builder, self.address, F64, 8 * column)))

    def load(self) -> list[Lanes]:
        """The first row."""
        return [self.vector(self.target.builder.load(at, align=8)) for at in self._pointers()]

    def store(self, row: Sequence[Lanes]) -> None:
        for x, at in zip(row, self._pointers(), strict=True):
            self.target.builder.store(x.value, at, align=8)


def _dots(vectors: _Rows, panel: _Rows, count: ir.Value) -> list[list[Lanes]]:
    """For each reflector, its dot product with every column."""
    builder, zero = panel.target.builder, ir.VectorType(F64, panel.lanes)(None)
    totals = [
        [alloca_once_value(builder, zero) for _ in range(panel.registers)]
        for _ in range(vectors.lanes)
    ]
    with for_range(builder, count) as loop:
        row, entries = panel.from_row(loop.index).load(), vectors.from_row(loop.index)
        for j, cells in enumerate(totals):
            v = entries.entry(j)
            for q, cell in zip(row, cells, strict=True):
                builder.store(fma(q, v, panel.vector(builder.load(cell))).value, cell)
    return [[panel.vector(builder.load(cell)) for cell in cells] for cells in totals]


def write_gram(builder: ir.IRBuilder, tiling: Tiling, address: ir.Value, count: ir.Value) -> None:
    """Store the dot products of a block's vectors with each other in its header."""
    block = _Rows(VectorTarget(builder, instruction_set()), address, tiling.depth, 1)
    vectors = block.from_row(U64(tiling.header))
    for j, row in enumerate(_dots(vectors, vectors, count)):
        block.from_row(U64(GRAM + j)).store(row)


def reflect(
    builder: ir.IRBuilder, tiling: Tiling, address: ir.Value, columns: ir.Value, count: ir.Value
) -> None:
    """Apply a block's reflectors, last first, in two passes over `count` rows of a panel."""
    target = VectorTarget(builder, instruction_set())
    block = _Rows(target, address, tiling.depth, 1)
    vectors = block.from_row(U64(tiling.header))
    panel = _Rows(target, columns, tiling.lanes, tiling.registers)

    # steps[j] times vector j is what reflector j adds. The Gram matrix brings its dot product up
    # to date with the reflectors before it, which saves a pass for each.
    steps: dict[int, list[Lanes]] = {}
    for j, dots in reversed(list(enumerate(_dots(vectors, panel, count)))):
        for i, earlier in steps.items():
            overlap = block.from_row(U64(GRAM + j)).entry(i)
            dots = [fma(step, overlap, dot) for step, dot in zip(earlier, dots, strict=True)]
        steps[j] = [dot * block.from_row(U64(MINUS_TAU)).entry(j) for dot in dots]

    with for_range(builder, count) as loop:
        here, entries = panel.from_row(loop.index), vectors.from_row(loop.index)
        row = here.load()
        for j, step in steps.items():
            v = entries.entry(j)
            row = [fma(s, v, q) for s, q in zip(step, row, strict=True)]
        here.store(row)

"""Copies a brick from scratch space to wherever its elements lie in the output."""

from collections.abc import Callable

from llvmlite import ir

from fillox.engine.cpu.jit import emitted, helper
from fillox.engine.cpu.memory import CACHE_LINE, copy, int64s_at, pointer, prefetch
from fillox.engine.lanes import U32, U64

SIDE = 8
"""Of the squares that are transposed in registers."""

Side = tuple[int, int, int]
"""The brick's rows or its columns: how many, the address of their offsets, and their pitch."""


def _square_copier(itemsize: int) -> Callable[[int, int, int, int], None]:
    vector = ir.VectorType(ir.IntType(8 * itemsize), SIDE)

    @emitted()
    def copy_square(
        builder: ir.IRBuilder, to: ir.Value, offsets: ir.Value, source: ir.Value, pitch: ir.Value
    ) -> None:
        """Column j of the rows that lie `pitch` apart goes, whole, to `to` plus offsets[j]."""
        starts = [builder.add(source, builder.mul(pitch, U64(i))) for i in range(SIDE)]
        lines = [builder.load(pointer(builder, at, vector), align=1) for at in starts]
        places = [builder.load(pointer(builder, offsets, U64, 8 * j)) for j in range(SIDE)]
        for size in 1, 2, 4:
            # Swap the off-diagonal quarters of every square of twice this size.
            upper = [SIDE + j - size if j & size else j for j in range(SIDE)]
            masks = [ir.VectorType(U32, SIDE)([j + add for j in upper]) for add in (0, size)]
            lines = [
                builder.shuffle_vector(lines[i & ~size], lines[i | size], masks[bool(i & size)])
                for i in range(SIDE)
            ]
        for line, place in zip(lines, places, strict=True):
            builder.store(line, pointer(builder, builder.add(to, place), vector), align=1)

    return copy_square


def scatterer(itemsize: int) -> Callable[[int, int, Side, Side], None]:
    """scatter(to, source, outer, inner), where memory runs along `inner`."""
    copy_square = _square_copier(itemsize)

    def scatter(to: int, source: int, outer: Side, inner: Side) -> None:
        (lines, line_table, line_pitch), (length, item_table, item_pitch) = outer, inner
        starts, offsets = int64s_at(line_table), int64s_at(item_table)
        for first in range(0, lines, SIDE):
            band = min(SIDE, lines - first)
            # Lines are short and far apart, which the hardware does not foresee.
            ahead = min(first + SIDE, lines - band)
            for start in range(0, length, SIDE):
                stop, corner = min(start + SIDE, length), source + start * item_pitch
                if start * itemsize % CACHE_LINE == 0:
                    for line in range(ahead, ahead + band):
                        prefetch(to + starts[line] + offsets[start])
                square = band == stop - start == SIDE and line_pitch == itemsize
                if square:
                    for i in range(1, SIDE):
                        square &= offsets[start + i] == offsets[start] + i * itemsize
                if square:
                    corner += first * itemsize
                    copy_square(to + offsets[start], line_table + 8 * first, corner, item_pitch)
                    continue
                for line in range(first, first + band):
                    begin = to + starts[line]
                    for i in range(start, stop):
                        at = source + line * line_pitch + i * item_pitch
                        copy(begin + offsets[i], at, itemsize)

    scatter.__qualname__ = f"scatter_{itemsize}"
    return helper(scatter)

"""Copies a brick from scratch space to wherever its elements lie in the output."""

from collections.abc import Callable
from typing import Any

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


@helper
def _next_run(offsets: Any, start: int, end: int, itemsize: int) -> tuple[int, int]:
    """The next items that lie side by side, a whole number of squares long. Or (end, end)."""
    for stop in range(start + 1, end + 1):
        if stop == end or offsets[stop] != offsets[stop - 1] + itemsize:
            if stop - start >= SIDE:
                return start, stop - (stop - start) % SIDE
            start = stop
    return end, end


def scatterer(itemsize: int) -> Callable[[int, int, Side, Side], None]:
    """scatter(to, source, outer, inner), where memory runs along `inner`."""
    copy_square = _square_copier(itemsize)

    def scatter(to: int, source: int, outer: Side, inner: Side) -> None:
        (lines, line_table, line_pitch), (length, item_table, item_pitch) = outer, inner
        starts, offsets = int64s_at(line_table), int64s_at(item_table)
        banded, done = lines - lines % SIDE if line_pitch == itemsize else 0, 0
        while done < length:
            start, stop = _next_run(offsets, done if banded else length, length, itemsize)
            for first in range(0, banded if start < stop else 0, SIDE):
                begin, corner = to + offsets[start], source + start * item_pitch + first * itemsize
                band, ahead = line_table + 8 * first, min(first + SIDE, lines - SIDE)
                for along in range(0, (stop - start) * itemsize, SIDE * itemsize):
                    # Lines are short and far apart, which the hardware does not foresee.
                    if along % CACHE_LINE == 0:
                        for line in range(SIDE):
                            prefetch(begin + along + starts[ahead + line])
                    copy_square(begin + along, band, corner, item_pitch)
                    corner += SIDE * item_pitch
            for line in range(0 if done < start else banded, lines):
                begin, at = to + starts[line], source + line * line_pitch
                for i in range(done, start if line < banded else stop):
                    copy(begin + offsets[i], at + i * item_pitch, itemsize)
            done = stop

    scatter.__qualname__ = f"scatter_{itemsize}"
    return helper(scatter)

"""Copies a brick from scratch space to wherever its elements lie in the output."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir

from fillox.engine.cpu.memory import CACHE_LINE, copy, int64s_at, pointer, prefetch
from fillox.engine.ir.lanes import U32, U64
from fillox.engine.process.jit import emitted, helper

SIDE = 8
"""Of the squares that are transposed in registers."""
_SCANNED = 32

Side = tuple[int, int, int]
"""The brick's rows or its columns: how many, the address of their offsets, and their pitch."""
Span = tuple[int, int]
"""A start and a stop along one side."""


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
def end_of_run(table: Any, start: int, end: int, step: int) -> int:
    """Where the entries from `start` on stop going up by `step`."""
    stop = start + 1
    while stop < end and table[stop] == table[stop - 1] + step:
        stop += 1
        # A loop with no early exit is vectorised.
        while (stop - start) % _SCANNED == 0 and stop + _SCANNED <= end:
            differs = 0
            for i in range(stop, stop + _SCANNED):
                differs |= table[i] - table[i - 1] - step
            if differs:
                break
            stop += _SCANNED
    return stop


@helper
def _next_run(offsets: Any, start: int, end: int, itemsize: int) -> Span:
    """The next items that lie side by side, a whole number of squares long. Or (end, end)."""
    while start < end:
        stop = end_of_run(offsets, start, end, itemsize)
        if stop - start >= SIDE:
            return start, stop - (stop - start) % SIDE
        start = stop
    return end, end


def scatterer(itemsize: int) -> Callable[[int, int, Side, Side], None]:
    """scatter(to, source, outer, inner), where memory runs along `inner`."""
    copy_square = _square_copier(itemsize)

    def one_by_one(
        to: int, source: int, outer: Side, inner: Side, lines: Span, items: Span
    ) -> None:
        starts, offsets = int64s_at(outer[1]), int64s_at(inner[1])
        for line in range(*lines):
            begin, at = to + starts[line], source + line * outer[2]
            for i in range(*items):
                copy(begin + offsets[i], at + i * inner[2], itemsize)

    def in_squares(to: int, source: int, outer: Side, inner: Side, run: Span) -> None:
        (count, line_table, _), (_, item_table, pitch), (start, stop) = outer, inner, run
        starts, begin = int64s_at(line_table), to + int64s_at(item_table)[start]
        for first in range(0, count - count % SIDE, SIDE):
            corner = source + start * pitch + first * itemsize
            ahead = min(first + SIDE, count - SIDE)
            for along in range(0, (stop - start) * itemsize, SIDE * itemsize):
                # Lines are short and far apart, which the hardware does not foresee.
                if along % CACHE_LINE == 0:
                    for line in range(SIDE):
                        prefetch(begin + along + starts[ahead + line])
                copy_square(begin + along, line_table + 8 * first, corner, pitch)
                corner += SIDE * pitch

    def scatter(to: int, source: int, outer: Side, inner: Side) -> None:
        (lines, _, line_pitch), (length, item_table, _) = outer, inner
        if line_pitch != itemsize or lines < SIDE:
            copy_items(to, source, outer, inner, (0, lines), (0, length))
            return
        banded, done = lines - lines % SIDE, 0
        while done < length:
            start, stop = _next_run(int64s_at(item_table), done, length, itemsize)
            if done < start:
                copy_items(to, source, outer, inner, (0, banded), (done, start))
            if start < stop:
                copy_squares(to, source, outer, inner, (start, stop))
            copy_items(to, source, outer, inner, (banded, lines), (done, stop))
            done = stop

    for function in one_by_one, in_squares, scatter:
        function.__qualname__ = f"{function.__name__}_{itemsize}"
    copy_items, copy_squares = helper(one_by_one), helper(in_squares)
    return helper(scatter)

"""How an output is cut into bricks, and the job record from which a walker reads that.

The output's axes are split in two groups, and each group is counted through in C order, which
makes it a matrix. A brick is a rectangle of that matrix.
"""

import math
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from fillox.engine.cpu.kernels import MAX_LANES
from fillox.engine.cpu.memory import CACHE_LINE
from fillox.engine.cpu.scatter import SIDE
from fillox.engine.dtypes import Array
from fillox.engine.layout import Axis, Layout

# A job is an array of int64: this header, a record for each axis, the axes' tables, and last the
# kernel's arguments. Records and tables are found by their index in the array.
(
    ADDRESS,
    POSITION,
    KERNEL,
    ARGUMENTS,
    STREAMING,
    AHEAD,
    SCRATCH,
    SCRATCH_SIZE,
    ROWS,
    COLUMNS,
    BRICK_ROWS,
    BRICK_COLUMNS,
    PITCH,
    ROWS_FIRST,
    ROW_AXES,
    COLUMN_AXES,
    END_OF_AXES,
    HEADER_SIZE,
) = range(18)
LENGTH, STRIDE, STEP, TABLE, RECORD_SIZE = range(5)

PREFETCH_BYTES = 1 << 12
_LONG_ROW_BYTES = 1 << 14
_SHORTEST_RUN = 32
"""Shorter runs waste so much of a tile that listing their blocks is faster."""
_WIDEST_CROSSING = 1 << 24
"""With rows further apart in the stream, the counter would too often carry within a tile."""
_DIRECT_BRICK = 1 << 16
_STAGED_BRICK_BYTES = 1 << 17
_STAGED_ROW = 4 * MAX_LANES - SIDE
"""Fits the widest tile even if it starts inside a block, and is a whole number of squares."""
_LISTED_BRICK = 1 << 10
_MAX_TABLE = 1 << 10


class Route(Enum):
    DIRECT = auto()
    """Each row is a run in both stream and memory: the kernel writes it in place."""
    CROSSWISE = auto()
    """Each row is a run in memory that crosses the stream at the start of a block, as do those
    of a transposed output. The kernel writes it in place, with the block's other three rows."""
    STAGED = auto()
    """Each row is a run in the stream: it is written to scratch space, then copied."""
    LISTED = auto()
    """Anything else: the blocks that hold the elements are listed, computed and picked from."""


class Plan(NamedTuple):
    route: Route
    row_axes: list[Axis]
    column_axes: list[Axis]
    brick_rows: int
    brick_columns: int
    pitch: int = 0
    """Elements from one row to the next in scratch space."""
    rows_first: bool = False
    """Whether memory runs down the columns, as in a transposed output."""

    @property
    def bricks(self) -> int:
        down = -(-_count(self.row_axes) // self.brick_rows)
        return down * -(-_count(self.column_axes) // self.brick_columns)

    @property
    def brick_size(self) -> int:
        """In elements."""
        return self.brick_rows * self.brick_columns * (4 if self.route is Route.CROSSWISE else 1)

    def has_long_rows(self, itemsize: int) -> bool:
        """Only these are worth streaming: a row's ends share cache lines with plain stores."""
        return self.brick_columns * itemsize >= _LONG_ROW_BYTES

    def ahead(self, itemsize: int) -> int:
        """How far on in memory the kernel will soon be writing, if it writes in place."""
        if self.has_long_rows(itemsize):
            return PREFETCH_BYTES
        row_bytes = self.brick_size // self.brick_rows * itemsize
        return -(-PREFETCH_BYTES // row_bytes) * self.row_axes[-1].stride

    def scratch_size(self, itemsize: int) -> int:
        """Bytes for each worker. The walkers lay them out in this order."""
        size = 16 * self.brick_rows
        if self.route in (Route.STAGED, Route.LISTED):
            size += 16 * self.brick_columns + self.brick_rows * self.pitch * itemsize
        if self.route is Route.LISTED:
            size += (self.brick_rows * self.brick_columns + MAX_LANES) * (16 + 4 * itemsize)
        return size + -size % CACHE_LINE


def _count(axes: list[Axis]) -> int:
    return math.prod(axis.length for axis in axes)


def _run_start(axes: list[Axis]) -> int:
    """The first of the trailing axes that together are consecutive in the stream."""
    start = len(axes)
    while start and axes[start - 1].step == _count(axes[start:]):
        start -= 1
    return start


def _is_in_blocks(layout: Layout) -> bool:
    """Whether the last axis is made of whole blocks, wherever the others stand."""
    *outer, last = layout.axes
    starts = (
        axis.step if axis.table is None else np.bitwise_or.reduce(axis.table) for axis in outer
    )
    return last.step == 1 and all(n % 4 == 0 for n in (last.length, layout.position, *starts))


def _crosses(axis: Axis, itemsize: int) -> bool:
    return (
        axis.stride == itemsize and axis.length >= MAX_LANES and 0 < axis.step <= _WIDEST_CROSSING
    )


def choose(layout: Layout, itemsize: int) -> Plan:
    *outer, last = axes = layout.axes
    if last.step == 1 and last.stride == itemsize and (last.length >= _SHORTEST_RUN or not outer):
        return _fitted(Route.DIRECT, outer, [last], _DIRECT_BRICK, _DIRECT_BRICK)
    nearest = min(range(len(axes)), key=lambda i: abs(axes[i].stride))
    if nearest < len(outer) and _crosses(axes[nearest], itemsize) and _is_in_blocks(layout):
        blocks = Axis(last.length // 4, 4 * last.stride, 4)
        rows, size = [*outer[:nearest], *outer[nearest + 1 :], blocks], _DIRECT_BRICK // 4
        return _fitted(Route.CROSSWISE, rows, [axes[nearest]], size, size)
    start = _run_start(axes)
    if _count(axes[start:]) < _SHORTEST_RUN:
        return _fitted(Route.LISTED, outer, [last], _LISTED_BRICK, _LISTED_BRICK)
    capacity = _STAGED_BRICK_BYTES // itemsize
    if nearest == len(outer):
        plan = _fitted(Route.STAGED, outer, [last], capacity, _MAX_TABLE)
    else:
        split = max(start, nearest + 1)
        rows = [*axes[:nearest], *axes[nearest + 1 : split], axes[nearest]]
        widest = min(max(_STAGED_ROW, capacity // _count(rows)), _MAX_TABLE)
        plan = _fitted(Route.STAGED, rows, axes[split:], capacity, widest)._replace(rows_first=True)
    # Padding keeps a column out of a single cache set. Without it, short rows join into one run.
    padding = CACHE_LINE // itemsize if plan.brick_columns >= 256 else 0
    return plan._replace(pitch=plan.brick_columns + padding)


def _fitted(route: Route, rows: list[Axis], columns: list[Axis], size: int, widest: int) -> Plan:
    """A plan whose bricks have up to `size` elements and `widest` columns."""
    brick_columns = min(_count(columns), widest)
    brick_rows = min(_count(rows), size // brick_columns, _MAX_TABLE)
    return Plan(route, rows or [Axis(1, 0, 0)], columns, brick_rows, brick_columns)


def job_record(plan: Plan, layout: Layout, address: int, arguments: bytes) -> Array:
    """The job, less its KERNEL, STREAMING, AHEAD and SCRATCH fields."""
    axes = plan.row_axes + plan.column_axes
    record = [0] * HEADER_SIZE
    record[ADDRESS], record[POSITION] = address + layout.offset, layout.position
    record[ROWS], record[COLUMNS] = _count(plan.row_axes), _count(plan.column_axes)
    record[BRICK_ROWS], record[BRICK_COLUMNS] = plan.brick_rows, plan.brick_columns
    record[PITCH], record[ROWS_FIRST] = plan.pitch, plan.rows_first
    record[ROW_AXES] = HEADER_SIZE
    record[COLUMN_AXES] = HEADER_SIZE + RECORD_SIZE * len(plan.row_axes)
    record[END_OF_AXES] = end = HEADER_SIZE + RECORD_SIZE * len(axes)
    for axis in axes:
        record += [axis.length, axis.stride, axis.step, 0 if axis.table is None else end]
        end += 0 if axis.table is None else axis.length
    record[ARGUMENTS] = end
    tables = [axis.table for axis in axes if axis.table is not None]
    return np.concatenate([np.array(record, np.int64), *tables, np.frombuffer(arguments, np.int64)])

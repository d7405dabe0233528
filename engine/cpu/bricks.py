"""How an output is cut into bricks, and the sheet from which a walker reads that.

The output's axes are split in two groups, and each group is counted through in C order, which
makes it a matrix. A brick is a rectangle of that matrix.
"""

import math
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from fillox.engine.core.dtypes import Array
from fillox.engine.core.placement import Axis, Placement
from fillox.engine.cpu.kernels import HELD_BYTES, MAX_LANES, SKEWED_ROW
from fillox.engine.cpu.memory import CACHE_LINE, PREFETCH_BYTES
from fillox.engine.cpu.scatter import SIDE

# A sheet is an array of int64: this header, the operands, the axes' tables, and last the kernel's
# arguments. The first operand is the output, and the others are the arrays that are read. Each is
# its address and item size, then a record for each axis. All is found by its index in the array.
(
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
    OPERANDS,
    HEADER_SIZE,
) = range(18)
ADDRESS, ITEMSIZE, FIRST_AXIS = range(HEADER_SIZE, HEADER_SIZE + 3)
LENGTH, STRIDE, STEP, TABLE, OFFSETS, RECORD_SIZE = range(6)
"""Where they are not 0, TABLE and OFFSETS list what STEP and STRIDE would give."""

WIDEST_BLOCK = 32
"""In bytes."""
_LONG_ROW_BYTES = 1 << 14
_SHORTEST_RUN = 32
"""Shorter runs waste so much of a tile that listing their blocks is faster."""
_WIDEST_CROSSING = 1 << 24
"""With rows further apart in the stream, the counter would too often carry within a tile."""
_DIRECT_BRICK = 1 << 16
_SKEWED_BRICK = 1 << 17
_STAGED_BRICK_BYTES = 1 << 17
_STAGED_ROW = 4 * MAX_LANES - SIDE
"""Fits the widest tile even if it starts inside a block, and is a whole number of squares."""
_LISTED_BRICK = 1 << 10
_READING_BRICK = 1 << 12
_WORTH_READING_IN_PLACE = 1 << 10
_MAX_TABLE = 1 << 12


class Route(Enum):
    DIRECT = auto()
    """Each row is a run in both stream and memory: the kernel writes it in place."""
    CROSSWISE = auto()
    """Each row is a run in memory that crosses the stream at the start of a block, as do those
    of a transposed output. The kernel writes it in place, with the block's other three rows."""
    SKEWED = auto()
    """The same, where a row crosses each block at another place, as with odd sides. The kernel
    keeps what it computed for the rows before, and picks from both."""
    STAGED = auto()
    """Each row is a run in the stream: it is written to scratch space, then copied."""
    LISTED = auto()
    """Anything else: the blocks that hold the elements are listed, computed and picked from."""
    READING = auto()
    """For a kernel with array inputs: as LISTED, but those are first copied beside the blocks.
    In a brick that is a run of whole tiles, contiguous operands are used in place."""


IN_PLACE = Route.DIRECT, Route.CROSSWISE, Route.SKEWED


class Bricks(NamedTuple):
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
    def total(self) -> int:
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
        rows = 4 if self.route is Route.SKEWED else 1
        return -(-PREFETCH_BYTES // (rows * row_bytes)) * rows * self.row_axes[-1].stride

    def scratch_size(self, itemsize: int, operands: int) -> int:
        """Bytes for each worker. The walkers lay them out in this order."""
        size = 16 * self.brick_rows + 2 * HELD_BYTES * (self.route is Route.SKEWED)
        if self.route not in IN_PLACE:
            size += 16 * self.brick_columns + self.brick_rows * self.pitch * itemsize
        if self.route in (Route.LISTED, Route.READING):
            block_size = 4 * itemsize if self.route is Route.LISTED else WIDEST_BLOCK * operands
            size += (self.brick_rows * self.brick_columns + MAX_LANES) * (16 + block_size)
            size += 8 * operands + CACHE_LINE
        return size + -size % CACHE_LINE


def _count(axes: list[Axis]) -> int:
    return math.prod(axis.length for axis in axes)


def _run_start(axes: list[Axis]) -> int:
    """The first of the trailing axes that together are consecutive in the stream."""
    start = len(axes)
    while start and axes[start - 1].step == _count(axes[start:]):
        start -= 1
    return start


def _is_in_blocks(placement: Placement) -> bool:
    """Whether the last axis is made of whole blocks, wherever the others stand."""
    *outer, last = placement.axes
    starts = (
        axis.step if axis.table is None else np.bitwise_or.reduce(axis.table) for axis in outer
    )
    return last.step == 1 and all(n % 4 == 0 for n in (last.length, placement.position, *starts))


def _crosses(axis: Axis, itemsize: int) -> bool:
    return (
        axis.stride == itemsize and axis.length >= MAX_LANES and 0 < axis.step <= _WIDEST_CROSSING
    )


def choose(placement: Placement, itemsize: int) -> Bricks:
    *outer, last = axes = placement.axes
    if placement.reads:
        size = last.length if last.length >= _WORTH_READING_IN_PLACE else _READING_BRICK
        return _fitted(Route.READING, outer, [last], *[min(size, _READING_BRICK)] * 2)
    if last.step == 1 and last.stride == itemsize and (last.length >= _SHORTEST_RUN or not outer):
        return _fitted(Route.DIRECT, outer, [last], _DIRECT_BRICK, _DIRECT_BRICK)
    nearest = min(range(len(axes)), key=lambda i: abs(axes[i].stride))
    if nearest < len(outer) and _crosses(axes[nearest], itemsize):
        others = outer[:nearest] + outer[nearest + 1 :]
        if _is_in_blocks(placement):
            blocks, size = Axis(last.length // 4, 4 * last.stride, 4), _DIRECT_BRICK // 4
            return _fitted(Route.CROSSWISE, [*others, blocks], [axes[nearest]], size, size)
        if last.step == 1 and last.length >= _SHORTEST_RUN:
            return _fitted(
                Route.SKEWED, [*others, last], [axes[nearest]], _SKEWED_BRICK, SKEWED_ROW
            )
    start = _run_start(axes)
    if _count(axes[start:]) < _SHORTEST_RUN:
        return _fitted(Route.LISTED, outer, [last], _LISTED_BRICK, _LISTED_BRICK)
    capacity = _STAGED_BRICK_BYTES // itemsize
    if nearest == len(outer):
        bricks = _fitted(Route.STAGED, outer, [last], capacity, _MAX_TABLE)
    else:
        split = max(start, nearest + 1)
        rows = [*axes[:nearest], *axes[nearest + 1 : split], axes[nearest]]
        widest = min(max(_STAGED_ROW, capacity // _count(rows)), _MAX_TABLE)
        bricks = _fitted(Route.STAGED, rows, axes[split:], capacity, widest)._replace(
            rows_first=True
        )
    # Padding keeps a column out of a single cache set. Without it, short rows join into one run.
    padding = CACHE_LINE // itemsize if bricks.brick_columns >= 256 else 0
    return bricks._replace(pitch=bricks.brick_columns + padding)


def _fitted(route: Route, rows: list[Axis], columns: list[Axis], size: int, widest: int) -> Bricks:
    """Bricks that have up to `size` elements and `widest` columns."""
    brick_columns = min(_count(columns), widest)
    brick_rows = min(_count(rows), size // brick_columns, _MAX_TABLE)
    one_row = Axis(1, 0, 0, None, (0,) * len(columns[0].reads))
    return Bricks(route, rows or [one_row], columns, brick_rows, brick_columns)


def as_sheet(bricks: Bricks, placement: Placement, itemsizes: list[int], arguments: bytes) -> Array:
    """The sheet, less its KERNEL, STREAMING, AHEAD and SCRATCH fields."""
    axes = bricks.row_axes + bricks.column_axes
    sheet = [0] * HEADER_SIZE
    sheet[POSITION], sheet[OPERANDS] = placement.position, len(itemsizes)
    sheet[ROWS], sheet[COLUMNS] = _count(bricks.row_axes), _count(bricks.column_axes)
    sheet[BRICK_ROWS], sheet[BRICK_COLUMNS] = bricks.brick_rows, bricks.brick_columns
    sheet[PITCH], sheet[ROWS_FIRST] = bricks.pitch, bricks.rows_first
    sheet[ROW_AXES] = FIRST_AXIS
    sheet[COLUMN_AXES] = FIRST_AXIS + RECORD_SIZE * len(bricks.row_axes)
    sheet[END_OF_AXES] = FIRST_AXIS + RECORD_SIZE * len(axes)
    tables: list[Array] = []
    end = HEADER_SIZE + (sheet[END_OF_AXES] - HEADER_SIZE) * len(itemsizes)

    def listed(table: Array | None) -> int:
        if table is None:
            return 0
        tables.append(table)
        return end + sum(map(len, tables[:-1]))

    for k, operand in enumerate(zip((placement.address, *placement.reads), itemsizes, strict=True)):
        sheet += operand
        for axis in axes:
            stride = axis.reads[k - 1] if k else axis.stride
            even, offsets = (stride, None) if isinstance(stride, int) else (0, stride)
            sheet += [axis.length, even, axis.step, 0 if k else listed(axis.table), listed(offsets)]
    sheet[ARGUMENTS] = end + sum(map(len, tables))
    return np.concatenate([np.array(sheet, np.int64), *tables, np.frombuffer(arguments, np.int64)])

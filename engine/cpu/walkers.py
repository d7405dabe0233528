"""Tasks that take a kernel over the bricks of a sheet. The routes are in bricks.py."""

from collections.abc import Callable
from functools import cache
from typing import Any

from fillox.engine.cpu import bricks
from fillox.engine.cpu.kernels import HELD_BYTES, MAX_LANES
from fillox.engine.cpu.memory import CACHE_LINE, call, copy, fence, int64s_at
from fillox.engine.cpu.parallel import Task
from fillox.engine.cpu.scatter import end_of_run, scatterer
from fillox.engine.process.jit import Native, helper, native

_WORTH_A_MEMCPY = 16
_ALL_ROWS = 0, 4, 0, 0
"""A crosswise kernel's last arguments, if it is not skewed."""


@helper
def _locate(sheet: Any, first_axis: int, end_axis: int, start: int, count: int, table: int) -> None:
    """List the stream positions, then the byte offsets, of some entries of a group of axes."""
    positions, offsets = int64s_at(table), int64s_at(table + 8 * count)
    last = end_axis - bricks.RECORD_SIZE
    length, stride = sheet[last + bricks.LENGTH], sheet[last + bricks.STRIDE]
    step, listed = sheet[last + bricks.STEP], sheet[last + bricks.TABLE]
    uneven = sheet[last + bricks.OFFSETS]
    done = 0
    while done < count:
        rest, first = (start + done) // length, (start + done) % length
        position = offset = 0
        for axis in range(last - bricks.RECORD_SIZE, first_axis - 1, -bricks.RECORD_SIZE):
            rest, i = rest // sheet[axis + bricks.LENGTH], rest % sheet[axis + bricks.LENGTH]
            indices, places = sheet[axis + bricks.TABLE], sheet[axis + bricks.OFFSETS]
            position += sheet[indices + i] if indices else i * sheet[axis + bricks.STEP]
            offset += sheet[places + i] if places else i * sheet[axis + bricks.STRIDE]
        for i in range(first, min(length, first + count - done)):
            positions[done] = position + (sheet[listed + i] if listed else i * step)
            offsets[done] = offset + (sheet[uneven + i] if uneven else i * stride)
            done += 1


@helper
def _open_brick(sheet: Any, brick: int, row_table: int, shift: int) -> tuple[int, int, int]:
    """Locate a brick's rows. Gives their number, its first column and its number of columns.

    `shift` is how far an operand lies past the output in the sheet.
    """
    height, width = sheet[bricks.BRICK_ROWS], sheet[bricks.BRICK_COLUMNS]
    down, across = -(-sheet[bricks.ROWS] // height), -(-sheet[bricks.COLUMNS] // width)
    # Consecutive bricks are neighbours in memory.
    i, j = (brick % down, brick // down) if sheet[bricks.ROWS_FIRST] else divmod(brick, across)
    rows = min(height, sheet[bricks.ROWS] - i * height)
    first_axis, end_axis = shift + sheet[bricks.ROW_AXES], shift + sheet[bricks.COLUMN_AXES]
    _locate(sheet, first_axis, end_axis, i * height, rows, row_table)
    return rows, j * width, min(width, sheet[bricks.COLUMNS] - j * width)


def _in_place(crosswise: int) -> Task:
    def walk(address: int, worker: int, start: int, stop: int) -> None:
        sheet = int64s_at(address)
        kernel, arguments = sheet[bricks.KERNEL], address + 8 * sheet[bricks.ARGUMENTS]
        streaming, ahead = sheet[bricks.STREAMING], sheet[bricks.AHEAD]
        row_table = sheet[bricks.SCRATCH] + worker * sheet[bricks.SCRATCH_SIZE]
        located, along = int64s_at(row_table), sheet[bricks.COLUMN_AXES]
        itemsize, step = sheet[along + bricks.STRIDE], sheet[along + bricks.STEP]
        for brick in range(start, stop):
            rows, first, columns = _open_brick(sheet, brick, row_table, 0)
            for row in range(rows):
                to = sheet[bricks.ADDRESS] + located[rows + row] + first * itemsize
                position = sheet[bricks.POSITION] + located[row] + first * step
                if crosswise:
                    # The last row axis counts blocks of four rows.
                    stride = sheet[along - bricks.RECORD_SIZE + bricks.STRIDE] // 4
                    given = columns, arguments, streaming, ahead, step, stride, *_ALL_ROWS
                    call(kernel, to, position, *given)
                else:
                    call(kernel, to, position, columns, arguments, streaming, ahead)
        if streaming:
            fence()

    return walk


def _skewed(_: int) -> Task:
    def walk(address: int, worker: int, start: int, stop: int) -> None:
        sheet = int64s_at(address)
        arguments, ahead = address + 8 * sheet[bricks.ARGUMENTS], sheet[bricks.AHEAD]
        row_table = sheet[bricks.SCRATCH] + worker * sheet[bricks.SCRATCH_SIZE]
        before = row_table + sheet[bricks.SCRATCH_SIZE] - HELD_BYTES
        after, along = before - HELD_BYTES, sheet[bricks.COLUMN_AXES]
        itemsize, step = sheet[along + bricks.STRIDE], sheet[along + bricks.STEP]
        stride = sheet[along - bricks.RECORD_SIZE + bricks.STRIDE]
        for brick in range(start, stop):
            rows, first, columns = _open_brick(sheet, brick, row_table, 0)
            positions, offsets, row = int64s_at(row_table), int64s_at(row_table + 8 * rows), 0
            while row < rows:
                end = end_of_run(offsets, row, end_of_run(positions, row, rows, 1), stride)
                # A call ends at row `done`, so the first and last have rows that are not wanted.
                for done in range(0, end - row + 3, 4):
                    to = (
                        sheet[bricks.ADDRESS]
                        + offsets[row]
                        + first * itemsize
                        + (done - 3) * stride
                    )
                    position = sheet[bricks.POSITION] + positions[row] + first * step + done
                    wanted = max(3 - done, 0), min(end - row + 3 - done, 4)
                    given = arguments, 0, ahead, step, stride, *wanted, before, after
                    call(sheet[bricks.KERNEL], to, position, columns, *given)
                    before, after = after, before
                row = end

    return walk


def _staged(itemsize: int) -> Task:
    scatter = scatterer(itemsize)

    def walk(address: int, worker: int, start: int, stop: int) -> None:
        sheet = int64s_at(address)
        arguments, pitch = address + 8 * sheet[bricks.ARGUMENTS], sheet[bricks.PITCH] * itemsize
        row_table = sheet[bricks.SCRATCH] + worker * sheet[bricks.SCRATCH_SIZE]
        column_table = row_table + 16 * sheet[bricks.BRICK_ROWS]
        stage, located = column_table + 16 * sheet[bricks.BRICK_COLUMNS], int64s_at(row_table)
        along, beyond = sheet[bricks.COLUMN_AXES], sheet[bricks.END_OF_AXES]
        for brick in range(start, stop):
            rows, first, columns = _open_brick(sheet, brick, row_table, 0)
            _locate(sheet, along, beyond, first, columns, column_table)
            row = 0
            while row < rows:
                is_dense = columns == sheet[bricks.PITCH]
                end = end_of_run(located, row, rows, columns) if is_dense else row + 1
                position = sheet[bricks.POSITION] + located[row] + first
                to, count = stage + row * pitch, (end - row) * columns
                # Joined rows tend to end up together, so the kernel can prefetch their place.
                ahead = sheet[bricks.ADDRESS] + located[rows + row] - to if end > row + 1 else 0
                call(sheet[bricks.KERNEL], to, position, count, arguments, 0, ahead)
                row = end

            down = rows, row_table + 8 * rows, pitch
            across = columns, column_table + 8 * columns, itemsize
            outer, inner = (across, down) if sheet[bricks.ROWS_FIRST] else (down, across)
            scatter(sheet[bricks.ADDRESS], stage, outer, inner)

    return walk


@helper
def _lists(sheet: Any, worker: int) -> tuple[int, int, int, int, int]:
    """For listed blocks: how many fit, and where the rows, columns, blocks and the rest lie."""
    capacity = sheet[bricks.BRICK_ROWS] * sheet[bricks.BRICK_COLUMNS] + MAX_LANES
    row_table = sheet[bricks.SCRATCH] + worker * sheet[bricks.SCRATCH_SIZE]
    column_table = row_table + 16 * sheet[bricks.BRICK_ROWS]
    block_list = column_table + 16 * sheet[bricks.BRICK_COLUMNS]
    return capacity, row_table, column_table, block_list, block_list + 16 * capacity


def _listed(itemsize: int) -> Task:
    def walk(address: int, worker: int, start: int, stop: int) -> None:
        sheet = int64s_at(address)
        capacity, row_table, column_table, block_list, stage = _lists(sheet, worker)
        blocks, picks = int64s_at(block_list), int64s_at(block_list + 8 * capacity)
        down, across = int64s_at(row_table), int64s_at(column_table)
        along, end = sheet[bricks.COLUMN_AXES], sheet[bricks.END_OF_AXES]
        arguments = address + 8 * sheet[bricks.ARGUMENTS]
        for brick in range(start, stop):
            rows, first, columns = _open_brick(sheet, brick, row_table, 0)
            _locate(sheet, along, end, first, columns, column_table)
            count, latest = 0, -1
            for row in range(rows):
                for column in range(columns):
                    position = sheet[bricks.POSITION] + down[row] + across[column]
                    count += position >> 2 != latest
                    latest = blocks[count - 1] = position >> 2
                    picks[row * columns + column] = 4 * (count - 1) + position % 4
            call(sheet[bricks.KERNEL], stage, block_list, count, arguments, 0)
            for row in range(rows):
                to = sheet[bricks.ADDRESS] + down[rows + row]
                for column in range(columns):
                    source = stage + picks[row * columns + column] * itemsize
                    copy(to + across[columns + column], source, itemsize)

    return walk


@helper
def _copy_run(to: int, to_stride: int, source: int, stride: int, count: int, size: int) -> None:
    if count > _WORTH_A_MEMCPY and to_stride == stride == size:
        copy(to, source, count * size)
    elif count > _WORTH_A_MEMCPY and stride == 0:
        copy(to, source, done := size)
        while done < count * size:
            copy(to + done, to, min(done, count * size - done))
            done *= 2
    # A constant size makes each copy one load and one store.
    elif size == 8:
        for i in range(count):
            copy(to + i * to_stride, source + i * stride, 8)
    elif size == 4:
        for i in range(count):
            copy(to + i * to_stride, source + i * stride, 4)
    else:
        for i in range(count):
            copy(to + i * to_stride, source + i * stride, 1)
            copy(to + i * to_stride + size - 1, source + i * stride + size - 1, 1)


def _reading(_: int) -> Task:
    def walk(address: int, worker: int, start: int, stop: int) -> None:
        sheet = int64s_at(address)
        capacity, row_table, column_table, block_list, table = _lists(sheet, worker)
        blocks, places = int64s_at(block_list), int64s_at(block_list + 8 * capacity)
        operands, stage = int64s_at(table), table + 8 * sheet[bricks.OPERANDS]
        stage += -stage % CACHE_LINE
        down, across = int64s_at(row_table), int64s_at(column_table)
        along, end = sheet[bricks.COLUMN_AXES], sheet[bricks.END_OF_AXES]
        arguments = address + 8 * sheet[bricks.ARGUMENTS]
        for brick in range(start, stop):
            # A run is a whole row, if that is consecutive in the stream, or else one element.
            rows, first, columns = _open_brick(sheet, brick, row_table, 0)
            runs, length = (1, columns) if sheet[along + bricks.STEP] == 1 else (columns, 1)
            _locate(sheet, along, end, first, runs, column_table)
            count, latest = 0, -1
            for row in range(rows):
                for run in range(runs):
                    position = sheet[bricks.POSITION] + down[row] + across[run]
                    count -= position > latest and position >> 2 == latest >> 2
                    places[row * runs + run], latest = (
                        4 * count + position % 4,
                        position + length - 1,
                    )
                    for i in range((latest >> 2) - (position >> 2) + 1):
                        blocks[count + i] = (position >> 2) + i
                    count += (latest >> 2) - (position >> 2) + 1
            is_tiled = rows * runs == 1 and places[0] == 0 and length % (4 * MAX_LANES) == 0

            # The arrays are copied in, and last the output is computed and copied out.
            for k in range(sheet[bricks.OPERANDS] - 1, -1, -1):
                shift = k * (end - bricks.HEADER_SIZE)
                _open_brick(sheet, brick, row_table, shift)
                _locate(sheet, shift + along, shift + end, first, runs, column_table)
                size, stride = sheet[shift + bricks.ITEMSIZE], sheet[shift + along + bricks.STRIDE]
                own, in_place = sheet[shift + bricks.ADDRESS], is_tiled and stride == size
                staged = stage + k * bricks.WIDEST_BLOCK * capacity
                operands[k] = own + down[1] + across[1] if in_place else staged
                if k == 0:
                    call(sheet[bricks.KERNEL], operands[0], block_list, count, arguments, table + 8)
                for row in range(0 if in_place else rows):
                    for run in range(runs):
                        there = own + down[rows + row] + across[runs + run]
                        here = staged + places[row * runs + run] * size
                        if k:
                            _copy_run(here, size, there, stride, length, size)
                        else:
                            _copy_run(there, stride, here, size, length, size)

    return walk


@cache
def _compiled(build: Callable[[int], Task], variant: int) -> Native:
    return native(build(variant), f"walk{build.__name__}_{variant}")


def walker(route: bricks.Route, itemsize: int) -> Native:
    if route is bricks.Route.SKEWED:
        return _compiled(_skewed, 0)
    if route in bricks.IN_PLACE:
        return _compiled(_in_place, route is bricks.Route.CROSSWISE)
    if route is bricks.Route.READING:
        return _compiled(_reading, 0)
    return _compiled(_staged if route is bricks.Route.STAGED else _listed, itemsize)

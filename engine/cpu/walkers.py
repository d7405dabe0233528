"""Tasks that take a kernel over the bricks of a job. The routes are in plan.py."""

from collections.abc import Callable
from functools import cache
from typing import Any

from fillox.engine.cpu import plan
from fillox.engine.cpu.jit import Native, helper, native
from fillox.engine.cpu.kernels import MAX_LANES
from fillox.engine.cpu.memory import call, copy, fence, int64s_at
from fillox.engine.cpu.scatter import scatterer

Task = Callable[[int, int, int, int], None]


@helper
def _locate(job: Any, first_axis: int, end_axis: int, start: int, count: int, table: int) -> None:
    """List the stream positions, then the byte offsets, of some entries of a group of axes."""
    positions, offsets = int64s_at(table), int64s_at(table + 8 * count)
    last = end_axis - plan.RECORD_SIZE
    length, stride = job[last + plan.LENGTH], job[last + plan.STRIDE]
    step, listed = job[last + plan.STEP], job[last + plan.TABLE]
    done = 0
    while done < count:
        rest, first = (start + done) // length, (start + done) % length
        position = offset = 0
        for axis in range(last - plan.RECORD_SIZE, first_axis - 1, -plan.RECORD_SIZE):
            rest, i = rest // job[axis + plan.LENGTH], rest % job[axis + plan.LENGTH]
            indices = job[axis + plan.TABLE]
            position += job[indices + i] if indices else i * job[axis + plan.STEP]
            offset += i * job[axis + plan.STRIDE]
        for i in range(first, min(length, first + count - done)):
            positions[done] = position + (job[listed + i] if listed else i * step)
            offsets[done] = offset + i * stride
            done += 1


@helper
def _open_brick(job: Any, brick: int, row_table: int) -> tuple[int, int, int]:
    """Locate a brick's rows. Gives their number, its first column and its number of columns."""
    height, width = job[plan.BRICK_ROWS], job[plan.BRICK_COLUMNS]
    down, across = -(-job[plan.ROWS] // height), -(-job[plan.COLUMNS] // width)
    # Consecutive bricks are neighbours in memory.
    i, j = (brick % down, brick // down) if job[plan.ROWS_FIRST] else divmod(brick, across)
    rows = min(height, job[plan.ROWS] - i * height)
    _locate(job, job[plan.ROW_AXES], job[plan.COLUMN_AXES], i * height, rows, row_table)
    return rows, j * width, min(width, job[plan.COLUMNS] - j * width)


def _in_place(crosswise: int) -> Task:
    def walk(record: int, worker: int, start: int, stop: int) -> None:
        job = int64s_at(record)
        kernel, arguments = job[plan.KERNEL], record + 8 * job[plan.ARGUMENTS]
        streaming, ahead = job[plan.STREAMING], job[plan.AHEAD]
        row_table = job[plan.SCRATCH] + worker * job[plan.SCRATCH_SIZE]
        located, along = int64s_at(row_table), job[plan.COLUMN_AXES]
        itemsize, step = job[along + plan.STRIDE], job[along + plan.STEP]
        for brick in range(start, stop):
            rows, first, columns = _open_brick(job, brick, row_table)
            for row in range(rows):
                to = job[plan.ADDRESS] + located[rows + row] + first * itemsize
                position = job[plan.POSITION] + located[row] + first * step
                if crosswise:
                    # The last row axis counts blocks of four rows.
                    stride = job[along - plan.RECORD_SIZE + plan.STRIDE] // 4
                    call(kernel, to, position, columns, arguments, streaming, ahead, step, stride)
                else:
                    call(kernel, to, position, columns, arguments, streaming, ahead)
        if streaming:
            fence()

    return walk


def _staged(itemsize: int) -> Task:
    scatter = scatterer(itemsize)

    def walk(record: int, worker: int, start: int, stop: int) -> None:
        job = int64s_at(record)
        arguments, pitch = record + 8 * job[plan.ARGUMENTS], job[plan.PITCH] * itemsize
        row_table = job[plan.SCRATCH] + worker * job[plan.SCRATCH_SIZE]
        column_table = row_table + 16 * job[plan.BRICK_ROWS]
        stage, located = column_table + 16 * job[plan.BRICK_COLUMNS], int64s_at(row_table)
        for brick in range(start, stop):
            rows, first, columns = _open_brick(job, brick, row_table)
            _locate(job, job[plan.COLUMN_AXES], job[plan.END_OF_AXES], first, columns, column_table)
            row = 0
            while row < rows:
                end = row + 1
                if columns == job[plan.PITCH]:
                    while end < rows and located[end] == located[end - 1] + columns:
                        end += 1
                position, count = job[plan.POSITION] + located[row] + first, (end - row) * columns
                call(job[plan.KERNEL], stage + row * pitch, position, count, arguments, 0, 0)
                row = end

            down = rows, row_table + 8 * rows, pitch
            across = columns, column_table + 8 * columns, itemsize
            outer, inner = (across, down) if job[plan.ROWS_FIRST] else (down, across)
            scatter(job[plan.ADDRESS], stage, outer, inner)

    return walk


def _listed(itemsize: int) -> Task:
    def walk(record: int, worker: int, start: int, stop: int) -> None:
        job = int64s_at(record)
        capacity = job[plan.BRICK_ROWS] * job[plan.BRICK_COLUMNS] + MAX_LANES
        row_table = job[plan.SCRATCH] + worker * job[plan.SCRATCH_SIZE]
        column_table = row_table + 16 * job[plan.BRICK_ROWS]
        block_list = column_table + 16 * job[plan.BRICK_COLUMNS]
        blocks, picks = int64s_at(block_list), int64s_at(block_list + 8 * capacity)
        stage = block_list + 16 * capacity
        down, across = int64s_at(row_table), int64s_at(column_table)
        for brick in range(start, stop):
            rows, first, columns = _open_brick(job, brick, row_table)
            _locate(job, job[plan.COLUMN_AXES], job[plan.END_OF_AXES], first, columns, column_table)
            count, latest = 0, -1
            for row in range(rows):
                for column in range(columns):
                    position = job[plan.POSITION] + down[row] + across[column]
                    count += position >> 2 != latest
                    latest = blocks[count - 1] = position >> 2
                    picks[row * columns + column] = 4 * (count - 1) + position % 4
            call(job[plan.KERNEL], stage, block_list, count, record + 8 * job[plan.ARGUMENTS])
            for row in range(rows):
                to = job[plan.ADDRESS] + down[rows + row]
                for column in range(columns):
                    source = stage + picks[row * columns + column] * itemsize
                    copy(to + across[columns + column], source, itemsize)

    return walk


@cache
def _compiled(build: Callable[[int], Task], variant: int) -> Native:
    return native(build(variant), f"walk{build.__name__}_{variant}")


def walker(route: plan.Route, itemsize: int) -> Native:
    if route in (plan.Route.DIRECT, plan.Route.CROSSWISE):
        return _compiled(_in_place, route is plan.Route.CROSSWISE)
    return _compiled(_staged if route is plan.Route.STAGED else _listed, itemsize)

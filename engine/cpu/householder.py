"""Turns normal values into orthonormal columns, as a product of Householder reflectors."""

import math
from functools import cache

import numpy as np
from llvmlite import ir

from fillox.engine.core.dtypes import Array
from fillox.engine.cpu import reflections
from fillox.engine.cpu.isa import instruction_set
from fillox.engine.cpu.memory import aligned, float32s_at, float64s_at, int64s_at
from fillox.engine.cpu.parallel import count_workers, spread
from fillox.engine.cpu.reflections import GRAM, MINUS_TAU, SIGN, Tiling
from fillox.engine.process.jit import Native, emitted, helper, native

DEPTH = 4
"""Reflectors that are applied together. It decides the rounding, so it is part of the format."""

_DATA, _ITEMSIZE, _LONG, _SHORT, _WIDE, _BLOCKS, _BLOCKS_SIZE, _PANELS, _GAIN = range(9)


def _block_offset(number: int, long: int, depth: int) -> int:
    """Bytes before a block. Each has `depth` fewer rows than the last: their zeros are left out."""
    return 8 * depth * (number * (GRAM + depth + long) - depth * (number * (number - 1) // 2))


@cache
def _tasks(tiling: Tiling) -> tuple[Native, Native]:
    """One builds a block in each unit. The other then computes a panel in each."""
    depth, width, header = tiling.depth, tiling.width, tiling.header
    block_offset = helper(_block_offset)

    @emitted()
    def write_gram(builder: ir.IRBuilder, block: ir.Value, count: ir.Value) -> None:
        reflections.write_gram(builder, tiling, block, count)

    @emitted()
    def reflect(builder: ir.IRBuilder, block: ir.Value, panel: ir.Value, count: ir.Value) -> None:
        reflections.reflect(builder, tiling, block, panel, count)

    def build_blocks(address: int, worker: int, start: int, stop: int) -> None:
        sheet = int64s_at(address)
        long, short, is_single = sheet[_LONG], sheet[_SHORT], sheet[_ITEMSIZE] == 4
        singles, doubles = float32s_at(sheet[_DATA]), float64s_at(sheet[_DATA])
        for unit in range(start, stop):
            matrix, number = divmod(unit, -(-short // depth))
            at = sheet[_BLOCKS] + matrix * sheet[_BLOCKS_SIZE] + block_offset(number, long, depth)
            block, vectors = float64s_at(at), float64s_at(at + 8 * depth * header)
            first = number * depth
            for i in range(long - first):
                for j in range(depth):
                    source, x = (matrix * short + first + j) * long + first + i, 0.0
                    if j <= i and first + j < short:
                        x = singles[source] if is_single else doubles[source]
                    vectors[i * depth + j] = x
            write_gram(at, long - first)
            for j in range(depth):
                norm, minus_tau, sign = math.sqrt(block[(GRAM + j) * depth + j]), 0.0, 1.0
                if norm > 0:
                    head = vectors[j * depth + j]
                    sign = 1.0 if head < 0 else -1.0
                    vectors[j * depth + j] = head - sign * norm
                    minus_tau = -1 / (norm * (norm + abs(head)))
                block[MINUS_TAU * depth + j], block[SIGN * depth + j] = minus_tau, sign
            write_gram(at, long - first)

    def compute_panels(address: int, worker: int, start: int, stop: int) -> None:
        sheet, gain = int64s_at(address), float64s_at(address)[_GAIN]
        long, short, is_single = sheet[_LONG], sheet[_SHORT], sheet[_ITEMSIZE] == 4
        singles, doubles = float32s_at(sheet[_DATA]), float64s_at(sheet[_DATA])
        down, across = (1, long) if sheet[_WIDE] else (short, 1)
        panels, at = -(-short // width), sheet[_PANELS] + 8 * worker * long * width
        panel = float64s_at(at)
        for unit in range(start, stop):
            matrix, done = divmod(unit, panels)
            # The last columns cost most, so they go first.
            first = (panels - 1 - done) * width
            count, blocks = min(width, short - first), sheet[_BLOCKS] + matrix * sheet[_BLOCKS_SIZE]
            for i in range(long * width):
                panel[i] = 0.0
            for k in range(first, first + count):
                block = float64s_at(blocks + block_offset(k // depth, long, depth))
                panel[k * width + k - first] = block[SIGN * depth + k % depth]
            # Later reflectors meet only zeros in these columns.
            for number in range((first + count - 1) // depth, -1, -1):
                top, offset = number * depth, block_offset(number, long, depth)
                reflect(blocks + offset, at + 8 * top * width, long - top)
            for i in range(long):
                for j in range(count):
                    to = matrix * long * short + i * down + (first + j) * across
                    # The sum leaves no -0.0, whose place would depend on what was skipped.
                    value = panel[i * width + j] * gain + 0.0
                    if is_single:
                        singles[to] = value
                    else:
                        doubles[to] = value

    suffix = "_".join(map(str, tiling))
    return native(build_blocks, f"reflectors_{suffix}"), native(compute_panels, f"panels_{suffix}")


def _choose_tiling(short: int) -> Tiling:
    """Thin matrices get thin tiles, or padding would take most of the memory."""
    if short == 1:
        return Tiling(1, 1, 1)
    if short <= DEPTH:
        return Tiling(DEPTH, DEPTH, 1)
    # Twelve sums, three columns' worth of loads and one broadcast fill AVX2's sixteen registers.
    return Tiling(DEPTH, instruction_set().lanes // 2, 3)


def orthonormalise(normals: Array, gain: float, wide: bool, threads: int | None) -> Array:
    """Overwrite a C-contiguous (count, short, long) stack of float32 or float64 normal values.

    Gives the same memory as (count, long, short) matrices with orthonormal columns, times the
    gain, or if `wide` as their transposes.
    """
    count, short, long = normals.shape
    tiling = _choose_tiling(short)
    blocks, panels = -(-short // tiling.depth), -(-short // tiling.width)
    panel_cost = long * tiling.width * (2 + short // 32)
    workers = min(count_workers(count * panels * panel_cost, threads), count * panels)

    blocks_size = _block_offset(blocks, long, tiling.depth)
    stored, scratch = aligned(count * blocks_size), aligned(8 * workers * long * tiling.width)
    sheet = np.empty(_GAIN + 1, np.int64)
    sheet[_DATA], sheet[_ITEMSIZE] = normals.ctypes.data, normals.itemsize
    sheet[_LONG], sheet[_SHORT], sheet[_WIDE] = long, short, wide
    sheet[_BLOCKS], sheet[_BLOCKS_SIZE] = stored.ctypes.data, blocks_size
    sheet[_PANELS], sheet.view(np.float64)[_GAIN] = scratch.ctypes.data, gain

    (build_blocks, compute_panels), owners = _tasks(tiling), (normals, stored, scratch)
    spread(build_blocks, sheet, count * blocks, 2 * long * tiling.depth, workers, owners)
    spread(compute_panels, sheet, count * panels, panel_cost, workers, owners)
    return normals if wide else normals.reshape(count, long, short)

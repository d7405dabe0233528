"""The serial kernels: four for each spec."""

from collections.abc import Callable, Sequence
from functools import cache

from llvmlite import ir

from fillox.engine.cpu import tile
from fillox.engine.cpu.isa import InstructionSet, instruction_set
from fillox.engine.cpu.memory import CACHE_LINE, align_stack, copy, pointer, stack_space
from fillox.engine.ir.lanes import U32, U64, Lanes
from fillox.engine.ir.spec import KernelSpec
from fillox.engine.process.jit import Native, emitted, native

MAX_LANES = 64
"""No instruction set's tile has more blocks. Scratch space is padded by this much."""

SKEWED_ROW = 2048
"""The most columns that a skewed kernel takes."""
_HELD_PITCH = 8 * (SKEWED_ROW + MAX_LANES)
HELD_BYTES = 3 * _HELD_PITCH
"""What it keeps for the next call: the last three elements of each block."""

_LONG_RUN = 4096
"""From this many elements, aligning the stores is worth one more tile."""


def _straightened(
    target: tile.TileTarget, quarters: list[ir.Value], phases: Lanes, held: Sequence[ir.Value]
) -> list[ir.Value]:
    """Each lane's four elements that end at its phase, from this block and the one before."""
    builder, (before, after), kind = target.builder, held, quarters[0].type
    items = ir.VectorType(ir.IntType(32 * kind.count // target.lanes), target.lanes)
    window = [
        builder.load(pointer(builder, before, items, j * _HELD_PITCH), align=1) for j in range(3)
    ]
    window += [builder.bitcast(x, items) for x in quarters]
    for j, x in enumerate(window[4:]):
        builder.store(x, pointer(builder, after, items, j * _HELD_PITCH), align=1)
    for shift in 2, 1:
        moves = (phases & shift != 0).value
        window = [builder.select(moves, y, x) for x, y in zip(window, window[shift:], strict=False)]
    return [builder.bitcast(x, kind) for x in window]


def _tile_writer(
    isa: InstructionSet, spec: KernelSpec, arrange: tile.Arrange, is_skewed: bool = False
) -> Callable[..., None]:
    """Writes the blocks of the elements `step` apart from `position`, in four quarters.

    Those lie `stride` bytes apart. The blocks' numbers must have the same `high` half.
    """

    @emitted()
    def write_tile(
        builder: ir.IRBuilder,
        to: ir.Value,
        stride: ir.Value,
        high: ir.Value,
        position: ir.Value,
        step: ir.Value,
        arguments: ir.Value,
        streaming: ir.Value,
        ahead: ir.Value,
        *held: ir.Value,
    ) -> None:
        target = tile.TileTarget(builder, isa)
        high_word, start, apart = (target.scalar(x).resize(U32) for x in (high, position, step))
        low_word = (target.scalar(position) >> 2).resize(U32)
        phase = start & 3 if is_skewed else start.like(0)
        given = tile.arguments_of(target, spec.formula, arguments)
        data = tile.compute(
            target,
            spec,
            given,
            U32,
            choose=lambda places: ir.VectorType(U32, target.lanes)(places),
            number=lambda places: (high_word, (places * apart + phase >> 2) + low_word),
            arrange=arrange,
        )
        quarters = target.split(data, data.type.count // 4)
        if is_skewed:
            order = tuple(range(target.lanes))
            places = Lanes(target, U32, ir.VectorType(U32, target.lanes)(order), order)
            quarters = _straightened(target, quarters, places * apart + phase, held)
        starts = [builder.add(to, builder.mul(stride, U64(j))) for j in range(4)]
        pieces = [
            (tile.summed(target, spec.formula, given[-1], x, at), at)
            for x, at in zip(quarters, starts, strict=True)
        ]
        tile.store_either_way(target, pieces, streaming, ahead)

    return write_tile


@cache
def run_kernel(spec: KernelSpec) -> Native:
    return native(run_function(spec), f"run_{spec.name()}")


def run_function(spec: KernelSpec) -> Callable[..., None]:
    """kernel(to, position, count, arguments, streaming, ahead) writes consecutive elements."""
    isa, itemsize = tile.fitted(instruction_set(), spec.formula), spec.formula.stored.itemsize
    lanes = isa.lanes * isa.registers
    elements, quarter = 4 * lanes, lanes * itemsize
    spare_tile, adds = stack_space(elements * itemsize), spec.formula.adds
    write_tile = _tile_writer(isa, spec, tile.in_blocks)

    def kernel(
        to: int, position: int, count: int, arguments: int, streaming: int, ahead: int
    ) -> None:
        spare, end = spare_tile(), position + count
        in_phase = (to - position % 4 * itemsize) % (4 * itemsize) == 0
        align = in_phase and (streaming != 0 or count >= _LONG_RUN)
        while position < end:
            # The counter's second word is the same in all lanes, so stop where it changes.
            high, skip = position >> 34, position % 4
            size = min(end, (high + 1) << 34) - position
            head = -to % CACHE_LINE // itemsize if align else 0
            tiles = size // elements if skip == 0 and head == 0 else 0
            destination, bypass = (to, streaming * align) if tiles else (spare, 0)
            size = tiles * elements if tiles else min(size, elements - skip, head or elements)
            if adds and not tiles:
                copy(spare + skip * itemsize, to, size * itemsize)
            for i in range(max(tiles, 1)):
                where, start = destination + i * elements * itemsize, position + i * elements
                write_tile(where, quarter, high, start, 4, arguments, bypass, ahead)
            if not tiles:
                copy(to, spare + skip * itemsize, size * itemsize)
            to += size * itemsize
            position += size

    return kernel


@cache
def crosswise_kernel(spec: KernelSpec, is_skewed: bool = False) -> Native:
    """kernel(to, position, count, arguments, streaming, ahead, step, stride, ...) writes four rows.

    Column i is the block at position + i * step, both multiples of 4. Its element j goes in row j,
    at to + j * stride + i * itemsize. Only the rows from `top` to `bottom` are written.

    If skewed, they are any numbers, and the column is the four elements that end there. It reads
    `before`, which was `after` in the call for the four before them.
    """
    isa, itemsize = tile.fitted(instruction_set(), spec.formula), spec.formula.stored.itemsize
    lanes = isa.lanes * isa.registers
    quarter = lanes * itemsize
    spare_tile, adds = stack_space(4 * quarter), spec.formula.adds
    write_tile = _tile_writer(isa, spec, tile.in_quarters, is_skewed)
    held_size = spec.formula.addend.stored.itemsize

    def kernel(
        to: int,
        position: int,
        count: int,
        arguments: int,
        streaming: int,
        ahead: int,
        step: int,
        stride: int,
        top: int,
        bottom: int,
        before: int,
        after: int,
    ) -> None:
        spare, done = spare_tile(), 0
        align = streaming != 0 and to % itemsize == 0 and stride % CACHE_LINE == 0
        while count:
            # As in a run, stop where the counter's second word changes.
            high = position >> 34
            before_carry = (((high + 1) << 34) - position + step - 1) // step
            size = min(count, before_carry)
            head = -to % CACHE_LINE // itemsize if align else 0
            tiles = size // lanes if head == 0 and bottom - top == 4 else 0
            destination, pitch = (to, stride) if tiles else (spare, quarter)
            bypass = streaming if align and tiles else 0
            size = tiles * lanes if tiles else min(size, lanes, head or lanes)
            if adds and not tiles:
                for j in range(top, bottom):
                    copy(spare + j * quarter, to + j * stride, size * itemsize)
            for i in range(max(tiles, 1)):
                where, start = destination + i * quarter, position + i * lanes * step
                held = (
                    before + (done + i * lanes) * held_size,
                    after + (done + i * lanes) * held_size,
                )
                write_tile(where, pitch, high, start, step, arguments, bypass, ahead, *held)
            if not tiles:
                for j in range(top, bottom):
                    copy(to + j * stride, spare + j * quarter, size * itemsize)
            to += size * itemsize
            position += size * step
            count -= size
            done += size

    return native(kernel, f"{'skewed' if is_skewed else 'crosswise'}_{spec.name()}")


@cache
def block_kernel(spec: KernelSpec) -> Native:
    """kernel(to, blocks, count, arguments, reads) writes the blocks whose numbers are listed.

    `reads` lists the address of each array input's elements. It reads and writes whole tiles,
    so every buffer needs room for `MAX_LANES` more blocks.
    """
    isa = tile.fitted(instruction_set(), spec.formula)
    lanes, formats = isa.lanes * isa.registers, [spec.formula.stored, *spec.formula.arrays]

    @emitted()
    def write_tile(
        builder: ir.IRBuilder, blocks: ir.Value, arguments: ir.Value, *where: ir.Value
    ) -> None:
        target = tile.TileTarget(builder, isa)
        start, reads, done = map(target.scalar, where)
        starts = [start, *(target.load(reads + 8 * k, U64) for k in range(len(formats) - 1))]
        to, *arrays = (
            (at + 4 * x.itemsize * done).value for at, x in zip(starts, formats, strict=True)
        )

        def choose(places: Sequence[int]) -> ir.Value:
            listed = builder.load(pointer(builder, blocks, ir.VectorType(U64, lanes)), align=8)
            return target.shuffle(listed, listed, places)

        given = tile.arguments_of(target, spec.formula, arguments)
        old = arrays.pop() if spec.formula.adds else to
        data = tile.compute(target, spec, given, U64, choose, Lanes.halves, arrays=arrays)
        data = tile.summed(target, spec.formula, given[-1], data, old)
        tile.prefetch(builder, to, 4 * data.type.count, tile.AHEAD)
        tile.store(target, data, to, streaming=False)

    def kernel(to: int, blocks: int, count: int, arguments: int, reads: int) -> None:
        align_stack()
        for i in range(0, count, lanes):
            write_tile(blocks + 8 * i, arguments, to, reads, i)

    return native(kernel, f"blocks_{spec.name()}")

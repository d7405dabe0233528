"""The serial kernels: one for each formula and number of rounds."""

from collections.abc import Sequence
from functools import cache

from llvmlite import ir

from fillox.engine.cpu import tile
from fillox.engine.cpu.isa import instruction_set
from fillox.engine.cpu.jit import Native, emitted, native
from fillox.engine.cpu.memory import CACHE_LINE, copy, pointer, stack_space
from fillox.engine.lanes import U32, U64, Lanes
from fillox.engine.program import Formula

MAX_LANES = 64
"""No instruction set's tile has more blocks. Scratch space is padded by this much."""

_LONG_RUN = 4096
"""From this many elements, aligning the stores is worth one more tile."""


@cache
def run_kernel(formula: Formula, rounds: int) -> Native:
    """kernel(to, position, count, arguments, streaming) writes consecutive elements."""
    isa, itemsize = tile.fitted(instruction_set(), formula), formula.itemsize
    lanes = isa.lanes * isa.registers
    elements = 4 * lanes
    spare_tile = stack_space(elements * itemsize)

    @emitted()
    def write_tile(
        builder: ir.IRBuilder,
        to: ir.Value,
        high: ir.Value,
        low: ir.Value,
        arguments: ir.Value,
        streaming: ir.Value,
    ) -> None:
        target = tile.TileTarget(builder, isa)
        high_word, low_word = (target.scalar(x).resize(U32) for x in (high, low))
        data = tile.compute(
            target,
            formula,
            rounds,
            arguments,
            U32,
            choose=lambda places: ir.VectorType(U32, lanes)(places),
            block=lambda places: (high_word, places + low_word),
        )
        with builder.if_else(builder.icmp_unsigned("!=", streaming, U64(0))) as (yes, no):
            with yes:
                tile.store(target, data, to, streaming=isa.streams)
                # Keeps LLVM from merging the two branches, which would drop the hint.
                builder.fence("seq_cst", "singlethread")
            with no:
                tile.store(target, data, to, streaming=False)

    def kernel(to: int, position: int, count: int, arguments: int, streaming: int) -> None:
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
            for i in range(max(tiles, 1)):
                where = destination + i * elements * itemsize
                write_tile(where, high, (position >> 2) + i * lanes, arguments, bypass)
            if tiles:
                size = tiles * elements
            else:
                size = min(size, min(elements - skip, head if head else elements))
                copy(to, spare + skip * itemsize, size * itemsize)
            to += size * itemsize
            position += size

    return native(kernel, f"run_{formula.name}_{rounds}")


@cache
def block_kernel(formula: Formula, rounds: int) -> Native:
    """kernel(to, blocks, count, arguments) writes the blocks whose numbers are listed.

    It reads and writes whole tiles, so both buffers need room for `MAX_LANES` more.
    """
    isa = tile.fitted(instruction_set(), formula)
    lanes, block_size = isa.lanes * isa.registers, 4 * formula.itemsize

    @emitted()
    def write_tile(
        builder: ir.IRBuilder, to: ir.Value, blocks: ir.Value, arguments: ir.Value
    ) -> None:
        target = tile.TileTarget(builder, isa)

        def choose(places: Sequence[int]) -> ir.Value:
            listed = builder.load(pointer(builder, blocks, ir.VectorType(U64, lanes)), align=8)
            return target.shuffle(listed, listed, places)

        data = tile.compute(target, formula, rounds, arguments, U64, choose, Lanes.halves)
        tile.store(target, data, to, streaming=False)

    def kernel(to: int, blocks: int, count: int, arguments: int) -> None:
        for i in range(0, count, lanes):
            write_tile(to + i * block_size, blocks + 8 * i, arguments)

    return native(kernel, f"blocks_{formula.name}_{rounds}")

"""The code for one tile: a block of four elements in each lane, computed and stored."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from llvmlite import ir

from fillox.engine.core.formats import FLOAT64, Format
from fillox.engine.cpu.aes import AesTarget
from fillox.engine.cpu.gathering import GatheringTarget
from fillox.engine.cpu.isa import InstructionSet
from fillox.engine.cpu.memory import CACHE_LINE, PREFETCH_BYTES, emit_prefetch, pointer
from fillox.engine.cpu.vectors import VectorTarget
from fillox.engine.ir.lanes import U32, U64, Lanes, width
from fillox.engine.ir.packing import encode, word_kind
from fillox.engine.ir.spec import SPANS, Block, Formula, KernelSpec, Pair


class TileTarget(GatheringTarget, AesTarget):
    """Keeps slow float operations in the order written, a step on every register at a time.

    LLVM would finish one register first, a chain too long for the processor to see past.
    """

    def float_operation(self, name: str, *values: ir.Value) -> ir.Value:
        result = super().float_operation(name, *values)
        is_slow = name in ("fma", "div", "sqrt") and isinstance(result.type, ir.VectorType)
        return self.pinned(result) if is_slow else result


def fitted(isa: InstructionSet, formula: Formula) -> InstructionSet:
    """The instruction set, with as many registers in flight as suit this formula."""
    # The larger the tile, the fewer idle lanes there are among those that try again.
    if formula.makes_attempts:
        return isa
    if formula.stored is FLOAT64:
        return replace(isa, registers=isa.float64_registers)
    # Arrays' elements take registers too.
    return replace(isa, registers=max(1, isa.registers // 2)) if formula.addend.arrays else isa


def arguments_of(target: VectorTarget, formula: Formula, given: ir.Value) -> list[Lanes]:
    """A kernel is given their address, or the arguments themselves if its caller may inline it."""
    builder, places = target.builder, range(formula.arguments)
    if given.type != U64:
        return [target.scalar(builder.extract_value(given, i)) for i in places]
    loads = [builder.load(pointer(builder, given, U64, 8 * i), align=1) for i in places]
    for load in loads:
        # Lets LLVM hoist the key schedule out of the loop, past the stores.
        load.set_metadata("invariant.load", builder.module.add_metadata([]))
    return [target.scalar(load) for load in loads]


def prefetch(
    builder: ir.IRBuilder, address: ir.Value, size: int, ahead: ir.Value, writes: bool = True
) -> None:
    for line in range(0, size, CACHE_LINE):
        emit_prefetch(builder, builder.add(builder.add(address, ahead), U64(line)), writes)


AHEAD = U64(PREFETCH_BYTES)
Arranged = tuple[ir.Value, tuple[int, ...]]
"""A tile's bytes as a vector of uint32, and the order in which its lanes lie there."""
Arrange = Callable[[VectorTarget, Format, list[Lanes]], Arranged]
"""Takes encoded values."""


def in_blocks(target: VectorTarget, stored: Format, bits: list[Lanes]) -> Arranged:
    """Block after block, as in the stream."""
    return target.in_blocks(stored, bits)


def in_quarters(target: VectorTarget, stored: Format, bits: list[Lanes]) -> Arranged:
    """The first element of every block, then the second, and so on. That needs no shuffle."""
    item, order = ir.IntType(stored.bits), bits[0].order or tuple(range(target.lanes))
    data = target.concatenate([target.ordered(x.resize(item), order) for x in bits])
    return target.builder.bitcast(data, ir.VectorType(U32, target.lanes * stored.itemsize)), order


def compute(
    target: TileTarget,
    spec: KernelSpec,
    arguments: Sequence[Lanes],
    kind: ir.Type,
    choose: Callable[[Sequence[int]], ir.Value],
    number: Callable[[Lanes], Pair],
    arrange: Arrange = in_blocks,
    arrays: Sequence[ir.Value] = (),
) -> ir.Value:
    """A tile's bytes, or if the formula adds, those of the addend.

    `arrays` are the addresses of a tile of each array input.

    The cheapest shuffles leave the lanes permuted, so each lane is given the block that belongs
    where it ends up. `choose` turns those places into a vector of `kind`, and `number` turns that
    into the blocks' numbers.
    """
    builder, formula, in_order = target.builder, spec.formula.addend, tuple(range(target.lanes))
    before, body = builder.block, builder.append_basic_block("tile")
    builder.branch(body)
    builder.position_at_end(body)

    def unknown_yet(kind: ir.Type) -> Lanes:
        return Lanes(target, kind, builder.phi(ir.VectorType(kind, target.lanes)), in_order)

    chosen = unknown_yet(kind)
    read = [[unknown_yet(ir.IntType(x.bits)) for _ in range(4)] for x in formula.arrays]
    low, high, *scalars = arguments
    words, numbered, _ = spec.generator.block(number(chosen), (high, low))
    aligned = Block(lambda *which: list(map(target.in_one_order, words(*which))), numbered)
    if arrange is in_blocks and formula.stored.bits <= 32 and not formula.arrays:
        target.span = SPANS.get(formula.transform, 4)
    values = formula.values(aligned, scalars, read)
    bits = target.collected(encode(formula.stored, values, True, target.to_float16))
    if arrays and formula.stored.bits < 32:
        # A block's unwanted elements read stale bytes, and can overflow into their neighbours.
        bits = [x & (1 << formula.stored.bits) - 1 for x in bits]
    data, order = (in_quarters if formula.is_pointwise else arrange)(target, formula.stored, bits)

    places = [order.index(lane) for lane in in_order]
    with builder.goto_block(before):
        chosen.value.add_incoming(choose(places), before)
        for address, elements in zip(arrays, read, strict=True):
            vector = ir.VectorType(elements[0].kind, 4 * target.lanes)
            tile = builder.load(pointer(builder, address, vector), align=1)
            prefetch(builder, address, vector.count * width(vector.element) // 8, AHEAD, False)
            apart, along = (target.lanes, 1) if formula.is_pointwise else (1, 4)
            for j, x in enumerate(elements):
                picked = target.shuffle(tile, tile, [along * i + apart * j for i in places])
                x.value.add_incoming(picked, before)
    return data


def summed(
    target: VectorTarget, formula: Formula, scale: Lanes, data: ir.Value, address: ir.Value
) -> ir.Value:
    """The bytes to store, given the addend's and where the output's elements now lie.

    Both are in the order of memory by now, so nothing is shuffled.
    """
    if not formula.adds:
        return data
    builder, stored, working = target.builder, formula.stored, word_kind(formula.stored)
    count, item = data.type.count * 32 // width(working), ir.IntType(stored.bits)
    order = tuple(range(count))
    new = Lanes(target, working, builder.bitcast(data, ir.VectorType(working, count)), order)
    old = builder.load(pointer(builder, address, ir.VectorType(item, count)), align=1)
    total = formula.summed(new, scale, Lanes(target, item, old, order))
    bits = encode(stored, [total], False, target.to_float16)[0].resize(item)
    return builder.bitcast(bits.value, ir.VectorType(U32, count * stored.bits // 32))


def store(target: VectorTarget, data: ir.Value, address: ir.Value, streaming: bool) -> None:
    """Store a register at a time. Streaming bypasses the cache, and needs an aligned address."""
    builder, size = target.builder, 4 * min(target.isa.lanes, data.type.count)
    for i, register in enumerate(target.split(data, size // 4)):
        where = pointer(builder, address, register.type, i * size)
        written = builder.store(register, where, align=size if streaming else 1)
        if streaming:
            written.set_metadata("nontemporal", builder.module.add_metadata([U32(1)]))


def store_either_way(
    target: VectorTarget,
    pieces: Sequence[tuple[ir.Value, ir.Value]],
    streaming: ir.Value,
    ahead: ir.Value,
) -> None:
    """Store each (data, address). If not streaming, prefetch the lines `ahead` bytes further on."""
    builder = target.builder
    with builder.if_else(builder.icmp_unsigned("!=", streaming, U64(0))) as (yes, no):
        with yes:
            for data, address in pieces:
                store(target, data, address, streaming=target.isa.streams)
            # Keeps LLVM from merging the two branches, which would drop the hint.
            builder.fence("seq_cst", "singlethread")
        with no:
            for data, address in pieces:
                prefetch(builder, address, 4 * data.type.count, ahead)
                store(target, data, address, streaming=False)

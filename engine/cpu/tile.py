"""The code for one tile: a block of four elements in each lane, computed and stored."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from llvmlite import ir

from fillox.engine.cpu.isa import InstructionSet
from fillox.engine.cpu.memory import CACHE_LINE, emit_prefetch, pointer
from fillox.engine.cpu.vectors import VectorTarget
from fillox.engine.lanes import U32, U64, Lanes, width
from fillox.engine.maths.packing import pack, stored_bits
from fillox.engine.maths.philox import planes_at
from fillox.engine.program import Formula

SEED_SLOTS = 2
"""A kernel's arguments are uint64: the seed's low and high halves, then the parameters."""


class TileTarget(VectorTarget):
    """Keeps slow float operations in the order written, a step on every register at a time.

    LLVM would finish one register first, a chain too long for the processor to see past.
    """

    def float_operation(self, name: str, *values: ir.Value) -> ir.Value:
        result, letter = super().float_operation(name, *values), self.isa.vector_constraint
        if not (
            letter and name in ("fma", "div", "sqrt") and isinstance(result.type, ir.VectorType)
        ):
            return result
        parts = self.split(result, self.isa.lanes * 32 // width(result.type.element))
        signature = ir.FunctionType(parts[0].type, [parts[0].type])
        return self.concatenate(
            [self.builder.asm(signature, "", f"={letter},0", [part], True) for part in parts]
        )


def _paired_planes(formula: Formula) -> int:
    return 2 if formula.floats == "float64" else 0


def fitted(isa: InstructionSet, formula: Formula) -> InstructionSet:
    """The instruction set, with as many registers in flight as suit this formula."""
    return replace(isa, registers=isa.float64_registers) if _paired_planes(formula) else isa


def _load_arguments(target: VectorTarget, address: ir.Value, count: int) -> list[Lanes]:
    builder = target.builder
    loads = [builder.load(pointer(builder, address, U64, 8 * i), align=1) for i in range(count)]
    for load in loads:
        # Lets LLVM hoist the key schedule out of the loop, past the stores.
        load.set_metadata("invariant.load", builder.module.add_metadata([]))
    return [target.scalar(load) for load in loads]


Arranged = tuple[ir.Value, tuple[int, ...]]
"""A tile's bytes as a vector of uint32, and the order in which its lanes lie there."""
Arrange = Callable[[VectorTarget, Formula, list[Lanes]], Arranged]


def in_blocks(target: VectorTarget, formula: Formula, values: list[Lanes]) -> Arranged:
    """Block after block, as in the stream."""
    return target.interleave(pack(formula, values, target.to_float16))


def in_quarters(target: VectorTarget, formula: Formula, values: list[Lanes]) -> Arranged:
    """The first element of every block, then the second, and so on. That needs no shuffle."""
    item, order = ir.IntType(8 * formula.itemsize), values[0].order or tuple(range(target.lanes))
    stored = stored_bits(formula, values, target.to_float16)
    data = target.concatenate([target.ordered(x.resize(item), order) for x in stored])
    return target.builder.bitcast(data, ir.VectorType(U32, target.lanes * formula.itemsize)), order


def compute(
    target: VectorTarget,
    formula: Formula,
    rounds: int,
    arguments: ir.Value,
    kind: ir.Type,
    choose: Callable[[Sequence[int]], ir.Value],
    block: Callable[[Lanes], tuple[Lanes, Lanes]],
    arrange: Arrange = in_blocks,
) -> ir.Value:
    """A tile's bytes.

    The cheapest shuffles leave the lanes permuted, so each lane is given the block that belongs
    where it ends up. `choose` turns those places into a vector of `kind`, and `block` turns that
    into the (high, low) words of the blocks' numbers.
    """
    builder = target.builder
    before, body = builder.block, builder.append_basic_block("tile")
    builder.branch(body)
    builder.position_at_end(body)
    chosen = builder.phi(ir.VectorType(kind, target.lanes))

    low, high, *slots = _load_arguments(target, arguments, SEED_SLOTS + formula.parameters)
    lanes = Lanes(target, kind, chosen, tuple(range(target.lanes)))
    planes = planes_at(block(lanes), (high, low), rounds, _paired_planes(formula))
    values = formula.values(lambda plane: target.in_one_order(planes(plane)), slots)
    data, order = arrange(target, formula, values)

    with builder.goto_block(before):
        chosen.add_incoming(choose([order.index(lane) for lane in lanes.order]), before)
    return data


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
                for line in range(0, 4 * data.type.count, CACHE_LINE):
                    emit_prefetch(builder, builder.add(builder.add(address, ahead), U64(line)))
                store(target, data, address, streaming=False)

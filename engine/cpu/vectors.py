"""Lanes as LLVM vectors of several registers, one Philox block in each lane."""

from collections.abc import Callable, Sequence

from llvmlite import ir

from fillox.engine.cpu.isa import InstructionSet
from fillox.engine.lanes import U16, U32, U64, Kind, Lanes, Target, shaped_like, width
from fillox.engine.maths import packing


class VectorTarget(Target):
    """Moves lanes only when two operands disagree about their order.

    x86 shuffles are cheap within 128 bits, so products and joins leave their lanes wherever such
    a shuffle puts them, and note it in `Lanes.order`.
    """

    def __init__(self, builder: ir.IRBuilder, isa: InstructionSet) -> None:
        super().__init__(builder)
        self.isa = isa
        self.lanes = isa.lanes * isa.registers

    def shuffle(self, x: ir.Value, y: ir.Value, picks: Sequence[int]) -> ir.Value:
        """The elements of x followed by y that `picks` lists."""
        return self.builder.shuffle_vector(x, y, ir.VectorType(U32, len(picks))(list(picks)))

    def concatenate(self, parts: Sequence[ir.Value]) -> ir.Value:
        """Equal vectors, end to end."""
        count = len(parts) * parts[0].type.count
        while len(parts) > 1:
            picks = range(2 * parts[0].type.count)
            pairs = zip(parts[::2], [*parts[1::2], parts[-1]], strict=False)
            parts = [self.shuffle(x, y, picks) for x, y in pairs]
        return self.shuffle(parts[0], parts[0], range(count))

    def split(self, x: ir.Value, count: int) -> list[ir.Value]:
        """Consecutive vectors of `count` elements."""
        return [self.shuffle(x, x, range(i, i + count)) for i in range(0, x.type.count, count)]

    def ordered(self, x: Lanes, order: tuple[int, ...]) -> ir.Value:
        """x as a vector whose elements hold the lanes in `order`."""
        if x.order == order:
            return x.value
        if x.order:
            return self.shuffle(x.value, x.value, [x.order.index(lane) for lane in order])
        vector = self.builder.insert_element(ir.VectorType(x.kind, 1)(None), x.value, U32(0))
        return self.builder.shuffle_vector(vector, vector, ir.VectorType(U32, len(order))(None))

    def in_one_order(self, values: Sequence[Lanes]) -> list[Lanes]:
        order = values[0].order
        return [Lanes(self, x.kind, self.ordered(x, order), order) for x in values]

    def apply(self, kind: Kind, emit: Callable[..., ir.Value], *operands: Lanes) -> Lanes:
        order = next((x.order for x in operands if x.order), ())
        return Lanes(self, kind, emit(*(self.ordered(x, order) for x in operands)), order)

    def any(self, condition: Lanes) -> ir.Value:
        mask = self.builder.bitcast(condition.value, ir.IntType(self.lanes))
        return self.builder.icmp_unsigned("!=", mask, mask.type(0))

    def wide_product(self, x: Lanes, y: Lanes) -> tuple[Lanes, Lanes]:
        if not (x.order and self.isa.even_odd_multiply):
            return super().wide_product(x, y)
        # The high halves come out with the middle two of every four lanes swapped, and the low
        # halves do not. In Philox each meets the other a round later, when their orders agree.
        swapped = tuple(x.order[i + j] for i in range(0, self.lanes, 4) for j in (0, 2, 1, 3))
        highs = [self._high_product(part, y) for part in self.split(x.value, self.isa.lanes)]
        return Lanes(self, U32, self.concatenate(highs), swapped), x * y

    def _high_product(self, register: ir.Value, factor: Lanes) -> ir.Value:
        count, builder = self.isa.lanes, self.builder
        paired = builder.bitcast(register, ir.VectorType(U64, count // 2))
        pairs, wide = Lanes(self, U64, paired, tuple(range(count // 2))), factor.resize(U64)
        even, odd = (
            builder.bitcast((half * wide).value, register.type)
            for half in (pairs & 0xFFFFFFFF, pairs >> 32)
        )
        if self.isa.pinned_shuffle:
            signature = ir.FunctionType(register.type, [register.type] * 2)
            return builder.asm(signature, self.isa.pinned_shuffle, "=v,v,v", [even, odd], False)
        picks = [i + j for i in range(0, count, 4) for j in (1, 3, count + 1, count + 3)]
        return self.shuffle(even, odd, picks)

    def join(self, high: Lanes, low: Lanes) -> Lanes:
        if not low.order:
            return super().join(high, low)
        halves, order = self._unpack(low.value, self.ordered(high, low.order), low.order)
        return Lanes(self, U64, self.builder.bitcast(halves, ir.VectorType(U64, self.lanes)), order)

    def interleave(self, columns: Sequence[Lanes]) -> tuple[ir.Value, tuple[int, ...]]:
        """One vector of uint32 with each lane's columns side by side, and the lanes' order."""
        order = columns[0].order or tuple(range(self.lanes))
        words = ir.VectorType(U32, self.lanes * width(columns[0].kind) // 32)
        vectors = [self.builder.bitcast(self.ordered(x, order), words) for x in columns]
        while len(vectors) > 1:
            pairs = zip(vectors[::2], vectors[1::2], strict=True)
            unpacked = [self._unpack(x, y, order) for x, y in pairs]
            vectors, order = [vector for vector, _ in unpacked], unpacked[0][1]
        return vectors[0], order

    def _unpack(
        self, x: ir.Value, y: ir.Value, order: tuple[int, ...]
    ) -> tuple[ir.Value, tuple[int, ...]]:
        """Each lane's uint32 in x, then those in y, with lanes where x86's unpacks leave them."""
        size = x.type.count // self.lanes
        in_register, in_64_bits = self.isa.lanes // size, 2 // size
        lanes = list(range(self.lanes))
        if in_64_bits and self.isa.even_odd_multiply:
            lanes.sort(key=lambda i: (i // in_register, i // in_64_bits % 2))
        sides = (0, x.type.count)
        picks = [side + i * size + j for i in lanes for side in sides for j in range(size)]
        return self.shuffle(x, y, picks), tuple(order[i] for i in lanes)

    def to_float16(self, x: Lanes) -> Lanes:
        """Rounds to nearest even. LLVM's own conversion crashes on x86 without F16C."""
        if not self.isa.converts_to_half:
            return packing.to_float16(x)

        def emit(value: ir.Value) -> ir.Value:
            half = self.builder.fptrunc(value, shaped_like(value, ir.HalfType()))
            return self.builder.bitcast(half, shaped_like(value, U16))

        return self.apply(U16, emit, x).resize(U32)

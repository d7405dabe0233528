"""Lanes as LLVM vectors of several registers, one block in each lane."""

from collections.abc import Callable, Sequence
from functools import reduce

from llvmlite import ir

from fillox.engine.core.formats import FLOAT16, Format
from fillox.engine.cpu.isa import InstructionSet
from fillox.engine.ir import packing
from fillox.engine.ir.lanes import U16, U32, U64, Kind, Lanes, Target, shaped_like, width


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
        """Equal vectors, a power of two of them, end to end."""
        while len(parts) > 1:
            picks = range(2 * parts[0].type.count)
            parts = [
                self.shuffle(x, y, picks) for x, y in zip(parts[::2], parts[1::2], strict=True)
            ]
        return parts[0]

    def split(self, x: ir.Value, count: int) -> list[ir.Value]:
        """Consecutive vectors of `count` elements."""
        return [self.shuffle(x, x, range(i, i + count)) for i in range(0, x.type.count, count)]

    def pinned(self, x: ir.Value) -> ir.Value:
        """x, computed before any vector that is pinned later, where the instruction set asks."""
        if not (letter := self.isa.vector_constraint):
            return x
        parts = self.split(x, min(x.type.count, self.isa.lanes * 32 // width(x.type.element)))
        signature = ir.FunctionType(parts[0].type, [parts[0].type])
        return self.concatenate(
            [self.builder.asm(signature, "", f"={letter},0", [part], True) for part in parts]
        )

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

    def load(self, address: Lanes, kind: Kind) -> Lanes:
        if not address.order:
            return super().load(address, kind)
        # Gather instructions are no quicker, on AMD or under Intel's microcode for Downfall.
        builder, loaded = self.builder, shaped_like(address.value, kind)(None)
        for lane in map(U32, range(len(address.order))):
            one = super().load(self.scalar(builder.extract_element(address.value, lane)), kind)
            loaded = builder.insert_element(loaded, one.value, lane)
        return Lanes(self, kind, loaded, address.order)

    def any(self, mask: Lanes) -> ir.Value:
        if not mask.order:
            return mask.value
        folded = reduce(self.builder.or_, self.split(mask.value, self.isa.lanes))
        bits = self.builder.bitcast(folded, ir.IntType(self.isa.lanes))
        return self.builder.icmp_unsigned("!=", bits, bits.type(0))

    def varying(self, x: Lanes) -> Lanes:
        order = x.order or tuple(range(self.lanes))
        return Lanes(self, x.kind, self.ordered(x, order), order)

    def shift_out(self, x: Lanes, amount: Lanes) -> Lanes:
        text, register = self.isa.shift_out, ir.VectorType(U32, self.isa.lanes)
        signature = ir.FunctionType(register, [register] * 2)

        def emit(*values: ir.Value) -> ir.Value:
            pairs = zip(*(self.split(value, self.isa.lanes) for value in values), strict=True)
            shifted = [self.builder.asm(signature, text, "=v,v,v", pair, False) for pair in pairs]
            return self.concatenate(shifted)

        return self.apply(U32, emit, x, amount) if text else super().shift_out(x, amount)

    def wide_product(self, x: Lanes, y: Lanes) -> tuple[Lanes, Lanes]:
        if not x.order:
            return super().wide_product(x, y)
        if self.isa.wide_multiply and not y.order:
            return self._assembled_product(x, y)
        # Shuffles, because for a shift and two truncations LLVM multiplies twice on NEON.
        product = (x.resize(U64) * y.resize(U64)).value
        words = self.builder.bitcast(product, ir.VectorType(U32, 2 * self.lanes))
        high, low = (self.shuffle(words, words, range(i, 2 * self.lanes, 2)) for i in (1, 0))
        return Lanes(self, U32, high, x.order), Lanes(self, U32, low, x.order)

    def _assembled_product(self, x: Lanes, y: Lanes) -> tuple[Lanes, Lanes]:
        factor = self.ordered(y, tuple(range(self.isa.lanes)))
        signature = ir.FunctionType(ir.LiteralStructType([factor.type] * 2), [factor.type] * 2)
        # Claiming a side effect keeps the registers in step. LLVM would finish one at a time.
        products = [
            self.builder.asm(signature, self.isa.wide_multiply, "=&v,=&v,v,v", [part, factor], True)
            for part in self.split(x.value, self.isa.lanes)
        ]
        high, low = map(self.concatenate, zip(*map(self._halves, products), strict=True))
        # In Philox a high half meets the low half of the round before, whose order is the same.
        swapped = tuple(x.order[i + j] for i in range(0, self.lanes, 4) for j in (0, 2, 1, 3))
        return Lanes(self, U32, high, swapped), Lanes(self, U32, low, x.order)

    def _halves(self, product: ir.Value) -> tuple[ir.Value, ir.Value]:
        """One register's product, as `InstructionSet.sorts_halves` describes it."""
        first, second = (self.builder.extract_value(product, i) for i in (0, 1))
        if self.isa.sorts_halves:
            return first, second
        odd = self.isa.lanes
        high = [i + j for i in range(0, odd, 4) for j in (1, 3, odd + 1, odd + 3)]
        low = [i + j for i in range(0, odd, 2) for j in (0, odd)]
        return self.shuffle(first, second, high), self.shuffle(first, second, low)

    def join(self, high: Lanes, low: Lanes) -> Lanes:
        if not (low.order or high.order):
            return super().join(high, low)
        low = self.varying(low)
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

    def in_blocks(self, stored: Format, bits: list[Lanes]) -> tuple[ir.Value, tuple[int, ...]]:
        """`interleave` for a block's encoded values."""
        if stored is FLOAT16 and self.isa.converts_to_half and self.isa.registers > 1:
            return self.interleave([self._paired(*bits[:2]), self._paired(*bits[2:])])
        return self.interleave(packing.pack(stored, bits))

    def _paired(self, low: Lanes, high: Lanes) -> Lanes:
        """low | high << 16, by unpacking: the conversion leaves float16 side by side."""
        low, count = self.varying(low), 2 * self.isa.lanes
        lanes = sorted(range(count), key=lambda i: i // 4 % 2)
        picks = [side + i for i in lanes for side in (0, count)]
        halves = (self.ordered(x.resize(U16), low.order) for x in (low, high))
        words = self.builder.bitcast(self._zipped(*halves, picks=picks), low.value.type)
        starts = range(0, self.lanes, count)
        return Lanes(self, U32, words, tuple(low.order[at + i] for at in starts for i in lanes))

    def _zipped(self, *pair: ir.Value, picks: list[int]) -> ir.Value:
        """Two registers, as `picks` lists them, from each register of the one and of the other."""
        count = len(picks) // 2
        registers = zip(*(self.split(x, count) for x in pair), strict=True)
        halves = picks[:count], picks[count:]
        return self.concatenate([self.shuffle(x, y, half) for x, y in registers for half in halves])

    def _unpack(
        self, x: ir.Value, y: ir.Value, order: tuple[int, ...]
    ) -> tuple[ir.Value, tuple[int, ...]]:
        """Each lane's uint32 in x, then those in y, with lanes where x86's unpacks leave them."""
        size, count = x.type.count // self.lanes, self.isa.lanes
        in_register, in_64_bits = count // size, 2 // size
        lanes = list(range(in_register))
        if in_64_bits:
            lanes.sort(key=lambda i: i // in_64_bits % 2)
        picks = [side + i * size + j for i in lanes for side in (0, count) for j in range(size)]
        starts = range(0, self.lanes, in_register)
        return self._zipped(x, y, picks=picks), tuple(order[at + i] for at in starts for i in lanes)

    def to_float16(self, x: Lanes, finite: bool = True) -> Lanes:
        """Rounds to nearest even. LLVM's own conversion crashes on x86 without F16C."""
        if not self.isa.converts_to_half:
            return packing.to_float16(x, finite)

        def emit(value: ir.Value) -> ir.Value:
            half = self.builder.fptrunc(value, shaped_like(value, ir.HalfType()))
            return self.builder.bitcast(half, shaped_like(value, U16))

        return self.apply(U16, emit, x).resize(U32)

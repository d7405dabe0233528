"""Lanes as the scalars of one CUDA thread."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from llvmlite import ir

from fillox.engine.core.formats import FLOAT32
from fillox.engine.ir import packing
from fillox.engine.ir.control import rarely
from fillox.engine.ir.lanes import F32, F64, U32, U64, Kind, Lanes, Target, any_of, clamp, width
from fillox.engine.ir.spec import Block, Formula

Capability = tuple[int, int]

_REGISTERS = {U32: "r", U64: "l", F32: "f", F64: "d"}
_PAIRS = {"float16": "f16x2", "bfloat16": "bf16x2"}
"""From compute capability 8.0, one instruction rounds or compares two of these."""


class PtxTarget(Target):
    """Spells arithmetic as PTX instructions, which NVVM cannot rewrite."""

    address_space = 1
    """Global memory."""

    def __init__(self, builder: ir.IRBuilder, capability: Capability = (0, 0)) -> None:
        super().__init__(builder)
        self.capability = capability

    def instruction(self, name: str, returns: Kind, *values: ir.Value) -> ir.Value:
        """One PTX instruction without side effects."""
        kinds = [value.type for value in values]
        operands = ", ".join(f"${i}" for i in range(len(values) + 1))
        constraints = "=" + ",".join(_REGISTERS[kind] for kind in (returns, *kinds))
        signature = ir.FunctionType(returns, kinds)
        code = ir.InlineAsm(signature, f"{name} {operands};", constraints, side_effect=False)
        return self.builder.call(code, values, attrs=("nounwind", "readnone"))

    def apply(self, kind: Kind, emit: Callable[..., ir.Value], *operands: Lanes) -> Lanes:
        # NVVM moves any plain sum back into the loop, and with it Philox's whole key schedule.
        if kind == U32 and emit == self.builder.add:
            emit = partial(self.instruction, "add.u32", U32)
        return super().apply(kind, emit, *operands)

    def float_operation(self, name: str, *values: ir.Value) -> ir.Value:
        # ptxas fuses a multiply and an add unless they name their rounding.
        kind = values[0].type
        stem = f"cvt.rmi.f{width(kind)}" if name == "floor" else f"{name}.rn"
        return self.instruction(f"{stem}.f{width(kind)}", kind, *values)

    def wide_product(self, x: Lanes, y: Lanes) -> tuple[Lanes, Lanes]:
        # Given a plain product, NVVM keeps all of Philox in 64 bits.
        product = self.instruction("mul.wide.u32", U64, x.value, y.value)
        halves = self.builder.bitcast(product, ir.VectorType(U32, 2))
        low, high = (self.scalar(self.builder.extract_element(halves, U32(i))) for i in (0, 1))
        return high, low

    def shift_out(self, x: Lanes, amount: Lanes) -> Lanes:
        return self.scalar(self.instruction("shl.b32", U32, x.value, amount.value))

    def high_product(self, x: Lanes, y: Lanes) -> Lanes:
        """The high half of the product of two uint64."""
        return self.scalar(self.instruction("mul.hi.u64", U64, x.value, y.value))

    def words(
        self,
        formula: Formula,
        scalars: Sequence[Lanes],
        blocks: Iterable[tuple[Block, Sequence[Sequence[Lanes]]]],
    ) -> list[Lanes]:
        """The values of some blocks, given their arrays' elements, as uint32 that memory holds."""
        pair = _PAIRS.get(formula.stored.name) if self.capability >= (8, 0) else None
        if not (pair and formula.clamped and not formula.arrays):
            values = (formula.values(block, scalars, arrays) for block, arrays in blocks)
            return [word for four in values for word in self._packed(formula, pair, four)]
        unclamped = formula._replace(inputs=formula.inputs[:-2], clamped=False)
        free = [x for block, _ in blocks for x in unclamped.values(block, scalars)]
        bounds = [packing.decode(FLOAT32, x) for x in scalars[-2:]]
        words = self._packed(formula, pair, free)
        for name, bound in zip(("max", "min"), bounds, strict=True):
            both = self._packed(formula, pair, [bound, bound])[0].value
            opcode = f"{name}.NaN.{pair}"
            words = [self.scalar(self.instruction(opcode, U32, x.value, both)) for x in words]
        # Those instructions put -0 below +0, where a clamp leaves either as it is.
        return rarely(
            any_of(bound == 0.0 for bound in bounds),
            lambda: self._packed(formula, pair, [clamp(x, *bounds) for x in free]),
            words,
        )

    def _packed(self, formula: Formula, pair: str | None, values: list[Lanes]) -> list[Lanes]:
        if pair:
            return [
                self.scalar(self.instruction(f"cvt.rn.{pair}.f32", U32, high.value, low.value))
                for low, high in zip(values[::2], values[1::2], strict=True)
            ]
        stored = formula.stored
        words = packing.pack(stored, packing.encode(stored, values, finite=not formula.adds))
        return [half for x in words for half in x.halves()[::-1]] if stored.itemsize == 8 else words

    def special(self, register: str) -> Lanes:
        """The x component of tid, ntid, ctaid or nctaid, as a uint64."""
        return self.scalar(self.call(f"llvm.nvvm.read.ptx.sreg.{register}.x", U32)).resize(U64)

    def _pointer(self, address: Lanes, kind: Kind) -> ir.Value:
        return self.builder.inttoptr(address.value, kind.as_pointer(self.address_space))

    def load_words(self, address: Lanes, count: int) -> list[Lanes]:
        """One load of that many uint32, from an address that is a multiple of their size."""
        pointer = self._pointer(address, ir.VectorType(U32, count))
        vector = self.builder.load(pointer, align=4 * count)
        return [self.scalar(self.builder.extract_element(vector, U32(i))) for i in range(count)]

    def lower(self, address: Lanes, bound: Lanes) -> None:
        """Atomically make the uint64 there no greater than the bound."""
        self.builder.atomic_rmw("umin", self._pointer(address, U64), bound.value, "monotonic")

    def store(self, address: Lanes, values: list[Lanes]) -> None:
        """One store of all the values, to an address that is a multiple of their size."""
        vector = ir.VectorType(values[0].kind, len(values))(None)
        for i, x in enumerate(values):
            vector = self.builder.insert_element(vector, x.value, U32(i))
        pointer = self._pointer(address, vector.type)
        self.builder.store(vector, pointer, align=len(values) * width(values[0].kind) // 8)

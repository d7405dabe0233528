"""Lanes as the scalars of one CUDA thread."""

from collections.abc import Callable
from functools import partial

from llvmlite import ir

from fillox.engine.ir import packing
from fillox.engine.ir.lanes import F32, F64, U32, U64, Kind, Lanes, Target, width
from fillox.engine.ir.spec import Formula

Capability = tuple[int, int]

_REGISTERS = {U32: "r", U64: "l", F32: "f", F64: "d"}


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

    def pack(self, formula: Formula, values: list[Lanes]) -> list[Lanes]:
        """Encode and pack, with one instruction for two 16-bit floats where there is one."""
        pair = {"float16": "f16x2", "bfloat16": "bf16x2"}.get(formula.stored.name)
        if not pair or self.capability < (8, 0):
            bits = packing.encode(formula.stored, values, finite=not formula.adds)
            return packing.pack(formula.stored, bits)
        return [
            self.scalar(self.instruction(f"cvt.rn.{pair}.f32", U32, high.value, low.value))
            for low, high in zip(values[::2], values[1::2], strict=True)
        ]

    def special(self, register: str) -> Lanes:
        """The x component of tid, ntid, ctaid or nctaid, as a uint64."""
        return self.scalar(self.call(f"llvm.nvvm.read.ptx.sreg.{register}.x", U32)).resize(U64)

    def store(self, address: Lanes, values: list[Lanes]) -> None:
        """One store of all the values, to an address that is a multiple of their size."""
        vector = ir.VectorType(values[0].kind, len(values))(None)
        for i, x in enumerate(values):
            vector = self.builder.insert_element(vector, x.value, U32(i))
        pointer = self.builder.inttoptr(address.value, vector.type.as_pointer(self.address_space))
        self.builder.store(vector, pointer, align=len(values) * width(values[0].kind) // 8)

"""Lanes as scalars in someone else's kernel, which computes one element at a time."""

from llvmlite import ir

from fillox.engine.cpu.aes import AesTarget
from fillox.engine.cpu.isa import InstructionSet, instruction_set
from fillox.engine.cuda.target import PtxTarget
from fillox.engine.ir.control import Attempt, Four, alone
from fillox.engine.ir.lanes import F32, U32, Kind, Lanes, Target

_COMPARISONS = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "==": "eq", "!=": "neu"}
_CASTS = {"fpext": "cvt.f64.f32", "fptrunc": "cvt.rn.f32.f64", "bitcast": "mov.b32"}
"""Even bits are hidden, since LLVM would turn a change of the sign bit into a negation."""


class _Lone(Target):
    """A `control.Gathers`, for blocks whose four places are the same."""

    def attempts(
        self, pending: Four, otherwise: Four, given: list[Four], attempt: Attempt, most: int
    ) -> list[Lanes]:
        return [alone(pending[0], otherwise[0], [four[0] for four in given], attempt, most)] * 4


class _LoneCpu(_Lone):
    def aes(self, blocks: list[list[Lanes]], keys: list[list[Lanes]]) -> list[list[Lanes]]:
        """The first lane of the narrowest vectors. LLVM drops the others."""
        builder, isa = self.builder, instruction_set()
        narrowest = InstructionSet(isa.name, aes_blocks=min(isa.aes_blocks, 1))
        return [
            [self.scalar(builder.extract_element(x.value, U32(0))) for x in block]
            for block in AesTarget(builder, narrowest).aes(blocks, keys)
        ]


class _LonePtx(_Lone, PtxTarget):
    """Under a user's fastmath=True, NVVM has every float32 operation that it sees flush to zero."""

    def float_comparison(self, symbol: str, x: ir.Value, y: ir.Value) -> ir.Value:
        if x.type != F32:
            return super().float_comparison(symbol, x, y)
        mask = self.instruction(f"set.{_COMPARISONS[symbol]}.u32.f32", U32, x, y)
        return self.builder.icmp_unsigned("!=", mask, U32(0))

    def cast(self, instruction: str, value: ir.Value, kind: Kind) -> ir.Value:
        if instruction in _CASTS and F32 in (value.type, kind):
            return self.instruction(_CASTS[instruction], kind, value)
        return super().cast(instruction, value, kind)


def target_of(builder: ir.IRBuilder) -> Target:
    return _LonePtx(builder) if builder.module.triple.startswith("nvptx") else _LoneCpu(builder)

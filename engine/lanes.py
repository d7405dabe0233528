"""Arithmetic that emits LLVM IR, so that one formula serves CPU vectors and CUDA scalars.

Plain Numba code would widen uint32 arithmetic, and could fuse floats on a GPU. Here every
operation keeps its type and rounds exactly once.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import TypeAlias

from llvmlite import ir

Kind: TypeAlias = ir.Type
BOOL, U8, U16, U32, U64 = (ir.IntType(bits) for bits in (1, 8, 16, 32, 64))
F32, F64 = ir.FloatType(), ir.DoubleType()


def width(kind: Kind) -> int:
    """The number of bits in one lane."""
    return int(kind.width) if isinstance(kind, ir.IntType) else 32 if kind == F32 else 64


def shaped_like(value: ir.Value, kind: Kind) -> ir.Type:
    """`kind` itself if `value` is a scalar, else a vector of `kind` with as many lanes."""
    return ir.VectorType(kind, value.type.count) if isinstance(value.type, ir.VectorType) else kind


class Target:
    """Spells operations in portable scalar IR. A back end overrides what it spells otherwise."""

    def __init__(self, builder: ir.IRBuilder) -> None:
        self.builder = builder

    def scalar(self, value: ir.Value) -> Lanes:
        """`value` in every lane."""
        return Lanes(self, value.type, value)

    def apply(self, kind: Kind, emit: Callable[..., ir.Value], *operands: Lanes) -> Lanes:
        """Lanes of `kind`, from `emit` called on the operands' IR values."""
        return Lanes(self, kind, emit(*(x.value for x in operands)))

    def call(self, name: str, returns: ir.Type, *values: ir.Value) -> ir.Value:
        """Call an LLVM intrinsic, declaring it on first use."""
        module = self.builder.module
        signature = ir.FunctionType(returns, [value.type for value in values])
        function = module.globals.get(name) or ir.Function(module, signature, name)
        return self.builder.call(function, values)

    def float_operation(self, name: str, *values: ir.Value) -> ir.Value:
        """One correctly rounded add, sub, mul, div, fma or sqrt."""
        if name not in ("fma", "sqrt"):
            return getattr(self.builder, "f" + name)(*values)
        kind = values[0].type
        vector = isinstance(kind, ir.VectorType)
        suffix = f"v{kind.count}{kind.element.intrinsic_name}" if vector else kind.intrinsic_name
        return self.call(f"llvm.{name}.{suffix}", kind, *values)

    def wide_product(self, x: Lanes, y: Lanes) -> tuple[Lanes, Lanes]:
        """The high and low halves of the 64-bit product of two uint32."""
        return (x.resize(U64) * y.resize(U64)).halves()

    def join(self, high: Lanes, low: Lanes) -> Lanes:
        """The uint64 with these two uint32 halves."""
        return (high.resize(U64) << 32) | low.resize(U64)

    def shift_out(self, x: Lanes, amount: Lanes) -> Lanes:
        """x << amount for a uint32, where an amount of 32 leaves 0."""
        return select(amount < 32, x << amount, 0)

    def any(self, condition: Lanes) -> ir.Value:
        """A scalar that is true if the condition holds in some lane."""
        return condition.value

    def rarely(
        self, condition: Lanes, exact: Callable[[], Sequence[Lanes]], usual: Sequence[Lanes]
    ) -> list[Lanes]:
        """`exact()`, skipped in favour of `usual` when the condition holds in no lane.

        The two must agree wherever the condition is false, or values would depend on the width.
        """
        builder, needed = self.builder, self.any(condition)
        before = builder.block
        with builder.if_then(needed, likely=False):
            # A two-operand apply gives each exact value the lane order of its usual one.
            results = [
                self.apply(x.kind, lambda _, value: value, x, y)
                for x, y in zip(usual, exact(), strict=True)
            ]
            inside = builder.block
        merged = []
        for x, result in zip(usual, results, strict=True):
            phi = builder.phi(x.value.type)
            phi.add_incoming(x.value, before)
            phi.add_incoming(result.value, inside)
            merged.append(Lanes(self, x.kind, phi, x.order))
        return merged


def _operator(on_ints: str, on_floats: str = "") -> Callable[[Lanes, Operand], Lanes]:
    def method(x: Lanes, y: Operand) -> Lanes:
        if isinstance(x.kind, ir.IntType):
            return x.target.apply(x.kind, getattr(x.target.builder, on_ints), x, x.like(y))
        return _float_operation(on_floats, x, y)

    return method


def _comparison(symbol: str) -> Callable[[Lanes, Operand], Lanes]:
    def method(x: Lanes, y: Operand) -> Lanes:
        builder = x.target.builder
        compare = builder.icmp_unsigned if isinstance(x.kind, ir.IntType) else builder.fcmp_ordered
        return x.target.apply(BOOL, lambda a, b: compare(symbol, a, b), x, x.like(y))

    return method


@dataclass(frozen=True, eq=False)
class Lanes:
    """One number in each lane. Integers are unsigned and wrap; nothing is ever promoted.

    `order` belongs to vector targets: the lane that each element of `value` holds. It is empty
    for a scalar, which stands for the same number in every lane.
    """

    target: Target
    kind: Kind
    value: ir.Value
    order: tuple[int, ...] = ()

    __add__, __sub__ = _operator("add", "add"), _operator("sub", "sub")
    __mul__, __truediv__ = _operator("mul", "mul"), _operator("udiv", "div")
    __and__, __or__, __xor__ = _operator("and_"), _operator("or_"), _operator("xor")
    __lshift__, __rshift__ = _operator("shl"), _operator("lshr")
    __lt__, __gt__, equals = _comparison("<"), _comparison(">"), _comparison("==")

    def __bool__(self) -> bool:
        raise TypeError("lanes have no truth value: use select")

    def like(self, number: Operand) -> Lanes:
        """A Python number as lanes of this kind. Lanes pass through."""
        if isinstance(number, Lanes):
            return number
        return self.target.scalar(ir.Constant(self.kind, number))

    def _cast(self, instruction: str, kind: Kind) -> Lanes:
        if kind == self.kind:
            return self
        cast = getattr(self.target.builder, instruction)
        return self.target.apply(kind, lambda value: cast(value, shaped_like(value, kind)), self)

    def resize(self, kind: Kind) -> Lanes:
        """An integer, extended with zeros or cut to its low bits."""
        return self._cast("zext" if width(kind) > width(self.kind) else "trunc", kind)

    def signed_to_float(self) -> Lanes:
        """A uint32 read as two's complement and rounded to float32."""
        return self._cast("sitofp", F32)

    def unsigned_to_float(self) -> Lanes:
        """A uint32 rounded to float32. Several instructions before AVX-512."""
        return self._cast("uitofp", F32)

    def bits(self) -> Lanes:
        """The integer with the same bits."""
        return self._cast("bitcast", ir.IntType(width(self.kind)))

    def bits_as_float(self) -> Lanes:
        """The float with the same bits."""
        return self._cast("bitcast", F32 if self.kind == U32 else F64)

    def halves(self) -> tuple[Lanes, Lanes]:
        """The high and low uint32 of a uint64."""
        return (self >> 32).resize(U32), self.resize(U32)


Operand: TypeAlias = Lanes | float


def _float_operation(name: str, x: Lanes, *others: Operand) -> Lanes:
    def emit(*values: ir.Value) -> ir.Value:
        return x.target.float_operation(name, *values)

    return x.target.apply(x.kind, emit, x, *map(x.like, others))


def fma(x: Lanes, y: Operand, z: Operand) -> Lanes:
    """x * y + z, rounded once."""
    return _float_operation("fma", x, y, z)


def sqrt(x: Lanes) -> Lanes:
    return _float_operation("sqrt", x)


def select(condition: Lanes, x: Lanes, otherwise: Operand) -> Lanes:
    return x.target.apply(x.kind, x.target.builder.select, condition, x, x.like(otherwise))


def any_of(conditions: Iterable[Lanes]) -> Lanes:
    return reduce(operator.or_, conditions)


def clamp(x: Lanes, lowest: Operand, highest: Operand) -> Lanes:
    raised = select(x < lowest, x.like(lowest), x)
    return select(raised > highest, x.like(highest), raised)


def flip_sign(x: Lanes, source: Lanes) -> Lanes:
    """x, negated where the top bit of `source`, which is as wide, is set."""
    return (x.bits() ^ (source.bits() & 1 << (width(x.kind) - 1))).bits_as_float()


def join(high: Operand, low: Lanes) -> Lanes:
    """The uint64 with these two uint32 halves."""
    return low.target.join(low.like(high), low)


def wide_product(x: Lanes, y: Operand) -> tuple[Lanes, Lanes]:
    """The high and low halves of x * y, for uint32 x and a y that is the same in every lane."""
    return x.target.wide_product(x, x.like(y))


def polynomial(x: Lanes, coefficients: Sequence[Operand]) -> Lanes:
    """Horner's rule with one fma a step. The constant term comes first."""
    total = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = fma(x, total, coefficient)
    return total

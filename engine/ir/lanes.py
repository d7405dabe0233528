"""Arithmetic that emits LLVM IR, so that one formula serves CPU vectors and CUDA scalars.

Plain Numba code would widen uint32 arithmetic, and could fuse floats on a GPU. Here every
operation keeps its type and rounds exactly once.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from numbers import Integral, Real
from typing import Any, TypeAlias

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

    address_space = 0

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
        """One correctly rounded add, sub, mul, div, fma, sqrt or floor."""
        if name not in ("fma", "sqrt", "floor"):
            return getattr(self.builder, "f" + name)(*values)
        kind = values[0].type
        vector = isinstance(kind, ir.VectorType)
        suffix = f"v{kind.count}{kind.element.intrinsic_name}" if vector else kind.intrinsic_name
        return self.call(f"llvm.{name}.{suffix}", kind, *values)

    def float_comparison(self, symbol: str, x: ir.Value, y: ir.Value) -> ir.Value:
        """As for Python's floats, a NaN is unequal to everything, and has no order."""
        compare = self.builder.fcmp_unordered if symbol == "!=" else self.builder.fcmp_ordered
        return compare(symbol, x, y)

    def cast(self, instruction: str, value: ir.Value, kind: Kind) -> ir.Value:
        return getattr(self.builder, instruction)(value, shaped_like(value, kind))

    def wide_product(self, x: Lanes, y: Lanes) -> tuple[Lanes, Lanes]:
        """The high and low halves of the 64-bit product of two uint32."""
        return (x.resize(U64) * y.resize(U64)).halves()

    def join(self, high: Lanes, low: Lanes) -> Lanes:
        """The uint64 with these two uint32 halves."""
        return (high.resize(U64) << 32) | low.resize(U64)

    def shift_out(self, x: Lanes, amount: Lanes) -> Lanes:
        """x << amount for a uint32, where an amount of 32 leaves 0."""
        return select(amount < 32, x << amount, 0)

    def load(self, address: Lanes, kind: Kind) -> Lanes:
        """From an aligned address, which must be readable in every lane, wanted or not."""
        pointer = self.builder.inttoptr(address.value, kind.as_pointer(self.address_space))
        return self.scalar(self.builder.load(pointer, align=width(kind) // 8))

    def table(self, name: str, words: Sequence[int]) -> Lanes:
        """The address of these uint32, which the code carries with it."""
        module, kind = self.builder.module, ir.ArrayType(U32, len(words))
        if name not in module.globals:
            table = ir.GlobalVariable(module, kind, name, self.address_space)
            table.linkage, table.global_constant, table.initializer = "internal", True, kind(words)
        return self.scalar(self.builder.ptrtoint(module.globals[name], U64))

    def aes(self, blocks: list[list[Lanes]], keys: list[list[Lanes]]) -> list[list[Lanes]]:
        """Each block encrypted under these round keys, or none without instructions for that.

        Blocks and keys are four uint32, and those of a key are scalars.
        """
        return []

    def any(self, mask: Lanes) -> ir.Value:
        """A scalar that is true if the mask holds in some lane."""
        return mask.value

    def varying(self, x: Lanes) -> Lanes:
        """x, held so that each lane can go on to a number of its own."""
        return x


def _operator(
    on_ints: str, on_floats: str = "", *, reflected: bool = False
) -> Callable[[Lanes, Operand], Lanes]:
    def method(lanes: Lanes, other: Operand) -> Lanes:
        x, y = (lanes.like(other), lanes) if reflected else (lanes, lanes.like(other))
        if on_ints and not x.is_float:
            return _int_operation(on_ints, x, y)
        if on_floats and x.is_float:
            return _float_operation(on_floats, x, y)
        raise TypeError(f"lanes of {x.kind} have no {on_ints or on_floats}")

    return method


def _both_ways(on_ints: str, on_floats: str = "") -> tuple[Callable[[Lanes, Operand], Lanes], ...]:
    return _operator(on_ints, on_floats), _operator(on_ints, on_floats, reflected=True)


def _comparison(symbol: str) -> Callable[[Lanes, Operand], Lanes]:
    def method(x: Lanes, y: Operand) -> Lanes:
        compare = x.target.float_comparison if x.is_float else x.target.builder.icmp_unsigned
        return x.target.apply(BOOL, lambda a, b: compare(symbol, a, b), x, x.like(y))

    return method


@dataclass(frozen=True, eq=False)
class Lanes:
    """One number in each lane. Integers are unsigned and wrap; nothing is ever promoted.

    As in NumPy, an integer divided by 0 gives 0. A shift must be by less than the width.
    A comparison gives a mask, which is lanes of BOOL, for `select`, `&`, `|`, `^` and `~`.
    `order` belongs to vector targets: the lane that each element of `value` holds. It is empty
    for a scalar, which stands for the same number in every lane.
    """

    target: Target
    kind: Kind
    value: ir.Value
    order: tuple[int, ...] = ()

    __add__, __radd__ = _both_ways("add", "add")
    __sub__, __rsub__ = _both_ways("sub", "sub")
    __mul__, __rmul__ = _both_ways("mul", "mul")
    __truediv__, __rtruediv__ = _both_ways("", "div")
    __floordiv__, __rfloordiv__ = _both_ways("udiv")
    __mod__, __rmod__ = _both_ways("urem")
    __and__, __rand__ = _both_ways("and_")
    __or__, __ror__ = _both_ways("or_")
    __xor__, __rxor__ = _both_ways("xor")
    __lshift__, __rlshift__ = _both_ways("shl")
    __rshift__, __rrshift__ = _both_ways("lshr")
    __lt__, __le__ = _comparison("<"), _comparison("<=")
    __gt__, __ge__ = _comparison(">"), _comparison(">=")
    # NumPy's scalars then leave their operators to these.
    __array_ufunc__ = None

    def __eq__(self, other: Operand) -> Lanes:  # type: ignore[override]
        return _comparison("==")(self, other)

    def __ne__(self, other: Operand) -> Lanes:  # type: ignore[override]
        return _comparison("!=")(self, other)

    def __neg__(self) -> Lanes:
        return (self.bits() ^ self._top_bit).bits_as_float() if self.is_float else 0 - self

    def __abs__(self) -> Lanes:
        return (self.bits() & self._top_bit - 1).bits_as_float() if self.is_float else self

    def __invert__(self) -> Lanes:
        return self ^ 2 * self._top_bit - 1

    def __bool__(self) -> bool:
        raise TypeError("lanes have no truth value: use select")

    @property
    def is_float(self) -> bool:
        return not isinstance(self.kind, ir.IntType)

    @property
    def _top_bit(self) -> int:
        return 1 << width(self.kind) - 1

    def like(self, number: Operand) -> Lanes:
        """A Python number as lanes of this kind. Lanes pass through, if they are of this kind."""
        if isinstance(number, Lanes):
            if number.kind != self.kind:
                raise TypeError(f"lanes of {self.kind} and of {number.kind} do not mix")
            return number
        if self.is_float and isinstance(number, Real):
            return self.target.scalar(ir.Constant(self.kind, float(number)))
        if not (isinstance(number, Integral) and 0 <= int(number) < 2 * self._top_bit):
            raise TypeError(f"lanes of {self.kind} cannot hold {number!r}")
        return self.target.scalar(ir.Constant(self.kind, int(number)))

    def _cast(self, instruction: str, kind: Kind) -> Lanes:
        if kind == self.kind:
            return self
        return self.target.apply(kind, lambda x: self.target.cast(instruction, x, kind), self)

    def resize(self, kind: Kind) -> Lanes:
        """An integer, extended with zeros or cut to its low bits."""
        return self._cast("zext" if width(kind) > width(self.kind) else "trunc", kind)

    def signed_to_float(self) -> Lanes:
        """A uint32 or uint64 read as two's complement, and rounded to a float as wide."""
        return self._cast("sitofp", F32 if self.kind == U32 else F64)

    def unsigned_to_float(self) -> Lanes:
        """The same, for one with no sign. Several instructions before AVX-512."""
        return self._cast("uitofp", F32 if self.kind == U32 else F64)

    def to(self, kind: Kind) -> Lanes:
        """A float, widened or rounded."""
        return self._cast("fpext" if kind == F64 else "fptrunc", kind)

    def truncated(self) -> Lanes:
        """A float64's whole part, or the nearest to it that a uint64 holds. NaN gives 0."""
        # Processors disagree about what is out of range.
        return smaller(larger(self, 0.0), float((1 << 64) - 2048))._cast("fptoui", U64)

    def bits(self) -> Lanes:
        """The integer with the same bits."""
        return self._cast("bitcast", ir.IntType(width(self.kind)))

    def bits_as_float(self) -> Lanes:
        """The float with the same bits."""
        return self._cast("bitcast", F32 if self.kind == U32 else F64)

    def halves(self) -> tuple[Lanes, Lanes]:
        """The high and low uint32 of a uint64."""
        return (self >> 32).resize(U32), self.resize(U32)


Operand: TypeAlias = Lanes | float | Fraction


def _int_operation(name: str, x: Lanes, y: Lanes) -> Lanes:
    emit, known = getattr(x.target.builder, name), getattr(y.value, "constant", None)
    if name in ("shl", "lshr") and isinstance(known, int) and known >= width(x.kind):
        raise TypeError(f"lanes of {x.kind} cannot be shifted by {known}")
    if name in ("udiv", "urem") and not known:
        # The processor would trap, even in a lane whose result is not wanted.
        return select(y == 0, 0, x.target.apply(x.kind, emit, x, select(y == 0, 1, y)))
    return x.target.apply(x.kind, emit, x, y)


def _float_operation(name: str, x: Lanes, *others: Operand) -> Lanes:
    def emit(*values: ir.Value) -> ir.Value:
        return x.target.float_operation(name, *values)

    return x.target.apply(x.kind, emit, x, *map(x.like, others))


def fma(x: Lanes, y: Operand, z: Operand) -> Lanes:
    """x * y + z, rounded once."""
    return _float_operation("fma", x, y, z)


def sqrt(x: Lanes) -> Lanes:
    return _float_operation("sqrt", x)


def floor(x: Lanes) -> Lanes:
    return _float_operation("floor", x)


def select(mask: Lanes, x: Operand, otherwise: Operand) -> Lanes:
    """x where the mask holds. One of the two choices must be lanes, which gives the kind."""
    model: Any = x if isinstance(x, Lanes) else otherwise
    choices = model.like(x), model.like(otherwise)
    return mask.target.apply(model.kind, mask.target.builder.select, mask, *choices)


def pick(choices: Sequence[Lanes], place: Lanes | int) -> Lanes:
    """choices[place], for a power of two of them. Higher bits of lanes are ignored."""
    if isinstance(place, int):
        return choices[place]
    if all(x is choices[0] for x in choices):
        return choices[0]
    half = len(choices) // 2
    return select(place & half == 0, pick(choices[:half], place), pick(choices[half:], place))


def any_of(masks: Iterable[Lanes]) -> Lanes:
    return reduce(operator.or_, masks)


def all_of(masks: Iterable[Lanes]) -> Lanes:
    return reduce(operator.and_, masks)


def smaller(x: Lanes, y: Operand) -> Lanes:
    """y, if they have no order."""
    return select(x < y, x, y)


def larger(x: Lanes, y: Operand) -> Lanes:
    """y, if they have no order."""
    return select(x > y, x, y)


def clamp(x: Lanes, lowest: Operand, highest: Operand) -> Lanes:
    raised = select(x < lowest, lowest, x)
    return select(raised > highest, highest, raised)


def flip_sign(x: Lanes, source: Lanes) -> Lanes:
    """x, negated where the top bit of `source`, which is as wide, is set."""
    return (x.bits() ^ (source.bits() & x._top_bit)).bits_as_float()


def join(high: Operand, low: Lanes) -> Lanes:
    """The uint64 with these two uint32 halves."""
    return low.target.join(low.like(high), low)


def wide_product(x: Lanes, y: Operand) -> tuple[Lanes, Lanes]:
    """The high and low halves of x * y, for uint32. It is quickest if y is a scalar."""
    return x.target.wide_product(x, x.like(y))


def polynomial(x: Lanes, coefficients: Sequence[Operand]) -> Lanes:
    """Horner's rule with one fma a step. The constant term comes first."""
    total = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = fma(x, total, coefficient)
    return total

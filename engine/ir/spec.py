"""The kernel spec: a hashable value that says all that a kernel's code depends on."""

from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache
from hashlib import blake2b
from typing import Literal, NamedTuple, Protocol, TypeAlias, TypeVar

from llvmlite import ir

from fillox.engine.core.formats import FloatFormat, Format
from fillox.engine.ir.control import ATTEMPTS
from fillox.engine.ir.lanes import U32, U64, Lanes, Target, clamp, fma, join, pick, select
from fillox.engine.ir.packing import decode, quiet_nan, word_kind

Pair: TypeAlias = tuple[Lanes, Lanes]
"""The high and low halves of a number."""

SEED_ARGUMENTS = 2
"""A kernel's arguments are uint64: the seed's low and high halves, then the scalar inputs."""


class Block(NamedTuple):
    """Four consecutive elements of a stream."""

    words: Callable[[Pair, Sequence[Lanes | int]], list[list[Lanes]]]
    """Those of any block of the stream, given its number, on each of some planes."""
    number: Pair
    places: Sequence[Lanes | int] = range(4)
    """Which elements a transform is given. Where one alone is wanted, all four are that one."""

    def planes(self, *numbers: Lanes | int) -> list[list[Lanes]]:
        """As `plane` for each, but computed in step, which is quicker."""
        return [[pick(x, i) for i in self.places] for x in self.words(self.number, numbers)]

    def plane(self, number: Lanes | int) -> list[Lanes]:
        """Each one's word on that plane. The number is below 256, and can vary by lane."""
        return self.planes(number)[0]

    def at(self, number: Pair) -> "Block":
        return Block(self.words, number)

    def indices(self) -> list[Lanes]:
        """Each one's place in the whole tensor, as a uint64."""
        first = join(*self.number) << 2
        return [first + self.number[1].like(i).resize(U64) for i in self.places]


class Generator(Hashable, Protocol):
    name: str

    def block(self, number: Pair, seed: Pair) -> Block:
        """The halves of `number` are uint32, and those of `seed` uint64."""


Transform: TypeAlias = Callable[..., list[Lanes]]
"""(block, *inputs) -> its four values. A scalar input is Lanes, and an array a list of four.

Lanes that hold no element of the output run too, with any bits for their arrays' elements.
"""

SPANS: dict[Transform, int] = {}
_T = TypeVar("_T", bound=Transform)


def spanning(span: Literal[1, 2]) -> Callable[[_T], _T]:
    """Marks a transform that treats each element, or each pair, alike and by its own words alone.

    A back end may then give it those of different blocks as one.
    """

    def mark(transform: _T) -> _T:
        SPANS[transform] = span
        return transform

    return mark


class Input(NamedTuple):
    format: Format
    is_array: bool = False


def each(given: Lanes | list[Lanes]) -> list[Lanes]:
    """An input's value for each element of a block, whether it is a scalar or an array."""
    return given if isinstance(given, list) else [given] * 4


class Formula(NamedTuple):
    """What a kernel does with its words."""

    transform: Transform
    inputs: tuple[Input, ...]
    stored: Format
    clamped: bool = False
    """Whether the last two inputs are the least and greatest value, and not the transform's."""
    adds: bool = False
    """Whether it stores fma(scale, value, out). Those two come after all other inputs."""
    is_pointwise: bool = False
    """Whether a value depends on nothing but its own element's inputs, so not on its place."""

    @property
    def addend(self) -> "Formula":
        """What it adds to the output, or else itself."""
        if self.adds and isinstance(self.stored, FloatFormat):
            return self._replace(stored=self.stored.working, adds=False)
        return self

    @property
    def arguments(self) -> int:
        return SEED_ARGUMENTS + sum(not x.is_array for x in self.inputs) + self.adds

    @property
    def arrays(self) -> list[Format]:
        return [x.format for x in self.inputs if x.is_array] + [self.stored] * self.adds

    @property
    def makes_attempts(self) -> bool:
        return f"\n{ATTEMPTS}:" in _listing(self)

    def values(
        self, block: Block, scalars: Sequence[Lanes], arrays: Sequence[Sequence[Lanes]] = ()
    ) -> list[Lanes]:
        """A block's values, from the bits of each scalar and of four elements of each array.

        They are float32 for narrower floats, and uint32 for narrower integers.
        """
        if self.adds:
            pairs = zip(self.addend.values(block, scalars, arrays), arrays[-1], strict=True)
            return [self.summed(x.bits(), scalars[-1], old) for x, old in pairs]
        scalar, array = iter(scalars), iter(arrays)
        given = [
            [decode(x, bits) for bits in next(array)] if is_array else decode(x, next(scalar))
            for x, is_array in self.inputs
        ]
        own = len(self.inputs) - 2 * self.clamped
        values = self.transform(block, *given[:own])
        if self.clamped:
            # The bounds are representable in the dtype, so clamping commutes with rounding to it.
            values = list(map(clamp, values, *map(each, given[own:])))
        if not isinstance(stored := self.stored, FloatFormat):
            return [x.resize(word_kind(stored)) & (1 << stored.bits) - 1 for x in values]
        # A constant that is to be added comes as its bits.
        return [x if x.is_float else decode(stored, x) for x in values]

    def summed(self, value: Lanes, scale: Lanes, old: Lanes) -> Lanes:
        """From the bits of the addend, the scale and the output's element."""
        stored = self.stored
        assert isinstance(stored, FloatFormat)
        x = fma(decode(stored.working, value), decode(stored.working, scale), decode(stored, old))
        # Processors disagree about the bits of a NaN.
        return select(x == x, x, quiet_nan(stored, x))


class KernelSpec(NamedTuple):
    generator: Generator
    formula: Formula

    def name(self) -> str:
        """An identifier that no spec with other code has, and so its key in the disk cache."""
        formula, listing = self.formula, _listing(self.formula)
        digest = blake2b(f"{formula[1:]}{listing}".encode(), digest_size=16).hexdigest()
        return f"{formula.transform.__name__}_{formula.stored}_{self.generator.name}_{digest}"


@lru_cache(maxsize=8)
def _listing(formula: Formula) -> str:
    """Every operation from words to values. A transform's name would not tell closures apart."""
    function = ir.Function(ir.Module(), ir.FunctionType(ir.VoidType(), []), "formula")
    target = Target(ir.IRBuilder(function.append_basic_block()))

    def unknown(kind: ir.Type, count: int, source: ir.Value = U32(0)) -> list[Lanes]:  # noqa: B008
        return [target.scalar(target.call(f"any{kind}", kind, source)) for _ in range(count)]

    def words(number: Pair, planes: Sequence[Lanes | int]) -> list[list[Lanes]]:
        high, low = number
        places = ((high.value, low.value, low.like(plane).value) for plane in planes)
        return [unknown(U32, 4, target.call("place", U32, *place)) for place in places]

    high, low = unknown(U32, 2)
    block = Block(words, (high, low))
    scalars = unknown(U64, formula.arguments - SEED_ARGUMENTS)
    values = formula.values(block, scalars, [unknown(U64, 4) for _ in formula.arrays])
    target.call("store", ir.VoidType(), *(x.value for x in values))
    return str(function)

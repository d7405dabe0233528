"""Uniform integers, by multiplying and keeping the top, so with no rejection."""

from dataclasses import dataclass

import numpy as np

from fillox.engine.core.dtypes import FLOATS, DType, integer_range
from fillox.engine.core.formats import BITS, Format
from fillox.engine.elementwise import bits
from fillox.engine.elementwise.base import Elementwise
from fillox.engine.elementwise.lanewise import Whole
from fillox.engine.elementwise.parameters import INTEGER, Parameter, require_64_bits
from fillox.engine.ir.control import rarely
from fillox.engine.ir.lanes import U32, U64, Lanes, any_of, join, select, wide_product
from fillox.engine.ir.program import Program
from fillox.engine.ir.spec import Block

_SELDOM_CARRIES = 1 << 23


def some(block: Block, low: Lanes, count: Lanes) -> list[Lanes]:
    """low + (W * count >> 64), for fewer than 2^32 values. Plane 1 adds at most a carry."""
    n = count.resize(U32)

    def value(major: Lanes, minor: Lanes) -> Lanes:
        whole, rest = wide_product(major, n)
        carry = rest + wide_product(minor, n)[0] < rest
        return (whole + carry.resize(U32)).resize(U64) + low

    return list(map(value, block.plane(0), block.plane(1)))


def few(block: Block, low: Lanes, count: Lanes) -> list[Lanes]:
    """The same, reading plane 1 only when it might carry: once in 2^32 / count elements."""
    n = count.resize(U32)
    products = [wide_product(w, n) for w in block.plane(0)]
    might_carry = any_of(rest > -n for _, rest in products)
    usual = [whole.resize(U64) + low for whole, _ in products]
    return rarely(might_carry, lambda: some(block, low, count), usual)


def _scaled(count: Lanes, *least_first: Lanes) -> Lanes:
    carried = count.like(0)
    for word in (w.resize(U64) for w in least_first):
        minor = word * (count & 0xFFFFFFFF) + (carried & 0xFFFFFFFF)
        carried = word * (count >> 32) + (carried >> 32) + (minor >> 32)
    return carried


def many(block: Block, low: Lanes, count: Lanes) -> list[Lanes]:
    """low + (96 bits * count >> 96), for fewer than 2^64 values."""
    return [
        _scaled(count, *words) + low for words in zip(*map(block.plane, (2, 1, 0)), strict=True)
    ]


def every_32(block: Block, low: Lanes) -> list[Lanes]:
    return [w.resize(U64) + low for w in bits.narrow(block)]


def every_64(block: Block, low: Lanes) -> list[Lanes]:
    return [w + low for w in bits.wide(block)]


@dataclass(frozen=True, repr=False, eq=False)
class Integers(Elementwise):
    """Whole numbers from `low` to `high - 1`, with relative bias below 2^-32.

    The same in every integer dtype that holds them.

    Parameters
    ----------
    low, high : int or array
        The least value, and one more than the greatest. The dtype must hold all of those values.

    Examples
    --------
    >>> np.unique(fx.sample(100, fx.Integers(1, 7), seed=0)).tolist()
    [1, 2, 3, 4, 5, 6]
    """

    low: Parameter
    high: Parameter

    _domains = {"low": INTEGER, "high": INTEGER}
    _default_dtype = np.dtype(np.int64)

    def _relate(self) -> None:
        require_64_bits(max(self.high - self.low, 0))
        if self.low >= self.high:
            raise ValueError(
                f"low must be less than high, which is excluded, got low={self.low} and "
                f"high={self.high}."
            )

    def _stored(self, dtype: DType) -> Format:
        if dtype in FLOATS:
            raise TypeError(
                f"{self!r} needs an integer dtype, got {dtype}. "
                "Sample integers and use astype, or use Uniform."
            )
        return BITS[dtype.itemsize]

    def _program(self, dtype: DType) -> Program:
        self._stored(dtype)
        least, greatest = integer_range(dtype)
        if self.low < least or self.high - 1 > greatest:
            raise ValueError(
                f"{self!r} overflows dtype {dtype}, which holds {least} to {greatest}. "
                "Use another dtype."
            )
        low, count = self.low % (1 << 64), self.high - self.low
        if count in (1 << 32, 1 << 64):
            return Program.of_bits(every_32 if count == 1 << 32 else every_64, dtype, [low])
        transform = few if count < _SELDOM_CARRIES else some if count < 1 << 32 else many
        return Program.of_bits(transform, dtype, (low, count))

    @classmethod
    def _values(cls, block: Block, dtype: DType, *parameters: list[Whole]) -> list[Lanes]:
        def value(low: Whole, high: Whole, major: Lanes, minor: Lanes, least: Lanes) -> Lanes:
            count = high.bits - low.bits
            offset = _scaled(count, select(count > 1 << 32, least, 0), minor, major)
            return select(count == 0, join(major, minor), offset) + low.bits

        return list(map(value, *parameters, *block.planes(0, 1, 2)))

    @classmethod
    def _fits(cls, dtype: DType, *parameters: Whole) -> Lanes:
        (low, high), (least, greatest) = parameters, integer_range(dtype)
        return (
            low.like(least).at_most(low) & high.at_most(low.like(greatest + 1)) & ~high.at_most(low)
        )

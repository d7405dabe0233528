"""Uniform integers, by multiplying and keeping the top, so with no rejection."""

from dataclasses import dataclass

import numpy as np

from fillox.engine.checks import integer
from fillox.engine.distributions import bits
from fillox.engine.distributions.base import Elementwise
from fillox.engine.dtypes import FLOATS, DType, integer_range
from fillox.engine.lanes import U32, U64, Lanes, any_of, wide_product
from fillox.engine.maths.philox import Planes
from fillox.engine.program import Program

_SELDOM_CARRIES = 1 << 23


def some(planes: Planes, low: Lanes, count: Lanes) -> list[Lanes]:
    """low + (W * count >> 64), for fewer than 2^32 values. Plane 1 adds at most a carry."""
    n = count.resize(U32)

    def value(major: Lanes, minor: Lanes) -> Lanes:
        whole, rest = wide_product(major, n)
        carry = rest + wide_product(minor, n)[0] < rest
        return (whole + carry.resize(U32)).resize(U64) + low

    return list(map(value, planes(0), planes(1)))


def few(planes: Planes, low: Lanes, count: Lanes) -> list[Lanes]:
    """The same, reading plane 1 only when it might carry: once in 2^32 / count elements."""
    n = count.resize(U32)
    products = [wide_product(w, n) for w in planes(0)]
    might_carry = any_of(rest > n.like(0) - n for _, rest in products)
    usual = [whole.resize(U64) + low for whole, _ in products]
    return n.target.rarely(might_carry, lambda: some(planes, low, count), usual)


def many(planes: Planes, low: Lanes, count: Lanes) -> list[Lanes]:
    """low + (96 bits * count >> 96), for fewer than 2^64 values."""

    def value(*least_first: Lanes) -> Lanes:
        carried = count.like(0)
        for word in (w.resize(U64) for w in least_first):
            minor = word * (count & 0xFFFFFFFF) + (carried & 0xFFFFFFFF)
            carried = word * (count >> 32) + (carried >> 32) + (minor >> 32)
        return carried + low

    return list(map(value, planes(2), planes(1), planes(0)))


def every_32(planes: Planes, low: Lanes) -> list[Lanes]:
    return [w.resize(U64) + low for w in bits.narrow(planes)]


def every_64(planes: Planes, low: Lanes) -> list[Lanes]:
    return [w + low for w in bits.wide(planes)]


@dataclass(frozen=True, repr=False)
class Integers(Elementwise):
    """Whole numbers from `low` to `high - 1`, with relative bias below 2^-32.

    The same in every integer dtype that holds them.
    """

    low: int
    high: int

    _default_dtype = np.dtype(np.int64)

    def __post_init__(self) -> None:
        self._set(low=integer("low", self.low), high=integer("high", self.high))
        if self.low < -(1 << 63) or max(self.high, self.high - self.low) > 1 << 64:
            raise ValueError("low and high must fit one 64-bit dtype. Use a smaller range.")
        if self.low >= self.high:
            raise ValueError(
                f"low must be less than high, which is excluded, got low={self.low} and "
                f"high={self.high}."
            )

    def _program(self, dtype: DType) -> Program:
        if dtype in FLOATS:
            raise TypeError(
                f"{self!r} needs an integer dtype, got {dtype}. "
                "Sample integers and use astype, or use Uniform."
            )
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

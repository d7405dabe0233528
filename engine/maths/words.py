"""An element's random bits, and the exact fractions that they stand for.

float32 reads the word w, and float64 the 64 bits W. With n that many bits, u is the word's
leading 24 or 53 bits as a fraction, and v = (word | 1) / 2^n is strictly inside (0, 1).
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Self

from fillox.engine.ir.lanes import F32, Kind, Lanes, Operand, join
from fillox.engine.ir.spec import Block
from fillox.engine.maths.logarithm import (
    ROOT_TWO_FRACTION,
    minus_log2_reduced,
    nearest_power_of_two,
)


def _power_of_two(exponent: int) -> float:
    return float(1 << exponent) if exponent >= 0 else 1 / (1 << -exponent)


class Word(ABC):
    @abstractmethod
    def mirrored(self, mask: Operand) -> Self:
        """The word for 1 - v where the uint32 `mask` is all ones, and this one where it is 0."""

    @abstractmethod
    def folded(self) -> tuple[Self, Lanes]:
        """The word for twice the smaller of v and 1 - v, and a sign that is set if v is smaller."""

    @abstractmethod
    def steps(self) -> Lanes:
        """u * 2^24 or u * 2^53, exactly."""

    @abstractmethod
    def open_unit(self) -> Lanes:
        """v, rounded once. It can round to 1."""

    @abstractmethod
    def centred(self) -> Lanes:
        """v - 1/2, rounded once."""

    @abstractmethod
    def log_argument(self) -> tuple[Lanes, Lanes]:
        """v, reduced to the arguments of `minus_log2_reduced`."""

    @abstractmethod
    def half_turns(self) -> tuple[Lanes, Lanes]:
        """x in [-1/2, 1/2] and a sign. The angle is pi x, plus pi if its top bit is set."""

    def minus_log2(self) -> Lanes:
        """-log2(v), with full relative accuracy at both ends."""
        return minus_log2_reduced(*self.log_argument())

    def complement(self) -> Self:
        """The word for 1 - v."""
        return self.mirrored(0xFFFFFFFF)


@dataclass(frozen=True)
class Word32(Word):
    w: Lanes

    def mirrored(self, mask: Operand) -> Self:
        return type(self)(self.w ^ mask)

    def folded(self) -> tuple[Self, Lanes]:
        return type(self)((self.w ^ -(self.w >> 31)) << 1), ~self.w

    def steps(self) -> Lanes:
        return (self.w >> 8).signed_to_float()

    def open_unit(self) -> Lanes:
        return (self.w | 1).unsigned_to_float() * _power_of_two(-32)

    def centred(self) -> Lanes:
        return ((self.w | 1) ^ 1 << 31).signed_to_float() * _power_of_two(-32)

    def log_argument(self) -> tuple[Lanes, Lanes]:
        estimate = (self.w >> 1).signed_to_float() + 0.5
        halvings = ((158 << 23 | ROOT_TWO_FRACTION) - estimate.bits()) >> 23
        # The shift drops the leading one, which leaves (v * 2^halvings - 1) * 2^32 as a signed
        # integer, so nothing is lost near v = 1.
        excess = self.w.target.shift_out(self.w | 1, halvings).signed_to_float()
        return excess / (excess + _power_of_two(33)), halvings.signed_to_float()

    def half_turns(self) -> tuple[Lanes, Lanes]:
        doubled = self.w + self.w
        return doubled.signed_to_float() * _power_of_two(-32), self.w ^ doubled


def _planted(word: Lanes, exponent: int) -> Lanes:
    """2^exponent + word * 2^(exponent - 52), exactly: AVX2 has no unsigned conversion."""
    return join((1023 + exponent) << 20, word).bits_as_float()


def _terms(high: Lanes, low: Lanes, exponent: int, offset: float = 0.0) -> tuple[Lanes, Lanes]:
    """Two exact float64 whose sum is (high * 2^32 + low) * 2^exponent - offset."""
    excess = (1 << 32) + 1
    planted = excess * _power_of_two(exponent + 52)
    return _planted(high, exponent + 84) - (planted + offset), _planted(low, exponent + 52)


@dataclass(frozen=True)
class Word64(Word):
    high: Lanes
    low: Lanes

    def mirrored(self, mask: Operand) -> Self:
        return type(self)(self.high ^ mask, self.low ^ mask)

    def folded(self) -> tuple[Self, Lanes]:
        lower = self.mirrored(-(self.high >> 31))
        doubled = type(self)(lower.high << 1 | lower.low >> 31, lower.low << 1)
        return doubled, ~join(self.high, self.high)

    def steps(self) -> Lanes:
        major, minor = _terms(self.high, self.low & 0xFFFFF800, -11)
        return major + minor

    def open_unit(self) -> Lanes:
        major, minor = _terms(self.high, self.low | 1, -64)
        return major + minor

    def centred(self) -> Lanes:
        major, minor = _terms(self.high, self.low | 1, -64, offset=0.5)
        return major + minor

    def log_argument(self) -> tuple[Lanes, Lanes]:
        major, minor = _terms(self.high, self.low | 1, -64)
        v = major + minor
        power, halvings = nearest_power_of_two(v)
        return (major - power + minor) / (v + power), halvings

    def half_turns(self) -> tuple[Lanes, Lanes]:
        advanced = self.high + (1 << 30)
        major, minor = _terms(advanced & 0x7FFFFFFF, self.low, -63, offset=0.5)
        return major + minor, join(advanced, advanced)


def word_of(kind: Kind, high: Lanes, low: Lanes) -> Word:
    """As many of these bits as floats of `kind` need."""
    return Word32(high) if kind == F32 else Word64(high, low)


def words(block: Block, kind: Kind, plane: int = 0) -> list[Word]:
    """The four words of a block from this plane, and for float64 from the next as well."""
    if kind == F32:
        return [Word32(w) for w in block.plane(plane)]
    return list(map(Word64, *block.planes(plane, plane + 1)))

"""How numbers lie in memory, and exact rounding to the floating formats."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any, TypeVar

Real = TypeVar("Real", float, Fraction)
"""Both give the same results here. Floats are quicker, and Fractions cannot overflow."""


class Format:
    """Bits that stand for an unsigned integer. Each format exists once."""

    def __init__(self, name: str, bits: int) -> None:
        self.name, self.bits, self.itemsize = name, bits, bits // 8

    def __repr__(self) -> str:
        return self.name


class FloatFormat(Format):
    """An IEEE binary format. Nothing here is rounded but where it says so, and then only once.

    In one with no infinity, the top exponent holds numbers too, and only all ones is NaN.
    """

    def __init__(self, name: str, bits: int, precision: int, has_infinity: bool = True) -> None:
        super().__init__(name, bits)
        self.precision, self.has_infinity = precision, has_infinity
        self.bias = (1 << (bits - precision - 1)) - 1
        self.max_exponent = self.bias + (not has_infinity)
        significand = (1 << precision) - (1 if has_infinity else 2)
        self.largest = math.ldexp(significand, self.max_exponent + 1 - precision)
        self.smallest_normal = math.ldexp(1, 1 - self.bias)
        self.finest = self.smallest_normal / (1 << precision - 1)
        self._float64_steps = float(1 << 53 - precision)
        self.working: FloatFormat = self if bits >= 32 else FLOAT32
        """The format in which values of this one are computed."""

    def _exponent(self, x: Fraction) -> int:
        """floor(log2 |x|), but no less than that of the smallest normal number."""
        if abs(x) < self.smallest_normal:
            return 1 - self.bias
        estimate = x.numerator.bit_length() - x.denominator.bit_length()
        return estimate - (abs(x) < Fraction(2) ** estimate)

    def spacing(self, x: Real) -> Real:
        if isinstance(x, float):
            spacing = math.ulp(x) * self._float64_steps
            return spacing if spacing > self.finest else self.finest
        return Fraction(2) ** (self._exponent(x) + 1 - self.precision)

    def round(self, x: Real, to_integer: Callable[[Any], int] = round) -> Real:
        """x rounded, by default to nearest even. The result can exceed `largest`."""
        # Scaling by a power of two is exact, and so is a whole number of at most 53 bits.
        spacing = self.spacing(x)
        return to_integer(x / spacing) * spacing

    def sum(self, *terms: Real) -> Real:
        """The exact sum, rounded to nearest even. That of floats must not overflow float64."""
        if not isinstance(terms[0], float):
            return self.round(sum(terms[1:], terms[0]))
        total = math.fsum(terms)
        spacing = self.spacing(total)
        steps = total / spacing
        # Rounding to float64 first matters only if that made a tie. What it lost then decides.
        if steps % 1.0 == 0.5 and (lost := math.fsum((*terms, -total))):
            steps += math.copysign(0.5, lost)
        return steps.__round__() * spacing

    def below(self, x: Real) -> Real:
        """The largest representable value that is less than x."""
        if isinstance(x, float):
            return self.round(math.nextafter(x, -math.inf), math.floor)
        floor = self.round(x, math.floor)
        return floor if floor < x else self.round(x - self.spacing(x) / 4, math.floor)

    def shortest_decimal(self, x: Fraction) -> Fraction:
        """The decimal of fewest places that rounds to a representable x, as NumPy prints it."""
        step = Fraction(1)
        while True:
            nearest = round(x / step) * step
            # At a power of two, the further neighbour can be the only one that rounds to it.
            for decimal in nearest, nearest + step:
                if self.round(decimal) == x:
                    return decimal
            step /= 10

    def pattern(self, x: Real) -> int:
        """The bits of x rounded to nearest even, which must be finite. -0.0 counts as 0."""
        size = self.round(abs(x))
        spacing = self.spacing(size)
        binades = math.frexp(spacing)[1] - math.frexp(self.finest)[1]
        magnitude = (binades << (self.precision - 1)) + int(size / spacing)
        return (x < 0) << (self.bits - 1) | magnitude

    @property
    def overflow(self) -> int:
        """The bits that follow those of `largest`: infinity, or NaN where there is none."""
        return self.pattern(self.largest) + 1


FLOAT64, FLOAT32 = FloatFormat("float64", 64, 53), FloatFormat("float32", 32, 24)
FLOAT16, BFLOAT16 = FloatFormat("float16", 16, 11), FloatFormat("bfloat16", 16, 8)
FLOAT8S = FloatFormat("float8_e4m3fn", 8, 4, has_infinity=False), FloatFormat("float8_e5m2", 8, 3)
FLOAT_FORMATS = {x.name: x for x in (FLOAT64, FLOAT32, FLOAT16, BFLOAT16, *FLOAT8S)}
BITS = {size: Format(f"bits{8 * size}", 8 * size) for size in (1, 2, 4, 8)}
"""By item size."""

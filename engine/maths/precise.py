"""Set-up arithmetic in decimal, which unlike libm gives the same digits on every machine."""

from contextlib import AbstractContextManager
from decimal import ROUND_HALF_EVEN, Context, Decimal, localcontext
from fractions import Fraction

ROOT_TWO_PI = Decimal(
    "2.506628274631000502415765284811045253006986740609938316629923576342293654607841974947"
)
_FRACTION_DEPTH = 300
"""Terms of the continued fraction that give 80 digits from 6 sigma up."""
_NEGLIGIBLE_SIGMAS = 200


def _eighty_digits() -> AbstractContextManager[Context]:
    """Every field is given, since the defaults are the user's to change."""
    return localcontext(Context(80, ROUND_HALF_EVEN, -99999, 99999, 1, 0, [], []))


def _decimal(x: Fraction) -> Decimal:
    return Decimal(x.numerator) / x.denominator


def log(x: Fraction) -> Fraction:
    with _eighty_digits():
        return Fraction(_decimal(x).ln())


def root(x: Fraction) -> Fraction:
    with _eighty_digits():
        return Fraction(_decimal(x).sqrt())


LN2 = log(Fraction(2))


def upper_tail(sigmas: Fraction) -> Fraction:
    """The probability that a standard normal exceeds sigmas >= 0, to 65 digits or more."""
    if sigmas >= _NEGLIGIBLE_SIGMAS:
        return Fraction(0)
    with _eighty_digits():
        x = _decimal(sigmas)
        density = (-x * x / 2).exp() / ROOT_TWO_PI
        if x >= 6:
            denominator = x
            for n in range(_FRACTION_DEPTH, 0, -1):
                denominator = x + n / denominator
            return Fraction(density / denominator)
        total, term, n = Decimal(0), x, 1
        while total + term != total:
            n += 2
            total, term = total + term, term * x * x / n
        return Fraction(1, 2) - Fraction(density * total)

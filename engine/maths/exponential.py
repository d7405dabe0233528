"""exp and its kin."""

from fillox.engine.core.formats import FLOAT32, FLOAT64, FloatFormat
from fillox.engine.ir.lanes import F32, Lanes, clamp, fma, polynomial, select
from fillox.engine.maths.coefficients import EXP
from fillox.engine.maths.precise import LN2


def _format_of(x: Lanes) -> FloatFormat:
    return FLOAT32 if x.kind == F32 else FLOAT64


def _reduce(x: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """(e^r - 1) / r, r and the integer j, where x = j ln 2 + r."""
    working = _format_of(x)
    ln2 = working.round(LN2)
    # Adding this rounds to a whole number, and leaves that number in the low bits.
    rounder = x.like(float(3 << (working.precision - 2)))
    shifted = fma(x, float(working.round(1 / LN2)), rounder)
    doublings = shifted - rounder
    rest = fma(doublings, float(working.round(ln2 - LN2)), fma(doublings, float(-ln2), x))
    return polynomial(rest, EXP[working.bits]), rest, shifted.bits() - rounder.bits()


def _in_two(x: Lanes) -> tuple[Lanes, Lanes]:
    """Two factors of e^x, since a single power of two would leave the normal range at both ends."""
    working, (slope, rest, doublings) = _format_of(x), _reduce(x)
    biased = doublings + 2 * working.max_exponent
    first, second = (e << working.precision - 1 for e in (biased >> 1, biased - (biased >> 1)))
    return fma(slope, rest, 1.0) * first.bits_as_float(), second.bits_as_float()


def exp(x: Lanes) -> Lanes:
    """For an x whose result does not overflow. It underflows gradually, and to 0 in the end.

    The worst relative error is 0.86 eps in float32, at the float with bits 0xc2af5c63.
    """
    vanishing = -104.0 if x.kind == F32 else -746.0
    first, second = _in_two(select(x < vanishing, vanishing, x))
    return first * second


def scaled_exp(x: Lanes, factor: Lanes) -> Lanes:
    """factor * e^x for any x, even if e^x alone is out of range. It can be infinite."""
    furthest = 173.0 if x.kind == F32 else 1415.0
    first, second = _in_two(clamp(x, -furthest, furthest))
    return select(x < -furthest, 0.0, first * factor * second)


def expm1(x: Lanes) -> Lanes:
    """e^x - 1 for any x, with full relative accuracy next to 0. It can be infinite."""
    working = _format_of(x)
    slope, rest, doublings = _reduce(clamp(x, -80.0, 89.0 if x.kind == F32 else 710.0))
    half = (doublings + (working.max_exponent - 1) << working.precision - 1).bits_as_float()
    return fma(slope * rest, half, half - 0.5) * 2.0

"""exp, for arguments whose result does not overflow."""

from fillox.engine.core.formats import FLOAT32, FLOAT64
from fillox.engine.ir.lanes import F32, Lanes, fma, polynomial, select
from fillox.engine.maths.coefficients import EXP
from fillox.engine.maths.precise import LN2


def exp(x: Lanes) -> Lanes:
    """Underflows gradually, and to 0 in the end.

    The worst relative error is 0.86 eps in float32, at the float with bits 0xc2af5c63.
    """
    working, vanishing = (FLOAT32, -104.0) if x.kind == F32 else (FLOAT64, -746.0)
    fraction_bits, ln2 = working.precision - 1, working.round(LN2)
    x = select(x < vanishing, vanishing, x)
    # Adding this rounds to a whole number, and leaves that number in the low bits.
    rounder = x.like(float(3 << (fraction_bits - 1)))
    shifted = fma(x, float(working.round(1 / LN2)), rounder)
    doublings = shifted - rounder
    rest = fma(doublings, float(working.round(ln2 - LN2)), fma(doublings, float(-ln2), x))
    reduced = fma(polynomial(rest, EXP[working.bits]), rest, 1.0)
    # Two factors, since a single power of two would leave the normal range at both ends.
    biased = shifted.bits() - rounder.bits() + 2 * working.max_exponent
    first, second = (e << fraction_bits for e in (biased >> 1, biased - (biased >> 1)))
    return reduced * first.bits_as_float() * second.bits_as_float()

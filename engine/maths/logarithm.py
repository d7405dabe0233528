"""-log2, with full relative accuracy next to 1."""

from fillox.engine.ir.lanes import F32, Lanes, fma, polynomial, select, width
from fillox.engine.maths.coefficients import LOG

ROOT_TWO_FRACTION = 0x3504F3
"""The fraction field of float32's sqrt(2), where a mantissa is halved to lie next to 1."""


def minus_log2_reduced(ratio: Lanes, halvings: Lanes) -> Lanes:
    """-log2(m / 2^halvings), given ratio = (m - 1) / (m + 1) for an m within sqrt(2) of 1."""
    return fma(polynomial(ratio * ratio, LOG[width(ratio.kind)]), ratio, halvings)


def nearest_power_of_two(x: Lanes) -> tuple[Lanes, Lanes]:
    """2^-k and k, with x * 2^k within sqrt(2) of 1. For x a positive normal float."""
    if x.kind == F32:
        exponent = (x.bits() + (0x7FFFFF - ROOT_TWO_FRACTION)) >> 23
        return (exponent << 23).bits_as_float(), (127 - exponent).signed_to_float()
    exponent = (x.bits() + ((0x7FFFFF - ROOT_TWO_FRACTION) << 29)) >> 52
    # AVX2 cannot convert 64-bit integers, so the exponent is planted in the fraction of 2^52.
    planted = (exponent | 0x433 << 52).bits_as_float()
    return (exponent << 52).bits_as_float(), float((1 << 52) + 1023) - planted


def minus_log2(x: Lanes, deficit: Lanes) -> Lanes:
    """-log2(x) for a positive normal x, given deficit = 1 - x, worked out separately."""
    power, halvings = nearest_power_of_two(x)
    difference = select(halvings == 0.0, 0.0 - deficit, x - power)
    return minus_log2_reduced(difference / (x + power), halvings)


def minus_log2_of(x: Lanes) -> Lanes:
    """The same, for an x that is taken as exact."""
    return minus_log2(x, 1.0 - x)

"""Correct rounding and fused multiply-add, which NumPy lacks."""

import math
from fractions import Fraction

import ml_dtypes
import mpmath
import numpy as np


def exact(x):
    """Any finite number as a Fraction."""
    if isinstance(x, mpmath.mpf):
        return Fraction(*mpmath.libmp.to_rational(x._mpf_))
    return Fraction(x if isinstance(x, int | Fraction) else float(x))


def rounded(x, dtype, direction=round):
    """`[x]`: to nearest even, or by `math.floor` or `math.ceil`."""
    x, info = exact(x), ml_dtypes.finfo(dtype)
    exponent = x.numerator.bit_length() - x.denominator.bit_length()
    exponent -= abs(x) < Fraction(2) ** exponent
    step = Fraction(2) ** (max(exponent, info.minexp) - info.nmant)
    size = abs(direction(x / step) * step)
    size = math.inf if size > exact(info.max) else float(size)
    return np.dtype(dtype).type(-size if x < 0 else size)


def scaled(integers, exponent, dtype):
    """`[integer * 2^exponent]` for each of some Python ints. None is near the dtype's limits."""
    # The conversion to float64 is the only rounding there, and is exact for float32's 33 bits.
    return np.ldexp(np.array(integers, object).astype(np.float64), exponent).astype(dtype)


def fma(a, b, c):
    a, b, c = np.broadcast_arrays(a, b, np.asarray(c, np.result_type(a, b)))
    with np.errstate(all="ignore"):
        if a.dtype == np.float64:
            return _fma64(a, b, c)
        return _odd_sum(a.astype(np.float64) * b, c.astype(np.float64)).astype(np.float32)


def _two_sum(a, b):
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def _odd_sum(a, b):
    """Rounded to odd, which makes a second rounding harmless."""
    total, error = _two_sum(a, b)
    move = (abs(error) > 0) & (total.view(np.int64) % 2 == 0)
    return np.where(move, np.nextafter(total, np.copysign(np.inf, error)), total)


def _halves(x):
    spread = x * (2.0**27 + 1)
    high = spread - (spread - x)
    return high, x - high


def _fma64(a, b, c):
    """Boldo and Melquiond's emulation, or fractions where a step of it could leave the range."""
    (a1, a0), (b1, b0), product = _halves(a), _halves(b), a * b
    total, error = _two_sum(c, product)
    total = total + _odd_sum(error, ((a1 * b1 - product) + a1 * b0 + a0 * b1) + a0 * b0)
    operands = np.stack([a, b, c])
    total = np.where((total == 0) | ~np.isfinite(total), product + c, total)
    is_extreme = (abs(np.frexp(operands)[1]) > 400).any(0) & np.isfinite(operands).all(0)
    total[is_extreme] = list(map(_exact_fma, *operands[:, is_extreme].tolist()))
    return total


def _exact_fma(a, b, c):
    (an, ad), (bn, bd), (cn, cd) = a.as_integer_ratio(), b.as_integer_ratio(), c.as_integer_ratio()
    numerator = an * bn * cd + cn * ad * bd
    try:
        return numerator / (ad * bd * cd) if numerator else a * b + c
    except OverflowError:
        return math.inf if numerator > 0 else -math.inf


def poly(coefficients, x):
    total = np.full_like(x, coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = fma(total, x, coefficient)
    return total

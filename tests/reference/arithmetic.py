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
    if a.dtype == np.float64:
        return np.array(list(map(_fma64, a.tolist(), b.tolist(), c.tolist())))
    product, c = a.astype(np.float64) * b, c.astype(np.float64)
    total = product + c
    part = total - product
    error = (product - (total - part)) + (c - part)
    # Rounding to odd first makes the second rounding harmless.
    move = (error != 0) & (total.view(np.int64) % 2 == 0)
    odd = np.where(move, np.nextafter(total, np.copysign(np.inf, error)), total)
    return odd.astype(np.float32)


def _fma64(a, b, c):
    (an, ad), (bn, bd), (cn, cd) = a.as_integer_ratio(), b.as_integer_ratio(), c.as_integer_ratio()
    numerator = an * bn * cd + cn * ad * bd
    return numerator / (ad * bd * cd) if numerator else a * b + c


def poly(coefficients, x):
    total = np.full_like(x, coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = fma(total, x, coefficient)
    return total

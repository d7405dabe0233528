"""The samplers' page: "TruncatedNormal with arrays", before its rounding and clamp."""

import numpy as np

from fillox.engine.maths.coefficients import TAIL_DENOMINATOR, TAIL_NUMERATOR
from tests.reference.arithmetic import exact, fma, poly, rounded, scaled
from tests.reference.functions import exp, expm1
from tests.reference.logarithm import log_of_float
from tests.reference.shapes import LN2

N, D = TAIL_NUMERATOR[64], TAIL_DENOMINATOR[64]
TOP = N[-1] / D[-1]
E = [rounded(exact(n) - exact(TOP) * exact(d), np.float64) for n, d in zip(N, D, strict=True)]


def both(coefficients, x, y):
    value, rise = np.full_like(x, coefficients[-1]), np.zeros_like(x)
    for c in coefficients[-2::-1]:
        value, rise = fma(y, value, c), fma(x, rise, value)
    return value, rise


def slope(x, y):
    (above, rise), (under, run) = both(E, x, y), both(D, x, y)
    return fma(x - 1, fma(-(above / under), run, rise) / poly(D, x), above / under) + TOP


def gain(t, w):
    g = w * 0.75
    for _ in range(4):
        g = g - fma(g, slope(t, t + g), -w) / slope(t + g, t + g)
    return g


def truncated_normal(at, mean, std, low, high):
    def side(length):
        g = gain(t0, np.minimum(length / std, 40))
        log = g * (g + (t0 + t0)) * -LN2
        return -expm1(log), exp(log)

    odd = at.word(0).word | 1
    v, rest, centred = (
        scaled(x, -at.n, np.float64) for x in (odd, 2**at.n - odd, odd - 2 ** (at.n - 1))
    )
    origin = np.clip(mean, low, high)
    distance = abs(origin - mean) / std
    t0 = gain(np.ones_like(v), distance) + 1
    (down, under), (up, over) = side(origin - low), side(high - origin)
    span = up + down
    is_lopsided = np.minimum(up, down) * 4 < span
    y = np.where(is_lopsided, fma(v, up, -(rest * down)), fma(centred, span, (up - down) * 0.5))
    log = log_of_float(np.where(y < 0, fma(v, span, under), fma(rest, span, over)), abs(y))
    t = np.sqrt(fma(t0, t0, log))
    z = log / (t0 + t) * slope(t0, t)
    x = fma(np.where(y < 0, -z, z), std, origin)
    is_flat = (high - low) / std * np.maximum(distance, 1) < 2.0**-55
    return np.where(is_flat, fma(v, high - low, low), x)

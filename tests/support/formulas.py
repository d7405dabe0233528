"""What each transform approximates, in mpmath, and how close it must come."""

from math import inf

import mpmath
import numpy as np

import fillox as fx
from tests.support import scripted

BOUNDS = {"Normal": 4, "Exponential": 4, "exp": 1, "LogNormal": 4, "TruncatedNormal": 8}
"""In eps times the unit that `exact_values` gives, in float32 and float64 alike."""

INTERVALS = [
    fx.TruncatedNormal(low=low, high=high)
    for low, high in [
        (-2, 2),
        (-0.5, 2.0625),
        (-3, 3),
        (-inf, inf),
        (-1, inf),
        (0, inf),
        (0, 2.0**-20),
        (1, 2),
        (5.5, 1e6),
        (-inf, -30),
        (64, inf),
    ]
]


def _quantile(a, b, v):
    if a + b < 0:
        return -_quantile(-b, -a, 1 - v)
    tail = mpmath.ncdf(-a) * (1 - v) + mpmath.ncdf(-min(b, 1000)) * v
    if tail > 0.5:
        return -beyond(1 - tail)
    return beyond(tail)


def beyond(tail):
    """Newton's method on the logarithm of the tail, which is concave, from above the root."""
    z, step = mpmath.sqrt(-2 * mpmath.log(tail)), 1
    while abs(step) > 1e-35:
        mass = mpmath.ncdf(-z)
        step = mpmath.log(mass / tail) * mass / mpmath.npdf(z)
        z += step
    return z


@mpmath.workdps(70)
def floor_of(rule):
    """Where a lopsided interval crosses the mean, errors follow its median and not the value."""
    a, b = map(mpmath.mpf, (rule.low, rule.high))
    return abs(_quantile(a, b, mpmath.mpf(0.5))) if a < 0 < b and a != -b else 0


def exact_values(rule, words, bits):
    """(value, unit of error) for each word, for a rule whose mean is 0 and whose scale is 1."""
    uniforms = [mpmath.ldexp(word | 1, -bits) for word in words]
    if isinstance(rule, fx.Exponential):
        return [(x, x) for x in (-mpmath.log(1 - v) for v in uniforms)]
    if isinstance(rule, fx.TruncatedNormal):
        a, b, floor = mpmath.mpf(rule.low), mpmath.mpf(rule.high), floor_of(rule)
        return [(z, max(abs(z), floor)) for z in (_quantile(a, b, v) for v in uniforms)]
    normals = []
    for v, angular in zip(uniforms[::2], words[1::2], strict=True):
        r, turn = mpmath.sqrt(-2 * mpmath.log(v)), mpmath.ldexp(angular, 1 - bits)
        normals += [(r * mpmath.cospi(turn), r), (r * mpmath.sinpi(turn), r)]
    if isinstance(rule, fx.LogNormal):
        return [(mpmath.exp(z), mpmath.exp(z) * (r + 0.25)) for z, r in normals]
    return normals


@mpmath.workdps(70)
def errors(rule, words, bits):
    """The engine's error at each word, in eps."""
    dtype = np.dtype(f"f{bits // 8}")
    values = scripted.transform(rule, dtype, scripted.as_planes(words, bits)).tolist()
    pairs = zip(values, exact_values(rule, words, bits), strict=True)
    return np.array([float(abs(x - z) / unit) for x, (z, unit) in pairs]) / np.finfo(dtype).eps

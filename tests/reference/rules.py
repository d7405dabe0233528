"""Each element-wise rule, as a function of its words."""

import math
from fractions import Fraction

import ml_dtypes
import mpmath
import numpy as np

from fillox.engine.maths.coefficients import COS, EXP, SIN
from tests.reference.arithmetic import exact, fma, poly, rounded, scaled
from tests.reference.logarithm import Words, log_of_words
from tests.reference.truncated import truncated_normal
from tests.reference.words import named, plane

with mpmath.workdps(120):
    LN2 = exact(mpmath.log(2))


def sample(positions, rule, dtype, *, seed, name="", rounds=10, generator="philox"):
    """The elements at these C-order positions of a whole tensor."""
    positions = np.asarray(positions, np.int64)
    flat = positions.ravel()
    pairs = np.stack([flat & ~1, flat | 1], axis=1).ravel()
    seed = named(seed, name, generator)
    values = transform(rule, dtype, lambda p: plane(seed, p, pairs, rounds, generator))
    return values[2 * np.arange(flat.size) + flat % 2].reshape(positions.shape)


def transform(rule, dtype, planes):
    """The values of consecutive pairs of elements, whose words on plane p are `planes(p)`."""

    def joined(*numbers):
        word = 0
        for number in numbers:
            word = (word << 32) + planes(number).astype(object)
        return word

    dtype = np.dtype(dtype)
    words = Words(joined(0, 1), 64) if dtype.itemsize == 8 else Words(joined(0), 32)
    match type(rule).__name__:
        case "Bits":
            values = words.word
        case "Bernoulli":
            values = joined(3, 4) < round(exact(rule.p) * 2**64)
        case "Integers":
            n = rule.high - rule.low
            offset = joined(0, 1) * n >> 64 if n <= 2**32 else joined(0, 1, 2) * n >> 96
            values = rule.low + offset
        case "Constant":
            values = constant(rule.value, dtype)
        case "Uniform" | "TruncatedNormal" if rule.low == rule.high:
            values = constant(rule.low + 0.0, dtype)
        case "Uniform":
            values = clamp(uniform(rule, words), *uniform_bounds(rule, dtype, words.real))
        case "Normal" if rule.std == 0:
            values = constant(rule.mean + 0.0, dtype)
        case "Normal":
            values = normal(rule.mean, rule.std, words)
        case "LogNormal":
            values = exp(normal(rule.mean, rule.sigma, words))
        case "Exponential":
            values = log_of_words(~words) * rounded(exact(rule.scale) * LN2, words.real)
        case "TruncatedNormal":
            flat = rule.std == 0
            values = constant(rule.mean + 0.0, dtype) if flat else truncated_normal(rule, words)
            values = clamp(values, *closed_bounds(rule, dtype))
    return np.broadcast_to(values, words.word.shape).astype(dtype)


def constant(value, dtype):
    if dtype.kind in "biu":
        return np.array(int(value), object)
    return np.array(rounded(value, dtype) if value and math.isfinite(value) else value, dtype)


def clamp(x, least, greatest):
    least, greatest = x.dtype.type(least) + 0, x.dtype.type(greatest) + 0
    return np.where(x < least, least, np.where(x > greatest, greatest, x))


def closed_bounds(rule, dtype):
    limit = float(ml_dtypes.finfo(dtype).max)
    return (
        rounded(max(rule.low, -limit), dtype, math.ceil),
        rounded(min(rule.high, limit), dtype, math.floor),
    )


def uniform(rule, words):
    u = scaled(words.word >> (words.n - words.precision), -words.precision, words.real)
    span = exact(rule.high) - exact(rule.low)
    shift = 1 if np.isfinite(rounded(span, words.real)) else 2
    return fma(u * shift, rounded(span / shift, words.real), rounded(rule.low, words.real))


def uniform_bounds(rule, dtype, real):
    highs = rule.high, rounded(rule.high, dtype), rounded(rounded(rule.high, real), dtype)
    ceiling = min(map(exact, highs))
    greatest = rounded(ceiling - Fraction(1, 2**1100), dtype, math.floor)
    return -greatest if rule.low == -rule.high else rounded(rule.low, dtype, math.ceil), greatest


def normal(mean, std, words):
    n, real = words.n, words.real
    twice = 2 * words.word[1::2]
    h = (twice + 2 ** (n - 1)) >> n
    x = scaled(twice - (h << n), -n, real)
    radius = np.sqrt(log_of_words(Words(words.word[::2], n))) * rounded(std, real)
    radius = np.where(h % 2 == 1, -radius, radius)
    first = fma(radius, poly(COS[n], x * x), rounded(mean, real))
    second = fma(radius, poly(SIN[n], x * x) * x, rounded(mean, real))
    return np.stack([first, second], axis=1).ravel()


def exp(x):
    real, n = x.dtype.type, 8 * x.itemsize
    x = np.maximum(x, -104 if n == 32 else -746)
    ln2, inverse = rounded(LN2, real), exact(rounded(1 / LN2, real))
    j = np.array([round(exact(each) * inverse) for each in x])
    r = fma(j.astype(real), rounded(exact(ln2) - LN2, real), fma(j.astype(real), -ln2, x))
    return np.ldexp(fma(poly(EXP[n], r), r, 1), j.astype(np.int32))

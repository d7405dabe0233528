"""The samplers' page: the floats of "Without rejection", and "Gammas".

Each rule takes `Elements`, and its parameters as float64 arrays with a value for each element.
"""

from fractions import Fraction

import mpmath
import numpy as np

from fillox.engine.maths.coefficients import TAIL_NUMERATOR
from tests.reference.arithmetic import fma, rounded
from tests.reference.functions import (
    centred,
    deviance,
    exp,
    expm1,
    fold,
    log_of_one,
    scaled_exp,
    signed,
    sine,
)
from tests.reference.logarithm import log_of_float, log_of_words
from tests.reference.rules import LN2 as EXACT_LN2
from tests.reference.truncated import offset

LN2 = float(EXACT_LN2)
with mpmath.workdps(60):
    ROOT_OF_2_LN2 = rounded(mpmath.sqrt(2 * mpmath.log(2)), np.float64)


def laplace(at, loc, scale):
    word = at.word(0)
    return fma(signed(word, log_of_words(fold(word))), at.real(scale * LN2), at.real(loc))


def logistic(at, loc, scale):
    word = at.word(0)
    f, g = fold(word).v(), (~fold(word)).v()
    t = 1 / (g + 1)
    return fma(signed(word, log_of_float(f * t, (g + g) * t)), at.real(scale * LN2), at.real(loc))


def gumbel(at, loc, scale):
    log = log_of_one(log_of_words(at.word(0)) * rounded(EXACT_LN2, at.real))
    return fma(log, at.real(scale * LN2), at.real(loc))


def cauchy(at, loc, scale):
    word = at.word(0)
    return fma(sine(centred(word)) / sine(fold(word).v() * 0.5), at.real(scale), at.real(loc))


def weibull(at, a, scale):
    log = log_of_one(log_of_words(~at.word(0)) * rounded(EXACT_LN2, at.real))
    power = at.real(-LN2 / np.maximum(a, 2.0**-12))
    return scaled_exp(log * power, at.real(np.where(a == 0, 0, scale)))


def pareto(at, a):
    return expm1(log_of_words(~at.word(0)) * at.real(LN2 / a))


def rayleigh(at, scale):
    return np.sqrt(log_of_words(~at.word(0))) * at.real(scale * ROOT_OF_2_LN2)


def student_t(at, df):
    df = np.minimum(df, 2.0**64)
    y = log_of_words(at.word(5)) * at.real(LN2 / df)
    radius = np.sqrt(expm1(y * -2) * at.real(df / (-2 * LN2)))
    return scaled_exp(y, sine(centred(at.word(0))) * radius)


def d_of(shape):
    return np.where(shape < 1, shape + 2 / 3, shape - 1 / 3)


def cube_attempt(first, second, c):
    """`t`, and whether it is rejected."""
    third, v = rounded(Fraction(1, 3), first.real), second.v()
    x = signed(first, offset(log_of_words(fold(first)), 1, 1, TAIL_NUMERATOR[first.n]))
    t = x * c
    gap = deviance(np.ones_like(t), t + 1, -t)
    log = fma(t * t, fma(t, -third, 0.5), -gap) * (third / (c * c))
    is_doubtful = v * np.minimum(fma(t, first.real(12), 12), 12) <= (x * t) * (x * t)
    return t, is_doubtful & ((t <= -1) | (v <= 1 - exp(log)))


def c_of(shape, real):
    return 1 / np.sqrt(real(np.minimum(d_of(shape), 2.0**120) * 9))


def cube(at, p, shape):
    c = c_of(shape, at.real)
    t, left = np.zeros_like(c), np.arange(c.size)
    for k in range(16):
        words = at[left].own(p + 4 + 4 * k) if k else (at.word(p), at.word(p + 2))
        tried, is_rejected = cube_attempt(*words, c[left])
        t[left] = np.where(is_rejected, 0, tried)
        if not (left := left[is_rejected]).size:
            break
    return np.where(t < -0.25, (t + 1) * (t + 1) * (t + 1), fma(fma(t + 3, t, 3), t, 1))


def h(at, p):
    return log_of_words(at.word(p + 4))


def gamma(at, shape, scale):
    x = cube(at, 8, shape) * at.real(d_of(shape) * scale)
    return np.where(shape < 1, scaled_exp(h(at, 8) * at.real(-LN2 / shape), x), x)


def chi_square(at, df):
    return gamma(at, df * 0.5, 2)


def beta(at, a, b):
    da, db, least = d_of(a), d_of(b), np.minimum(a, b)
    x = cube(at, 8, a) * at.real(da / np.maximum(da, db))
    y = cube(at, 80, b) * at.real(db / np.maximum(da, db))
    share_a, share_b = (at.real(np.where(shape < 1, least / shape, 0)) for shape in (a, b))
    lead = h(at, 80) * share_b - h(at, 8) * share_a
    s = -abs(lead) * at.real(np.minimum(LN2 / least, 2.0 ** (127 if at.n == 32 else 1023)))
    x, y = np.where(lead < 0, scaled_exp(s, x), x), np.where(lead > 0, scaled_exp(s, y), y)
    return x / (x + y)


def dirichlet(at, alpha):
    """`alpha` is a matrix of whole rows, and `at` their elements in order."""
    flat = alpha.ravel()
    e = np.where(flat < 1, h(at, 8) * (-LN2 / 2.0**64 / flat), 0).reshape(alpha.shape)
    behind = (e - e.max(axis=1, keepdims=True)).ravel() * 2.0**64
    sums = terms = scaled_exp(behind, cube(at, 8, flat) * d_of(flat)).reshape(alpha.shape)
    while (length := sums.shape[1]) > 1:
        runs = [sums[:, i : i + 64].cumsum(axis=1)[:, -1] for i in range(0, length, 64)]
        sums = np.stack(runs, axis=1)
    return at.real(terms / sums)

"""The page's "TruncatedNormal", before its clamp."""

from fractions import Fraction

import mpmath
import numpy as np

from fillox.engine.maths import coefficients as tables
from tests.reference.arithmetic import exact, fma, poly, rounded
from tests.reference.logarithm import log_of_float


def upper_tail(z):
    # mpmath's erfc overflows on huge arguments. Beyond 1000 the result cannot reach any value.
    return mpmath.erfc(z / mpmath.sqrt(2)) / 2 if z < 1000 else mpmath.mpf(0)


def standardised(rule):
    """`a` and `b`. Differences of floats are exact at this precision."""
    with mpmath.workprec(2200):
        return [(mpmath.mpf(x) - rule.mean) / rule.std for x in (rule.low, rule.high)]


def case(rule, precision):
    a, b = standardised(rule)
    if (b - a) * max(1, -a, b) < 2.0 ** -(precision + 2):
        return flat
    if -33 / 16 <= a < 0 < b <= 33 / 16:
        return bulk
    return central if a < 0 < b else tail


@mpmath.workdps(120)
def truncated_normal(rule, words):
    return case(rule, words.precision)(rule, words, lambda x: rounded(x, words.real))


def flat(rule, words, once):
    return fma(words.v(), once(exact(rule.high) - exact(rule.low)), once(rule.low))


def _centred(rule, words, once):
    a, b = standardised(rule)
    below, above = 2 * upper_tail(-a), 2 * upper_tail(b)
    span = once(2 - below - above)
    y = fma(words.v(minus=2 ** (words.n - 1)), span, once((below - above) / 2))
    return y, span, once(below), once(above)


def bulk(rule, words, once):
    y, *_ = _centred(rule, words, once)
    s = fma(y, y, -1)
    z = y * poly(tables.BULK_NUMERATOR[words.n], s) / poly(tables.BULK_DENOMINATOR[words.n], s)
    return fma(z, once(rule.std), once(rule.mean))


def offset(log, h, t0, numerator):
    t = np.sqrt(log + h)
    return log * poly(numerator, t) / ((t + t0) * poly(tables.TAIL_DENOMINATOR[8 * t.itemsize], t))


def central(rule, words, once):
    y, span, below, above = _centred(rule, words, once)
    x = np.where(np.signbit(y), fma(words.v(), span, below), fma((~words).v(), span, above))
    z = offset(log_of_float(x, abs(y)), 1, 1, tables.TAIL_NUMERATOR[words.n])
    return fma(np.where(np.signbit(y), -z, z), once(rule.std), once(rule.mean))


def tail(rule, words, once):
    (a, b), near, scale = standardised(rule), rule.low, rule.std
    if a < 0:
        a, b, near, scale, words = -b, -a, rule.high, -rule.std, ~words
    h = -mpmath.log(upper_tail(a), 2)
    t0 = exact(mpmath.sqrt(h))
    beyond = upper_tail(b) / upper_tail(a)
    inside = once(1 - beyond)
    log = log_of_float(fma((~words).v(), inside, once(beyond)), words.v() * inside)
    quotient = [once(term) for term in _divided_difference(t0, words.n)]
    return fma(offset(log, once(h), once(t0), quotient), once(scale), once(near))


def _divided_difference(t0, n):
    """The coefficients of D(t) (R(t) - R(t0)) / (t - t0)."""
    polynomial = np.polynomial.polynomial
    top = polynomial.polymul([Fraction(-1), 1], list(map(exact, tables.TAIL_NUMERATOR[n])))
    bottom = np.array(list(map(exact, tables.TAIL_DENOMINATOR[n])))
    at_t0 = polynomial.polyval(t0, top) / polynomial.polyval(t0, bottom)
    return polynomial.polydiv(polynomial.polysub(top, at_t0 * bottom), [-t0, 1])[0]

"""The samplers' page: "Counts" and `Geometric`. Each rule gives an array of Python ints."""

import numpy as np

from tests.reference.arithmetic import fma
from tests.reference.functions import centred, deviance, exp, log_of_one, stirling
from tests.reference.logarithm import log_of_float, log_of_words
from tests.reference.shapes import LN2, gamma


def whole(x):
    return np.array([int(each) for each in x], object)


def geometric(at, p):
    x = log_of_words(~at.word(0)) * (1 / log_of_float(1 - p, p))
    count = whole(np.where(p == 1, 0, np.minimum(x, 2.0**64)))
    return 1 + np.where(p < 2.0**-34, count >> 16 << 16 | whole(at.plane(2) >> 16), count)


def search(at, first, ratio):
    v, count = at.own(80)[0].v(), np.zeros(first.size, int)
    k, mass, total, goes_on = 0, first, first, np.ones(first.size, bool)
    while goes_on.any():
        mass = mass * (ratio(k) * (1 / (k + 1)))
        goes_on &= (v > total) & (total + mass > total)
        total, k, count = total + mass, k + 1, count + goes_on
    return whole(count)


def hat(m, p):
    """`a`, `b`, what is added to `j` before its floor, and the factor of `[v]`."""
    sigma = np.sqrt(m * (1 - p))
    centre = (m - np.floor(m)) + fma(p, -0.875, 0.4375)
    return fma(sigma, 0.0625, -0.02), fma(sigma, 2.53, 1), centre, fma(sigma, 2.825, 1.5)


def surprise(j, m, n=None):
    """And whether `j` is out of range."""
    base = np.floor(m)
    z, e = base + (j + 0.5), (j + 0.5) - (m - base)
    total, is_outside = deviance(z, m, e) + stirling(z), (z < 0) | (j > 2**50)
    if n is None:
        return total, is_outside
    y = (n - base) - (j - 0.5)
    return total + (deviance(y, (n + 1) - m, -e) + stirling(y)), is_outside | (y < 0)


def reject_attempt(first, second, m, p, n=None):
    """`j`, and whether it is rejected."""
    (a, b, centre, height), u = hat(m, p), centred(first)
    edge = 0.5 - abs(u)
    j = np.floor(fma((a + a) / edge + b, u, centre))
    total, is_outside = surprise(j, m, n)
    is_above = second.v() * height * (edge * edge) >= fma(b, edge * edge, a) * exp(-total)
    return j, is_outside | is_above


def reject(at, *parameters):
    m = parameters[0]
    j, left = np.zeros_like(m), np.arange(m.size)
    for k in range(44):
        words = at[left].own(80 + 4 * k)
        tried, is_rejected = reject_attempt(*words, *(x[left] for x in parameters))
        j[left] = np.where(is_rejected, 0, tried)
        if not (left := left[is_rejected]).size:
            break
    return whole(np.floor(m)) + whole(j)


def either(condition, if_so, if_not, *arguments):
    """Each function gets only its own elements."""
    count = np.empty(condition.size, object)
    for where, method in (condition, if_so), (~condition, if_not):
        if where.any():
            count[where] = method(*(x[where] for x in arguments))
    return count


def poisson(at, lam):
    def small(at, lam):
        return search(at, exp(-lam), lambda k: lam)

    return either(lam < 16, small, lambda at, lam: reject(at, lam, 0 * lam), at, lam)


def binomial(at, exact_n, p):
    def small(at, m, q, n):
        first = exp(n * log_of_float(1 - q, q) * -LN2)
        return search(at, first, lambda k: (n - k) * (q / (1 - q)))

    n, q = exact_n.astype(np.float64), np.minimum(p, 1 - p)
    m = (n + 1) * q
    count = either(m < 16, small, reject, at, m, q, n)
    return np.where(p > 0.5, whole(exact_n) - count, count)


def negative_binomial(at, n, p):
    def small(at, n, p):
        return search(at, exp(n * log_of_one(p) * -LN2), lambda k: (n + k) * (1 - p))

    def mixture(at, n, p):
        return poisson(at, np.minimum(gamma(at, n, (1 - p) / p), 3 * 2.0**62))

    return either((n * (1 - p) < p * 16) & (p >= 1 / 8), small, mixture, at, n, p)

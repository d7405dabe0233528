"""The page's "Floating-point conventions" and "Logarithm"."""

from dataclasses import dataclass

import numpy as np

from fillox.engine.maths.coefficients import LOG
from tests.reference.arithmetic import fma, poly, scaled

C = float.fromhex("0x1.6a09e8p0")


@dataclass
class Words:
    """Words of `n` bits, as an array of Python ints."""

    word: np.ndarray
    n: int

    @property
    def real(self):
        return np.float32 if self.n == 32 else np.float64

    @property
    def precision(self):
        return 24 if self.n == 32 else 53

    def __invert__(self):
        return Words(2**self.n - 1 - self.word, self.n)

    def v(self, minus=0):
        """`[v - minus / 2^n]`."""
        return scaled((self.word | 1) - minus, -self.n, self.real)


def halvings(x):
    fraction, exponent = np.frexp(x.astype(np.float64))
    return -exponent + (fraction < C / 2)


def reduced(s, k):
    return fma(poly(LOG[8 * s.itemsize], s * s), s, k)


def log_of_words(words):
    """`L(v)`."""
    if words.n == 32:
        k = halvings((scaled(words.word >> 1, 0, np.float32) + 0.5) * 2.0**-31)
        f = scaled(((words.word | 1) << k.astype(object)) - 2**32, 0, np.float32)
        return reduced(f / (f + 2.0**33), k)
    k = halvings(words.v())
    return reduced(words.v(minus=1 << (64 - k).astype(object)) / (words.v() + np.ldexp(1.0, -k)), k)


def log_of_float(x, d):
    """`L2(x, d)`."""
    k = halvings(x)
    power = np.ldexp(np.ones_like(x), -k)
    return reduced(np.where(k == 0, 0 - d, x - power) / (x + power), k)

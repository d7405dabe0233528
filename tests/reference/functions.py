"""The samplers' page: its conventions and "Functions"."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction

import mpmath
import numpy as np

from fillox.engine.maths.coefficients import EXP, SIN
from tests.reference.arithmetic import exact, fma, poly, rounded
from tests.reference.logarithm import Words, log_of_float
from tests.reference.rules import LN2

SERIES = [-1 / 24, 7 / 2880, -31 / 40320, 127 / 215040, -511 / 608256, 1414477 / 738017280]


@mpmath.workdps(60)
def _exact_stirling(k):
    z = mpmath.mpf(k) + 0.5
    approximation = mpmath.sqrt(2 * mpmath.pi) * (z / mpmath.e) ** z
    return rounded(mpmath.log(mpmath.factorial(k) / approximation), np.float64)


SMALL_STIRLING = np.array([_exact_stirling(k) for k in range(8)])


@dataclass
class Elements:
    """Some elements of a stream, whose words have `n` bits."""

    blocks: Callable
    """(planes, block numbers) -> the four outputs of each."""
    positions: np.ndarray
    n: int

    @property
    def real(self):
        return np.float32 if self.n == 32 else np.float64

    def __getitem__(self, which):
        return replace(self, positions=self.positions[which])

    def plane(self, p):
        return np.choose(self.positions % 4, self.blocks(p, self.positions // 4))

    def _joined(self, high, low):
        return Words((high if self.n == 32 else high << 32 | low).astype(object), self.n)

    def word(self, p):
        return self._joined(self.plane(p), self.plane(p + 1))

    def own(self, p):
        outputs = self.blocks(p + self.positions % 4, self.positions // 4)
        return self._joined(*outputs[:2]), self._joined(*outputs[2:])


def top_bit(words):
    return words.word >> (words.n - 1) == 1


def fold(words):
    return Words(2 * np.where(top_bit(words), (~words).word, words.word), words.n)


def signed(words, x):
    return np.where(top_bit(words), x, -x)


def centred(words):
    """`[v - 1/2]`."""
    return words.v(minus=2 ** (words.n - 1))


def log_of_one(x):
    """`L1(x)`."""
    return log_of_float(x, 1 - x)


def sine(x):
    return poly(SIN[8 * x.itemsize], x * x) * x


def _reduction(x):
    """`j`, `r` and `poly(EXP, r)`."""
    real = x.dtype.type
    # Floats of this size are whole, so the sum is rounded to an integer, with ties to even.
    ln2, whole = rounded(LN2, real), real(1.5 * 2 ** np.finfo(real).nmant)
    j = fma(x, rounded(1 / LN2, real), whole) - whole
    r = fma(j, rounded(exact(ln2) - LN2, real), fma(j, -ln2, x))
    return j.astype(np.int32), r, poly(EXP[8 * x.itemsize], r)


def exp(x):
    j, r, series = _reduction(np.maximum(x, -104 if x.itemsize == 4 else -746))
    return np.ldexp(fma(series, r, 1), j)


def scaled_exp(x, y):
    limit, one = 173 if x.itemsize == 4 else 1415, x.dtype.type(1)
    j, r, series = _reduction(np.clip(x, -limit, limit))
    value = fma(series, r, 1) * np.ldexp(one, j // 2) * y * np.ldexp(one, -(-j // 2))
    return np.where(x < -limit, 0, value)


def expm1(x):
    j, r, series = _reduction(np.clip(x, -80, 89 if x.itemsize == 4 else 710))
    power = np.ldexp(x.dtype.type(1), j - 1)
    return fma(series * r, power, power - 0.5) * 2


def deviance(z, m, e):
    real, integer = z.dtype.type, f"i{z.itemsize}"
    fraction_bits = np.finfo(real).nmant
    k = (z.view(integer) - m.view(integer) + (1 << fraction_bits - 1)) >> fraction_bits
    odd = [rounded(Fraction(1, 2 * i + 3), real) for i in range(4 if z.itemsize == 4 else 10)]
    near = np.ldexp(m, k.astype(np.int32))
    gap = m - near
    s = (e + gap) / (z + near)
    inner = fma((z + z) * (s * s), poly(odd, s * s), e + gap)
    return fma(s, inner, fma(z * k.astype(real), rounded(LN2, real), gap))


def stirling(z):
    t = 1 / z
    small = SMALL_STIRLING[np.clip(np.nan_to_num(z), 0, 7).astype(int)]
    return np.where(z < 8, small, poly(SERIES, t * t) * t)

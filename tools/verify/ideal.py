"""The samplers' methods in exact arithmetic, from their published forms. Use 60 digits."""

from functools import cache

import mpmath
from mpmath import mpf

from tests.support.formulas import beyond

CUBE_ATTEMPTS, REJECT_ATTEMPTS = 16, 44


def unit(word, bits):
    """The v of a uint64's leading bits."""
    return mpmath.ldexp(int(word) >> 64 - bits | 1, -bits)


@cache
def normal(word, bits):
    w = mpmath.ldexp(2 * (int(word) >> 64 - bits) + 1, -bits - 1)
    return beyond(1 - w) if w > 0.5 else -beyond(w)


def centre(shape):
    return mpf(shape) + (shape < 1) - mpf(1) / 3


def cube_attempt(word, bits, shape):
    """The cube root of what Marsaglia and Tsang propose, and the chance that they accept it."""
    x, d = normal(word, bits), centre(shape)
    if (root := 1 + x / mpmath.sqrt(9 * d)) <= 0:
        return root, mpf(0)
    return root, mpmath.exp(x * x / 2 + d * (1 - root**3 + 3 * mpmath.log(root)))


def cube_failure(shape):
    d = centre(shape)
    area = mpmath.loggamma(d + mpf(1) / 3) + d + (mpf(1) / 6 - d) * mpmath.log(d)
    return 1 - mpmath.exp(area) / mpmath.sqrt(2 * mpmath.pi)


def gammas(words, plane, bits, shapes):
    """For each element, its gamma, and by how much the method magnifies a rounding error."""
    attempts = [(words.word(plane), words.word(plane + 2))]
    attempts += [words.own(plane + 4 + 4 * k) for k in range(1, CUBE_ATTEMPTS)]
    for i, (shape, shrinking) in enumerate(zip(shapes, words.word(plane + 4), strict=True)):
        for first, second in attempts:
            root, chance = cube_attempt(first[i], bits, shape)
            if 1 - unit(second[i], bits) < chance:
                break
        power = mpmath.log(unit(shrinking, bits)) / shape if shape < 1 else 0
        yield centre(shape) * root**3 * mpmath.exp(power), 1 / min(root, 1) - power


def _poisson(k, mean):
    return mpmath.exp(k * mpmath.log(mean) - mean - mpmath.loggamma(k + 1)) if k >= 0 else mpf(0)


class Hat:
    """That over a Poisson of this mean, or with `n` over a binomial, whose mean is (n + 1) p."""

    def __init__(self, mean, n=None):
        self.mean, self.n, p = mpf(mean), n, 0 if n is None else mpf(mean) / (n + 1)
        sigma = mpmath.sqrt(mean * (1 - p))
        self.a, self.b = sigma / 16 - mpf("0.02"), sigma * mpf("2.53") + 1
        self.middle, self.height = mean + (1 - 2 * p) * mpf(7) / 16, sigma * mpf("2.825") + 1.5
        # What it covers is the distribution, times this.
        self.area = mpmath.sqrt(2 * mpmath.pi * mean)
        if n is not None:
            self.area *= mpmath.sqrt(2 * mpmath.pi * (n + 1 - mean)) * _poisson(n, n + 1)

    def mass(self, k):
        if self.n is None:
            return _poisson(k, self.mean)
        rest = _poisson(self.n - k, self.n + 1 - self.mean)
        return _poisson(k, self.mean) * rest / _poisson(self.n, self.n + 1)

    def proposal(self, word):
        """The count is its whole part."""
        u = unit(word, 64) - 0.5
        return (2 * self.a / (0.5 - abs(u)) + self.b) * u + self.middle

    def chance(self, word, k):
        slope = self.b + self.a / (0.5 - abs(unit(word, 64) - 0.5)) ** 2
        return self.mass(k) * self.area * slope / self.height

    def failure(self):
        return 1 - self.area / self.height

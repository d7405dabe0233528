"""Where the kernels accept and where they move on to the next count, against mpmath.

Each threshold is found by bisecting a word, so it is that of the compiled code, shortcuts and all.
"""

from dataclasses import astuple
from itertools import accumulate, product

import mpmath
import numpy as np
from mpmath import mpf
from scipy import stats

import fillox as fx
from tools.verify import ideal
from tools.verify.chosen import ONES, SIZE, Words, least_word, varied_words
from tools.verify.report import ALPHA, verdict, within

SHAPES = {32: [0.5, 1, 1.25, 2.5, 30, 1e4, 1e10], 64: [0.5, 1, 1.25, 2.5, 30, 1e4, 1e10, 1e24]}
COUNTS = [
    *map(fx.Poisson, [16, 16.5, 33.3, 1e3, 1e9, 1e15, 9e18]),
    *(fx.Binomial(*x) for x in [(31, 0.5), (255, 0.0625), (1023, 0.3), (2**40 - 1, 2.0**-36)]),
    fx.Binomial(2**53 - 1, 0.3),
]
"""(n + 1) p is exact in each, since to round it is to round p."""
BOUND = 32
"""On the error of a probability, in eps."""
_UP, _DOWN = 3 << 62, 1 << 62
"""First words that propose values far enough apart to tell, and that every rule can accept."""


class _Attempts:
    """A rule whose attempts can be given their words. `lenient` is a second word that accepts."""

    def __init__(self, rule, dtype):
        self.rule, self.dtype, self.words = rule, dtype, Words()
        self.is_cube = isinstance(rule, fx.Gamma)
        self.lenient = ONES if self.is_cube else 0
        self.words.set_word(12, ONES)

    def set(self, k, first, second):
        if not self.is_cube:
            self.words.set_own(80 + 4 * k, first, second)
        elif k:
            self.words.set_own(12 + 4 * k, first, second)
        else:
            self.words.set_word(8, first)
            self.words.set_word(10, second)

    def values(self, k, first, second):
        self.set(k, first, second)
        return self.words.sample(self.rule, self.dtype)

    def accepts(self, first, second):
        """Whether the first attempt does, which is when the next one changes nothing."""
        self.set(0, first, second)
        return self.values(1, _UP, self.lenient) == self.values(1, _DOWN, self.lenient)

    def most(self):
        """How many it makes. Each in turn is given words that accept, and then ones that do not."""
        k = 0
        while (self.values(k, _UP, self.lenient) != self.values(k, _DOWN, self.lenient)).all():
            self.set(k, 0, ONES - self.lenient)
            k += 1
            if 80 + 4 * k == 256:
                break
        return k

    def failures(self, rounds):
        words = np.random.default_rng(1).integers(1 << 64, size=(rounds, 2, SIZE), dtype="u8")
        return sum(np.count_nonzero(~self.accepts(*pair)) for pair in words)


def _close(name, found, right, bits, should_fail=False):
    """`found` has the words at which the kernel's answer changes, and `right` where it should."""
    errors = [abs(mpmath.ldexp(int(x), -64) - y) for x, y in zip(found, right, strict=False)]
    error = float(max(errors)) / float(np.finfo(f"float{bits}").eps)
    return within(name, error, BOUND, f"{error:.2f} eps, of {len(errors):,}", should_fail)


def cube(shape, bits, taken_for=None):
    attempts, firsts = _Attempts(fx.Gamma(shape), f"float{bits}"), varied_words(bits)
    found = least_word(lambda seconds: attempts.accepts(firsts, seconds), bits)
    right = [1 - ideal.cube_attempt(x, bits, taken_for or shape)[1] for x in firsts]
    name = f"acceptance of {attempts.rule}, float{bits}"
    return _close(name, found, right, bits, bool(taken_for))


def _hat(rule):
    if isinstance(rule, fx.Poisson):
        return ideal.Hat(rule.lam)
    return ideal.Hat((rule.n + 1) * mpf(rule.p), rule.n)


def count(rule, taken_for=None):
    attempts, firsts, hat = _Attempts(rule, "int64"), varied_words(64), _hat(taken_for or rule)
    found = least_word(lambda seconds: ~attempts.accepts(firsts, seconds))
    is_taken, counts = attempts.accepts(firsts, 0), attempts.values(0, firsts, 0).tolist()
    proposals = [hat.proposal(word) for word in firsts]
    ks = [
        k if x else int(mpmath.floor(y))
        for x, k, y in zip(is_taken, counts, proposals, strict=True)
    ]
    # Rounding can take a proposal at the very edge of a count's cell into the next.
    strays = (
        max(k - y, y - k - 1) / (abs(y - hat.mean) + 1) for k, y in zip(ks, proposals, strict=True)
    )
    is_placed = max(strays) <= 16 * 2.0**-52
    right = [hat.chance(word, k) for word, k in zip(firsts, ks, strict=True)]
    name = f"acceptance of {rule}"
    passed = _close(name, found, right, 64, bool(taken_for))
    return passed and (is_placed or verdict(False, f"{rule} proposes other counts"))


def running_out(rule, dtype, failure, everywhere, most):
    """`rule` is where an attempt is likeliest to fail, of all the chances in `everywhere`."""
    failed, made = _Attempts(rule, dtype).failures(250), _Attempts(rule, dtype).most()
    agrees = stats.binomtest(failed, 250 * SIZE, float(failure)).pvalue >= ALPHA
    exponent = float(made * mpmath.log(failure, 2))
    said = f"fails {float(failure):.3%} (seen {failed / 250 / SIZE:.3%}), and all {made} "
    is_sound = agrees and made == most and failure >= max(everywhere) and exponent < -64
    return verdict(is_sound, f"an attempt at {rule}, {dtype}: {said}2^{exponent:.1f}")


def attempts():
    cubes = [ideal.cube_failure(x) for x in np.geomspace(2.0**-30, 2.0**60, 900).tolist()]
    means = [*np.arange(16, 32, 1 / 8).tolist(), *np.geomspace(32, 4e18, 200).tolist()]
    hats = [ideal.Hat(mean) for mean in means]
    for mean, times in product(means, [2, 2.1, 2.5, 3, 5, 10, 100, 1e6]):
        hats.append(ideal.Hat(mean, int(mpmath.ceil(mean * times)) - 1))
    worst, rule = ideal.cube_failure(1), fx.Binomial(31, 0.5)
    return (
        running_out(fx.Gamma(1), "float32", worst, cubes, ideal.CUBE_ATTEMPTS)
        & running_out(fx.Gamma(1), "float64", worst, cubes, ideal.CUBE_ATTEMPTS)
        & running_out(
            rule, "int64", _hat(rule).failure(), map(ideal.Hat.failure, hats), ideal.REJECT_ATTEMPTS
        )
    )


def _masses(rule):
    """The chances of 0, 1, 2 and so on, from the textbook formulas."""
    if isinstance(rule, fx.Categorical):
        total = mpmath.fsum(weights := rule.weights.tolist())
        return [x / total for x in weights]
    if isinstance(rule, fx.Poisson):
        return [mpf(rule.lam) ** k * mpmath.exp(-rule.lam) / mpmath.factorial(k) for k in range(99)]
    n, p = map(mpf, astuple(rule))
    if isinstance(rule, fx.Binomial):
        return [mpmath.binomial(n, k) * p**k * (1 - p) ** (n - k) for k in range(99)]
    return [mpmath.binomial(n + k - 1, k) * (1 - p) ** k * p**n for k in range(500)]


def inversion(rule, taken_for=None):
    """The word at which each count gives way to the next, against the distribution function."""
    words, ks = Words(), np.arange(SIZE)
    if isinstance(rule, fx.Geometric):
        # A tiny p takes its low bits from another word.
        ks *= int(0.01 / rule.p) >> 16 << 16 or int(0.01 / rule.p) or 1
        right = [1 - (1 - mpf(rule.p)) ** int(k) for k in ks]
    else:
        right = accumulate(_masses(taken_for or rule))

    def is_past(word):
        words.set_word(0, word)
        words.set_own(80, word, 0)
        return words.sample(rule) > ks

    name = f"inversion of {rule}"[:60]
    return _close(name, least_word(is_past), right, 64, bool(taken_for))


@mpmath.workdps(60)
def main():
    passed = [cube(1, 32, 1 + 2.0**-14), cube(1, 64, 1 + 2.0**-43)]
    passed += [cube(shape, bits) for bits, shapes in SHAPES.items() for shape in shapes]
    passed += [
        count(fx.Poisson(16.5), fx.Poisson(16.5 + 2.0**-40)),
        *map(count, COUNTS),
        attempts(),
    ]
    passed.append(inversion(fx.Poisson(4), fx.Poisson(4 + 2.0**-40)))
    for rule in (
        *map(fx.Poisson, [1e-3, 1, 4, 15.9]),
        *(fx.Binomial(*x) for x in [(1, 0.5), (30, 0.5), (999, 0.0159), (2**63 - 1, 1.7e-18)]),
        *(
            fx.NegativeBinomial(*x)
            for x in [(0.01, 0.125), (2.2, 0.125), (15.9, 0.5), (1e4, 0.999)]
        ),
        *map(fx.Geometric, [0.999, 0.07, 1e-9, 1e-17]),
        fx.Categorical(np.random.default_rng(0).exponential(size=SIZE) ** 4),
    ):
        passed.append(inversion(rule))
    return all(passed)

"""Against mpmath, at extreme and random words, each sampler that has too many to try them all."""

from functools import partial

import mpmath
import numpy as np

import fillox as fx
from tests.support import formulas, quantiles
from tools.verify import ideal
from tools.verify.chosen import SIZE, Words, varied_words
from tools.verify.report import within

SHAPES = [0.01, 0.5, 1, 2.5, 30, 1e4, 1e12]
PAIRS = [(0.01, 0.02), (0.5, 3), (2, 5.5), (1e4, 3e4)]
ALPHAS = [[0.01, 0.02, 0.01, 0.05], [0.3, 1, 7, 1e3], [0.5] * 128]
GAMMA_BOUND = 16
"""In eps times the value, times the method's own magnification."""


def _report(name, errors, bits, bound, should_fail=False):
    said = f"{max(errors):.2f} eps, of {len(errors):,}"
    return within(f"{name}, float{bits}", max(errors), bound, said, should_fail)


def _errors(values, exact, bits):
    """`exact` has each right value, and its unit of error. Underflow is no error."""
    tiny, eps = float(np.finfo(f"float{bits}").tiny), float(np.finfo(f"float{bits}").eps)
    pairs = zip(values.ravel().tolist(), exact, strict=True)
    kept = [(x, z, unit) for x, (z, unit) in pairs if not (abs(x) < tiny and abs(z) < tiny)]
    return [float(abs(x - z) / max(unit, tiny)) / eps for x, z, unit in kept]


def quantile(rule, bits, faulty=None, turns=12):
    errors, words = [], Words()
    for turn in range(turns):
        given = varied_words(bits, 2 * turn), varied_words(bits, 2 * turn + 1)
        words.set_word(0, given[0])
        words.set_word(5, given[1])
        values = words.sample(faulty or rule, f"float{bits}").tolist()
        each = zip(values, *((x >> 64 - bits).tolist() for x in given), strict=True)
        errors += [quantiles.error(value, rule, bits, *pair) for value, *pair in each]
    return _report(rule, errors, bits, quantiles.BOUNDS[rule], bool(faulty))


def truncated(rule, bits):
    words, given = Words(), varied_words(bits)
    words.set_word(0, given)
    values = words.sample(fx.TruncatedNormal([0], low=rule.low, high=rule.high), f"float{bits}")
    errors = _errors(values, formulas.exact_values(rule, (given >> 64 - bits).tolist(), bits), bits)
    bound = formulas.BOUNDS["TruncatedNormal"] if bits == 64 else 0.51
    return _report(f"{rule} with arrays", errors, bits, bound)


def _for_gammas(bits):
    """Extreme proposals and shrinkings. Acceptance is `rejection`'s to check, so it is random."""
    words = Words()
    for seed, plane in enumerate([8, 12, 80, 84]):
        words.set_word(plane, varied_words(bits, seed))
    return words, partial(ideal.gammas, words, bits=bits)


def gamma(shape, bits, faulty=None):
    (words, drawn), rule = _for_gammas(bits), fx.Gamma(shape)
    exact = [(x, x * times) for x, times in drawn(8, shapes=[shape] * SIZE)]
    errors = _errors(words.sample(faulty or rule, f"float{bits}"), exact, bits)
    return _report(rule, errors, bits, GAMMA_BOUND, bool(faulty))


def _shares(row):
    total, most = mpmath.fsum(x for x, _ in row), max(times for _, times in row)
    return [(x / total, x / total * most) for x, _ in row]


def beta(a, b, bits):
    (words, drawn), rule = _for_gammas(bits), fx.Beta(a, b)
    rows = zip(drawn(8, shapes=[a] * SIZE), drawn(80, shapes=[b] * SIZE), strict=True)
    errors = _errors(words.sample(rule, f"float{bits}"), [_shares(x)[0] for x in rows], bits)
    return _report(rule, errors, bits, GAMMA_BOUND)


def dirichlet(alpha, bits):
    (words, drawn), n = _for_gammas(bits), len(alpha)
    terms = list(drawn(8, shapes=alpha * (SIZE // n)))
    exact = [x for start in range(0, SIZE, n) for x in _shares(terms[start : start + n])]
    values = words.sample(fx.Dirichlet(alpha), f"float{bits}", (SIZE // n, n))
    name = f"Dirichlet of {n}, from {alpha[0]}"
    return _report(name, _errors(values, exact, bits), bits, GAMMA_BOUND)


@mpmath.workdps(60)
def main():
    passed = [quantile(fx.Laplace(), 64, fx.Laplace(0, 1 + 2.0**-50), turns=1)]
    passed += [quantile(rule, 64) for rule in quantiles.BOUNDS]
    passed += [quantile(rule, 32) for rule in quantiles.BOUNDS if isinstance(rule, fx.StudentT)]
    for bits in 32, 64:
        passed += [truncated(rule, bits) for rule in formulas.INTERVALS]
        passed.append(gamma(2.5, bits, fx.Gamma(2.5, 1 + 24 * float(np.finfo(f"float{bits}").eps))))
        passed += [gamma(shape, bits) for shape in SHAPES]
        passed += [beta(a, b, bits) for a, b in PAIRS]
        passed += [dirichlet(alpha, bits) for alpha in ALPHAS]
    return all(passed)

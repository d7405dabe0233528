"""10^9 draws of each distribution: fit, tail counts, and independence of near elements."""

from itertools import islice
from math import inf

import numba
import numpy as np
from scipy import stats

import fillox as fx
from tools.verify.report import judge
from tools.verify.streams import pieces, weakened

PIECE, PIECES = 250_000, 4000
BINS, CLASSES = 1024, 16
NEAR = (0, 1), (1, 2), (3, 4), (0, 4)
"""Places in a block: a pair, two pairs' neighbours, two blocks' neighbours, one block apart."""

# Each rule, dtype and law, and the start and width of the bins.
NORMAL = fx.Normal(), "float32", stats.norm(), -8, 2**-6
LAWS = [
    NORMAL,
    (fx.Normal(), "float64", stats.norm(), -8, 2**-6),
    (fx.Uniform(), "float32", stats.uniform(), 0, 2**-10),
    (fx.Exponential(), "float32", stats.expon(), 0, 2**-5),
    (fx.LogNormal(0, 0.5), "float32", stats.lognorm(0.5), 0, 2**-5),
    (fx.TruncatedNormal(low=-2, high=2), "float32", stats.truncnorm(-2, 2), -2, 2**-8),
    (fx.TruncatedNormal(low=-1, high=inf), "float32", stats.truncnorm(-1, inf), -1, 2**-7),
    (fx.TruncatedNormal(low=5.5, high=inf), "float32", stats.truncnorm(5.5, inf), 5.5, 2**-8),
    (fx.Bernoulli(0.3), "uint8", stats.bernoulli(0.3), -0.5, 1),
    (fx.Integers(0, 100), "uint8", stats.randint(0, 100), -0.5, 1),
    (fx.Integers(0, 3 * 10**9), "int64", stats.randint(0, 3 * 10**9), -0.5, 2**22),
    # The variance of randint overflows here.
    (fx.Integers(0, 10**15), "int64", stats.uniform(-0.5, 1e15), -0.5, 2**40),
]


@numba.njit(error_model="numpy")
def _tally(draws, start, width, mean, classes, counts, tables, products):
    """Add to the histogram, and for each of NEAR, to a table of classes and a sum of products."""
    bins = np.empty(len(draws), np.uint16)
    for i in range(len(draws)):
        bins[i] = np.int32(min(max((draws[i] - start) * (1 / width), 0), BINS - 1))
    for i in range(len(draws)):
        counts[bins[i]] += 1
    for k, (first, second) in enumerate(NEAR):
        # Every other block, so that no draw enters a table twice.
        total, table = 0.0, tables[k]
        for i in range(0, len(draws), 8):
            table[classes[bins[i + first]], classes[bins[i + second]]] += 1
            total += (draws[i + first] - mean) * (draws[i + second] - mean)
        products[k] += total


def p_values(stream, rule, dtype, law, start, width, count=PIECES):
    edges = np.array([-inf, *(start + width * np.arange(1, BINS)), inf])
    below, above, mean = law.cdf(edges), law.sf(edges), law.mean()
    classes = np.minimum(below[:-1] * CLASSES, CLASSES - 1).astype(np.uint8)
    counts, tables = np.zeros(BINS, np.int64), np.zeros((len(NEAR), CLASSES, CLASSES), np.int64)
    products, total = np.zeros(len(NEAR)), count * PIECE
    for draws in islice(pieces(rule, stream, dtype, PIECE), count):
        _tally(draws, float(start), float(width), mean, classes, counts, tables, products)

    expected = np.diff(below) * total
    group = np.where(expected < 100, expected.argmax(), np.arange(BINS))
    pooled = [np.bincount(group, weights)[np.unique(group)] for weights in (counts, expected)]
    yield "fit", stats.chisquare(*pooled).pvalue
    for sigmas in 3, 4, 5, 6:
        for side, mass, ordered in ("low", below, counts), ("high", above[::-1], counts[::-1]):
            edge = np.searchsorted(mass, stats.norm.sf(sigmas) * (1 + 1e-9)) - 1
            if mass[edge] > 0:
                test = stats.binomtest(ordered[:edge].sum(), total, mass[edge])
                yield f"{side} tail at {sigmas} sigma", test.pvalue
    for places, table, product in zip(NEAR, tables, products, strict=True):
        used = table[table.any(axis=1)][:, table.any(axis=0)]
        yield f"table of {places}", stats.chi2_contingency(used, correction=False).pvalue
        score = product / law.var() / np.sqrt(table.sum())
        yield f"correlation of {places}", 2 * stats.norm.sf(abs(score))


def main():
    passed = judge("Normal(), 3 rounds", p_values(weakened(3), *NORMAL, 400), should_fail=True)
    passed &= judge("Normal(), 7 rounds", p_values(fx.Stream(0, 7), *NORMAL))
    for case in LAWS:
        name = f"{case[0]}, {case[1]}"
        passed &= judge(name, p_values(fx.Stream(0).child(name), *case))
    return passed

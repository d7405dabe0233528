"""Counts of many draws, and from them tests of fit, of the tails, and of near elements."""

from collections.abc import Callable
from math import inf
from typing import NamedTuple

import numba
import numpy as np
from scipy import stats

CLASSES, FEWEST = 16, 100
NEAR = (0, 1), (1, 2), (3, 4), (0, 4)
"""Places in a block: a pair, two pairs' neighbours, two blocks' neighbours, one block apart."""
_EVEN, _SIZES = 1024, 256 << 7
_LEAST = 1023 - 128 << 7
"""The leading bits of the float64 2^-128."""


class Bins(NamedTuple):
    edges: np.ndarray
    """Between them, so there is one fewer."""
    place: Callable
    """(draws, out)"""


@numba.njit(error_model="numpy")
def _place_evenly(draws, start, width, out):
    for i in range(len(draws)):
        out[i] = np.int32(min(max((draws[i] - start) * (1 / width), 0), _EVEN - 1))


def even(start, width):
    edges = start + width * np.arange(1, _EVEN)
    return Bins(edges, lambda draws, out: _place_evenly(draws, float(start), float(width), out))


@numba.njit
def _place_by_size(draws, out):
    for i in range(len(draws)):
        size = min(max((np.float64(abs(draws[i])).view(np.int64) >> 45) - _LEAST, 0), _SIZES - 1)
        out[i] = _SIZES - 1 - size if draws[i] < 0 else _SIZES + size


_sizes = (np.arange(1, _SIZES) + _LEAST << 45).view(float)
OCTAVES = Bins(np.concatenate([-_sizes[::-1], [0], _sizes]), _place_by_size)
"""128 bins between each power of two and the next, for a tail or a pole that is a power."""


@numba.njit(error_model="numpy")
def _count(bins, ranks, counts, tables, products):
    """Add to the histogram, and for each of NEAR, to a table of classes and a sum of products."""
    for i in range(len(bins)):
        counts[bins[i]] += 1
    for k, (first, second) in enumerate(NEAR):
        # Every other block, so that no draw enters a table twice.
        total, table = 0.0, tables[k]
        for i in range(0, len(bins), 8):
            x, y = ranks[bins[i + first]], ranks[bins[i + second]]
            table[np.uint8(x * CLASSES), np.uint8(y * CLASSES)] += 1
            total += (x - 0.5) * (y - 0.5)
        products[k] += total


def _pooled(counts, expected):
    """Neighbours are merged until each expects `FEWEST`, and the last takes what is left."""
    starts, gathered = [0], 0.0
    for i, share in enumerate(expected.tolist()):
        if (gathered := gathered + share) >= FEWEST:
            starts, gathered = [*starts, i + 1], 0.0
    return [np.add.reduceat(x, starts[:-1]) for x in (counts, expected)]


def table_p_value(table):
    used = table[table.any(axis=1)][:, table.any(axis=0)]
    return stats.chi2_contingency(used, correction=False).pvalue


class Tally:
    def __init__(self, law, bins):
        self._bins, edges = bins, np.array([-inf, *bins.edges, inf])
        with np.errstate(all="ignore"):
            self._below, self._above = law.cdf(edges), law.sf(edges)
        self._ranks = np.minimum((self._below[:-1] + self._below[1:]) / 2, 1 - 2.0**-53)
        self._counts = np.zeros(len(edges) - 1, np.int64)
        self._tables = np.zeros((len(NEAR), CLASSES, CLASSES), np.int64)
        self._products = np.zeros(len(NEAR))

    def add(self, draws):
        self._bins.place(draws, placed := np.empty(len(draws), np.uint16))
        _count(placed, self._ranks, self._counts, self._tables, self._products)

    def p_values(self):
        counts, total, shares = self._counts, self._counts.sum(), np.diff(self._below)
        yield "fit", stats.chisquare(*_pooled(counts, shares * total)).pvalue
        sides = ("low", self._below, counts), ("high", self._above[::-1], counts[::-1])
        for side, mass, ordered in sides:
            for sigmas in 3, 4, 5, 6:
                edge = np.searchsorted(mass, stats.norm.sf(sigmas) * (1 + 1e-9)) - 1
                if mass[edge] > 0:
                    test = stats.binomtest(ordered[:edge].sum(), total, mass[edge])
                    yield f"{side} tail at {sigmas} sigma", test.pvalue
        variance = shares @ (self._ranks - 0.5) ** 2
        for places, table, product in zip(NEAR, self._tables, self._products, strict=True):
            yield f"table of {places}", table_p_value(table)
            score = product / variance / np.sqrt(table.sum())
            yield f"correlation of {places}", 2 * stats.norm.sf(abs(score))

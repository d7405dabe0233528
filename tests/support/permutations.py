"""Statistics of permutations, each a row of a matrix."""

from math import factorial

import numpy as np
from scipy import stats


def evenness(cells, count):
    """The p-value that all of 0 to count - 1 are equally likely."""
    return stats.chisquare(np.bincount(cells.ravel(), minlength=count)).pvalue


def order_numbers(lines):
    """Each line's place among all the orders of its length."""
    n = lines.shape[1]
    inversions = ((lines[:, i:] < lines[:, [i]]).sum(axis=1) for i in range(n))
    return sum(x * factorial(n - 1 - i) for i, x in enumerate(inversions))


def cycle_counts(lines):
    count, n = lines.shape
    # Doubling the stride finds the least element of each one's cycle.
    step, least = (lines + n * np.arange(count)[:, None]).ravel(), lines.ravel()
    for _ in range(n.bit_length()):
        step, least = step[step], np.minimum(least, least[step])
    return (least.reshape(lines.shape) == np.arange(n)).sum(axis=1)


def pair_evenness(lines, i, j):
    """The p-value that two places hold each pair of different values equally often."""
    n, x, y = lines.shape[1], lines[:, i], lines[:, j]
    return evenness(x * (n - 1) + y - (y > x), n * (n - 1))

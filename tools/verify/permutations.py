"""`Permutation` gives every order equally often, on both sides of its change of method."""

from unittest import mock

import numpy as np
from scipy import stats

import fillox as fx
from fillox.engine.structured import permutation
from tests.support.permutations import cycle_counts, evenness, order_numbers, pair_evenness
from tools.verify.report import judge

SEEDS, ELEMENTS = 10**6, 3 * 10**7


def over_seeds(n, count):
    lines, rule = np.empty((count, n), np.int64), fx.Permutation()
    for seed, line in enumerate(lines):
        fx.fill(line, rule, seed=seed)
    return lines


def over_lines(n):
    return fx.sample((ELEMENTS // n, n), fx.Permutation(), seed=0)


def _mean_is(values, mean, variance):
    return 2 * stats.norm.sf(abs(values.mean() - mean) / np.sqrt(variance / len(values)))


def p_values(lines):
    (count, n), cycles = lines.shape, cycle_counts(lines)
    yield "each value once", float((np.sort(lines) == np.arange(n)).all())
    yield "orders of the first five", evenness(order_numbers(lines[:, :5]), 120)
    yield "parity", evenness(cycles % 2, 2)
    inverses = 1 / np.arange(1, n + 1)
    yield "cycles", _mean_is(cycles, inverses.sum(), (inverses - inverses**2).sum())
    yield "fixed points", _mean_is((lines == np.arange(n)).sum(axis=1), 1, 1)
    yield "rises", _mean_is((np.diff(lines) > 0).sum(axis=1), (n - 1) / 2, (n + 1) / 12)
    table = np.bincount((lines + n * np.arange(n)).ravel(), minlength=n * n)
    spread = stats.chisquare(table).statistic * (n - 1) / n
    yield "values at places", stats.chi2.sf(spread, (n - 1) ** 2)
    # A network splits a place into halves, and is weakest on those that share one.
    for j in sorted({1, 1 << (n.bit_length() - 1) // 2, n - 1}):
        yield f"steps from place 0 to {j}", evenness((lines[:, j] - lines[:, 0]) % n - 1, n - 1)
        if count > 10 * n * n:
            yield f"places 0 and {j}", pair_evenness(lines, 0, j)


def _swapping_with_any(count, n):
    lines, rows = np.tile(np.arange(n), (count, 1)), np.arange(count)
    for i, j in enumerate(np.random.default_rng(0).integers(n, size=(n, count))):
        lines[rows, i], lines[rows, j] = lines[rows, j], lines[rows, i]
    return lines


def controls():
    even = over_lines(1000)[:2000]
    is_odd = cycle_counts(even) % 2 == 1
    even[is_odd, :2] = even[is_odd, 1::-1]
    made = permutation._transform
    with mock.patch.object(permutation, "_transform", lambda dtype, *_: made(dtype, 1, True)):
        hasty = over_lines(33)
    return (
        judge("swapping each with any", p_values(_swapping_with_any(10**5, 5)), should_fail=True)
        & judge("only even ones", p_values(even), should_fail=True)
        & judge("a network of 4 rounds", p_values(hasty), should_fail=True)
    )


def main():
    passed = controls()
    for n, count in (5, SEEDS), (33, SEEDS), (1000, SEEDS // 50):
        passed &= judge(f"{n} elements, {count:,} seeds", p_values(over_seeds(n, count)))
    for n in 5, 32, 33, 64, 65, 257, 1000, 1024:
        passed &= judge(f"{n} elements, {ELEMENTS // n:,} lines", p_values(over_lines(n)))
    return passed

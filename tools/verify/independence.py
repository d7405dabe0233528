"""Streams that users draw side by side: under near names and seeds, and in a generator's calls."""

from itertools import combinations

import numpy as np
from scipy import stats

import fillox as fx
from tools.verify.report import judge
from tools.verify.streams import weakened
from tools.verify.tally import CLASSES, table_p_value

LONG, MANY, SIDES = 1 << 22, 1 << 18, 8


def _pair(x, y):
    table = np.bincount(x * np.uint8(CLASSES) + y, minlength=CLASSES**2).reshape(CLASSES, CLASSES)
    rows, columns = np.indices(table.shape).reshape(2, -1)
    (first, both), (_, second) = np.cov(rows, columns, fweights=table.ravel())
    score = both / np.sqrt(first * second) * np.sqrt(len(x))
    return {"table": table_p_value(table), "correlation": 2 * stats.norm.sf(abs(score))}


def p_values(samples):
    """Each two samples, in step and one element apart, by the classes of their values."""
    levels = np.arange(1, CLASSES) / CLASSES
    classes = [np.searchsorted(np.quantile(x[:9999], levels), x).astype("u1") for x in samples]
    for (i, x), (j, y) in combinations(enumerate(classes), 2):
        for lag in 0, 1:
            tests = _pair(x[lag:], y[: len(y) - lag])
            yield from ((f"{name} of {i} and {j}, lag {lag}", p) for name, p in tests.items())


def long(streams, rule):
    return [fx.sample(LONG, rule, seed=stream) for stream in streams]


def firsts(draw):
    """The first four values of draw(0), draw(2) and so on, and those of draw(1), draw(3)..."""
    return np.array([draw(k) for k in range(2 * MANY)]).reshape(MANY, 8).T


def of_streams(generator):
    root, normal = fx.Stream(0, 7, generator), fx.Normal()
    names = [root.child(f"layers.{i}.weight") for i in range(SIDES)]
    seeds = [fx.Stream(seed, 7, generator) for seed in range(SIDES)]
    for rule in normal, fx.Gamma(1), fx.Poisson(16):
        yield f"names, {rule}", long(names, rule)
        yield f"seeds, {rule}", long(seeds, rule)
    yield "first values of names", firsts(lambda k: fx.sample(4, normal, seed=root, name=k))
    yield (
        "first values of seeds",
        firsts(lambda k: fx.sample(4, normal, seed=fx.Stream(k, 7, generator))),
    )


def of_generators():
    rng = fx.default_rng(0)
    yield "successive long calls", [rng.normal(size=LONG) for _ in range(SIDES)]
    yield "successive calls of 3", firsts(lambda _: [*rng.normal(size=3), rng.normal()])
    yield "a dtype in turn", firsts(lambda k: rng.standard_gamma(1, 4, ["f4", "f8"][k % 2]))
    yield "successive permutations", firsts(lambda _: rng.choice(10**6, 4, replace=False))
    yield "children", [each.random(LONG) for each in [fx.default_rng(0), *rng.spawn(SIDES - 1)]]
    rng = fx.default_rng(0)
    yield (
        "the first call of each kind",
        [
            *(draw(LONG) for draw in (rng.random, rng.standard_normal, rng.standard_exponential)),
            *(draw(20, LONG) for draw in (rng.standard_gamma, rng.chisquare, rng.poisson)),
            rng.integers(1 << 40, size=LONG),
            rng.triangular(0, 0.5, 1, LONG),
        ],
    )


def main():
    shared = [fx.sample(LONG, rule, seed=0) for rule in (fx.Normal(), fx.Exponential())]
    passed = judge("two rules under one name", p_values(shared), should_fail=True)
    weak = long([weakened(2, "ars", seed) for seed in range(SIDES)], fx.Normal())
    passed &= judge("seeds, ARS at 2 rounds", p_values(weak), should_fail=True)
    for generator in "philox", "ars":
        for name, samples in of_streams(generator):
            passed &= judge(f"{generator}: {name}", p_values(samples))
    for name, samples in of_generators():
        passed &= judge(f"default_rng: {name}", p_values(samples))
    return passed

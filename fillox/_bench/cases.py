"""What is compared, and how a buffer is shared among plain threads."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeVar

import numpy as np

import fillox as fx
from fillox._bench.turns import Run
from fillox.engine.core.dtypes import Array

State = TypeVar("State")

PROBABILITY, INTEGERS, SIGMAS = 0.3, 1000, 2.0


class Case(NamedTuple):
    kind: str
    dtype: str
    rule: fx.Rule


CASES = {
    f"{case.dtype} {case.kind}": case
    for case in (
        Case("normal", "float32", fx.Normal()),
        Case("uniform", "float32", fx.Uniform()),
        Case("normal", "float64", fx.Normal()),
        Case("truncated", "float32", fx.TruncatedNormal(low=-SIGMAS, high=SIGMAS)),
        Case("exponential", "float32", fx.Exponential()),
        Case("bernoulli", "bool", fx.Bernoulli(PROBABILITY)),
        Case("integers", "int32", fx.Integers(0, INTEGERS)),
    )
}


def on_threads(fill: Callable[[State, Array], object], states: Sequence[State], out: Array) -> Run:
    """One thread for each state, filling its share of `out`."""
    pool, shares = ThreadPoolExecutor(len(states)), np.array_split(out, len(states))
    return lambda: list(pool.map(fill, states, shares))

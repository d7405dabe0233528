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


class Workload(NamedTuple):
    kind: str
    dtype: str
    rule: fx.Rule


CASES = {
    f"{case.dtype} {case.kind}": case
    for case in (
        Workload("normal", "float32", fx.Normal()),
        Workload("uniform", "float32", fx.Uniform()),
        Workload("normal", "float64", fx.Normal()),
        Workload("truncated", "float32", fx.TruncatedNormal(low=-SIGMAS, high=SIGMAS)),
        Workload("exponential", "float32", fx.Exponential()),
        Workload("bernoulli", "bool", fx.Bernoulli(PROBABILITY)),
        Workload("integers", "int32", fx.Integers(0, INTEGERS)),
    )
}


def on_threads(fill: Callable[[State, Array], object], states: Sequence[State], out: Array) -> Run:
    """One thread for each state, filling its share of `out`."""
    pool, shares = ThreadPoolExecutor(len(states)), np.array_split(out, len(states))
    return lambda: list(pool.map(fill, states, shares))

"""One case, raced on one buffer."""

from statistics import median
from typing import NamedTuple

import numpy as np

from fillox._bench.cases import Workload
from fillox._bench.peers import contenders
from fillox._bench.turns import speedup, time_in_turn


class Score(NamedTuple):
    rate: float
    """Billions of elements a second."""
    lead: float
    """How many times as fast fillox was."""


def race(case: Workload, nbytes: int, threads: int, turns: int) -> dict[str, Score]:
    """Medians for each contender, on a buffer whose pages are already mapped."""
    out = np.ones(nbytes // np.dtype(case.dtype).itemsize, case.dtype)
    seconds = time_in_turn(contenders(case, out, threads), turns)
    return {
        name: Score(out.size / median(times) / 1e9, speedup(seconds["fillox"], times))
        for name, times in seconds.items()
    }

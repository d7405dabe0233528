"""One case, raced on one buffer."""

from collections.abc import Callable
from statistics import median
from typing import NamedTuple

import numpy as np

from fillox._bench.cases import Workload
from fillox._bench.peers import FASTEST, contenders
from fillox._bench.turns import Run, speedup, time_in_turn
from fillox.engine.core.dtypes import Array


class Score(NamedTuple):
    rate: float
    """Billions of elements a second."""
    lead: float
    """How many times as fast fillox was."""
    ars_lead: float
    """The same for ARS-7."""


def race(
    case: Workload,
    nbytes: int,
    threads: int,
    turns: int,
    entering: Callable[[Workload, Array, int], dict[str, Run]] = contenders,
) -> dict[str, Score]:
    """Medians for each contender, on a buffer whose pages are already mapped."""
    out = np.ones(nbytes // np.dtype(case.dtype).itemsize, case.dtype)
    seconds = time_in_turn(entering(case, out, threads), turns)
    ours = seconds["fillox"], seconds[FASTEST]
    return {
        name: Score(out.size / median(times) / 1e9, *(speedup(x, times) for x in ours))
        for name, times in seconds.items()
    }

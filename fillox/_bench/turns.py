"""Timing on a noisy machine: contenders run in turn, and are compared turn by turn."""

import time
from collections.abc import Callable, Mapping
from statistics import median

Run = Callable[[], object]

_SETTLE_SECONDS = 0.02
_MOST_SETTLES = 25


def _settle() -> None:
    """Wait for the last contender's threads, which can go on spinning or freeing memory."""
    for _ in range(_MOST_SETTLES):
        used = time.process_time()
        time.sleep(_SETTLE_SECONDS)
        if time.process_time() - used < _SETTLE_SECONDS / 2:
            return


def time_in_turn(runs: Mapping[str, Run], turns: int) -> dict[str, list[float]]:
    """Each run's seconds in each turn, after one turn that is not timed."""
    seconds: dict[str, list[float]] = {name: [] for name in runs}
    for _ in range(turns + 1):
        for name, run in runs.items():
            _settle()
            start = time.perf_counter()
            run()
            seconds[name].append(time.perf_counter() - start)
    return {name: times[1:] for name, times in seconds.items()}


def speedup(ours: list[float], theirs: list[float]) -> float:
    """The median, over turns, of their time divided by ours."""
    return median(b / a for a, b in zip(ours, theirs, strict=True))

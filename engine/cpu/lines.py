"""A number from each line of a C-contiguous matrix, with the lines shared among threads."""

from functools import cache

import numpy as np

from fillox.engine.core.buffer import address_of
from fillox.engine.core.dtypes import Array
from fillox.engine.cpu.memory import float32s_at, float64s_at, int64s_at, uint32s_at
from fillox.engine.cpu.parallel import Task, count_workers, spread
from fillox.engine.process.jit import Native, native

_LINES, _LENGTH, _RESULTS, _RANK = range(4)
_STEPS = 1 << 24
"""From 0 to 1, for a float32 uniform."""
_EXACT_SUMS = 1 << 29
"""Up to here float64 holds every multiple of such a step."""


def _add_float32(address: int, worker: int, start: int, stop: int) -> None:
    sheet = int64s_at(address)
    length, totals = sheet[_LENGTH], float64s_at(sheet[_RESULTS])
    for line in range(start, stop):
        terms, steps = float32s_at(sheet[_LINES] + 4 * line * length), 0
        if totals[line] + length <= _EXACT_SUMS:
            # Nothing is rounded, so the order cannot show. LLVM reorders only integers.
            for i in range(length):
                steps += int(np.int32(terms[i] * np.float32(_STEPS)))
            totals[line] += steps / _STEPS
        else:
            for i in range(length):
                totals[line] += terms[i]


def _add_float64(address: int, worker: int, start: int, stop: int) -> None:
    sheet = int64s_at(address)
    length, totals = sheet[_LENGTH], float64s_at(sheet[_RESULTS])
    for line in range(start, stop):
        terms, total = float64s_at(sheet[_LINES] + 8 * line * length), totals[line]
        for i in range(length):
            total += terms[i]
        totals[line] = total


def _find_thresholds(address: int, worker: int, start: int, stop: int) -> None:
    """The words are evenly spread, so a search by interpolation counts them about six times."""
    sheet = int64s_at(address)
    length, rank, found = sheet[_LENGTH], sheet[_RANK], int64s_at(sheet[_RESULTS])
    for line in range(start, stop):
        words = uint32s_at(sheet[_LINES] + 4 * line * length)
        low, high, fewer, more = 0, 1 << 32, 0, length
        while high - low > 1 and not found[line]:
            guess = low + max(1, int((high - low) * (rank - fewer + 0.5) / (more - fewer + 1)))
            guess, count = min(guess, high - 1), 0
            for i in range(length):
                count += words[i] < np.uint32(guess)
            if count < rank:
                low, fewer = guess, count
            elif count > rank:
                high, more = guess, count
            else:
                found[line] = guess


@cache
def _compiled(task: Task) -> Native:
    return native(task, task.__name__.lstrip("_"))


def _run(task: Task, lines: Array, results: Array, threads: int | None, rank: int = 0) -> None:
    count, length = lines.shape
    sheet = np.array([address_of(lines), length, address_of(results), rank], np.int64)
    workers = min(count, count_workers(lines.size, threads))
    spread(_compiled(task), sheet, count, length, workers, (lines, results))


def add_up(uniforms: Array, totals: Array, threads: int | None) -> None:
    """Add the values of `Uniform()` in each line to its float64 total, one at a time."""
    _run(_add_float32 if uniforms.itemsize == 4 else _add_float64, uniforms, totals, threads)


def thresholds(words: Array, rank: int, threads: int | None) -> Array:
    """For each line of uint32, one that just `rank` of them lie below, or 0 if there is none.

    A line has more words than that, and `rank` is not 0.
    """
    _run(_find_thresholds, words, found := np.zeros(len(words), np.uint64), threads, rank)
    return found

"""Runs the real float32 vector code on every word of a range, and finds its worst error."""

from collections.abc import Callable
from typing import NamedTuple

import numba
import numpy as np

from fillox.engine.ir.program import Program
from tests.support import scripted
from tools.verify.report import within

EPS, FLOAT32 = 2.0**-23, np.dtype(np.float32)
CHUNK, SPAN = 1 << 18, 256


class Sweep(NamedTuple):
    program: Program
    formula: Callable
    """The right value, as a smooth function of the word."""
    floor: float = 0.0
    """Errors are in units of eps * max(|value|, floor)."""
    odd: int = 1
    """1 if the formula reads `word | 1`."""
    ranges: tuple = (range(1 << 32),)
    carried: float = 0.0
    """A relative error from other steps, in eps, to add at each word."""


@numba.njit(fastmath={"contract"}, error_model="numpy")
def _interpolate(nodes, odd, out):
    """A parabola through each span. Outside the end chunks it is within eps / 1000."""
    for span in range(CHUNK // SPAN):
        a, b, c = nodes[2 * span], nodes[2 * span + 1], nodes[2 * span + 2]
        slope, curve = 4 * (b - a) - (c - a), 2 * (c - b) - 2 * (b - a)
        row = out[span * SPAN : (span + 1) * SPAN]
        for i in range(SPAN):
            t = np.int32(i | odd) / SPAN
            row[i] = a + t * (slope + t * curve)


@numba.njit(error_model="numpy")
def _any_worse(values, right, floor, carried, worst):
    worse = 0
    for i in range(CHUNK):
        size = abs(right[i])
        worse += not abs(values[i] - right[i]) + carried * size <= worst * max(size, floor)
    return worse > 0


def chunks(compiled, span, dtype):
    """(words, values) for the words in a range. The last chunk repeats the last word."""
    steps, given = np.arange(CHUNK, dtype=np.uint32) * span.step, np.empty(CHUNK, np.uint32)
    values = np.empty(CHUNK, dtype)
    for start in span[::CHUNK]:
        np.add(steps, start, out=given)
        if start + CHUNK * span.step > span.stop:
            np.minimum(given, span[-1], out=given)
        scripted.run(compiled, given[None], values)
        yield given, values


def worst_error(sweep):
    """The worst error in eps, and its word."""
    worst, where, right = 0.0, 0, np.empty(CHUNK)
    nodes, carried = np.arange(0.0, CHUNK + 1, SPAN / 2), sweep.carried * EPS
    for span in sweep.ranges:
        for given, values in chunks(sweep.program, span, FLOAT32):
            if given[0] == span[0] or given[-1] == span[-1]:
                right[:] = sweep.formula((given | sweep.odd).astype(float))
            else:
                _interpolate(sweep.formula(given[0] + nodes * span.step), sweep.odd, right)
            if _any_worse(values, right, sweep.floor, carried, worst):
                errors = abs(values - right) + carried * abs(right)
                errors /= np.maximum(abs(right), sweep.floor)
                errors[np.isnan(errors)] = np.inf
                worst, where = errors.max(), given[errors.argmax()]
    return worst / EPS, int(where)


def sweep_within(name, sweep, bound, should_fail=False):
    error, word = worst_error(sweep)
    return within(name, error, bound, f"{error:.2f} eps at word {word:#010x}", should_fail)

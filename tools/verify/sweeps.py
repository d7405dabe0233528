"""Every one of the 2^32 words through each float32 transform, against float64."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import ml_dtypes
import numba
import numpy as np
from scipy import special

import fillox as fx
from fillox.engine.core import formats
from fillox.engine.elementwise.base import program
from fillox.engine.elementwise.normal import box_muller
from fillox.engine.ir.lanes import F32, sqrt
from fillox.engine.ir.packing import to_bfloat16, to_float16
from fillox.engine.ir.program import Program
from fillox.engine.maths.exponential import exp
from fillox.engine.maths.words import words
from tests.support import scripted
from tests.support.formulas import BOUNDS, INTERVALS, floor_of
from tools.verify.report import verdict

EPS, FLOAT32 = 2.0**-23, np.dtype(np.float32)
CHUNK, SPAN = 1 << 18, 256
ROOT = math.sqrt(2 * math.log(2))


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
    steps, given = np.arange(CHUNK, dtype=np.uint32), np.empty(CHUNK, np.uint32)
    values = np.empty(CHUNK, dtype)
    for start in span[::CHUNK]:
        np.add(steps, start, out=given)
        if start + CHUNK > span.stop:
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
                _interpolate(sweep.formula(given[0] + nodes), sweep.odd, right)
            if _any_worse(values, right, sweep.floor, carried, worst):
                errors = abs(values - right) + carried * abs(right)
                errors /= np.maximum(abs(right), sweep.floor)
                errors[np.isnan(errors)] = np.inf
                worst, where = errors.max(), given[errors.argmax()]
    return worst / EPS, int(where)


def radius(block):
    return [sqrt(word.minus_log2()) for word in words(block, F32)]


def _on_circle(which, block, mean, std):
    """Normal's own code, after the word whose radius is exactly 1 before the polynomials."""
    half = block.plane(0)[0] & 0 | 1 << 31
    blocks = [block._replace(plane=lambda _, w=w: [half, w] * 2) for w in block.plane(0)]
    return [box_muller(x, mean, std)[which] for x in blocks]


def exp_of_bits(block):
    return [exp(w.bits_as_float()) for w in block.plane(0)]


def _minus_log(x):
    """-ln(x / 2^32), for x of 33 bits or fewer."""
    return -np.log(x / 2**32)


def _wave(wave, word):
    return ROOT * wave(word * (np.pi / 2**31))


def _quantile(rule, word):
    a, b, v = rule.low, rule.high, word / 2**32
    if b <= 0:
        return -_quantile(fx.TruncatedNormal(low=-b, high=-a), 2**32 - word)
    ends = special.erf(np.array([a, b]) / math.sqrt(2))
    y = ends[0] * (1 - v) + ends[1] * v
    side = np.where(y < 0, -1, 1)
    tails = special.log_ndtr(-side * a) + np.log1p(-v), special.log_ndtr(-side * b) + np.log(v)
    outer = -side * special.ndtri_exp(np.logaddexp(*tails))
    return np.where(abs(y) < 0.5, math.sqrt(2) * special.erfinv(y), outer)


def _within(name, sweep, bound):
    error, word = worst_error(sweep)
    return verdict(error <= bound, f"{name}: {error:.2f} eps at word {word:#010x}")


def normal():
    """A value is radius * polynomial, rounded. Each angle is charged with the worst radius."""
    radial = Program.of(radius, formats.FLOAT32)
    error, word = worst_error(Sweep(radial, lambda w: np.sqrt(_minus_log(w) / math.log(2))))
    passed = verdict(error <= BOUNDS["Normal"], f"radius: {error:.2f} eps at word {word:#010x}")
    for which, wave in enumerate((np.cos, np.sin)):
        on_circle = Program.of_floats(partial(_on_circle, which), formats.FLOAT32, 0.0, 1.0)
        formula = partial(_wave, wave)
        sweep = Sweep(on_circle, formula, floor=ROOT, odd=0, carried=error + 0.5)
        passed &= _within(f"r {wave.__name__} t, at any radius", sweep, BOUNDS["Normal"])
    return passed


def exponentials():
    inverse_cdf = Sweep(program(fx.Exponential(), FLOAT32), lambda w: _minus_log(2**32 - w))
    finite = range(0x42B17218), range(0x80000000, 0xFF800000)
    power = Sweep(
        Program.of(exp_of_bits, formats.FLOAT32),
        lambda w: np.exp(w.astype(np.uint32).view(np.float32).astype(float)),
        floor=2.0**-126,
        odd=0,
        ranges=finite,
    )
    passed = _within("Exponential()", inverse_cdf, BOUNDS["Exponential"])
    return passed & _within("exp", power, BOUNDS["exp"])


def truncated():
    passed = True
    for rule in INTERVALS:
        sweep = Sweep(program(rule, FLOAT32), partial(_quantile, rule), float(floor_of(rule)))
        passed &= _within(repr(rule), sweep, BOUNDS["TruncatedNormal"])
    return passed


def _rounding(convert, block):
    return [convert(w.bits_as_float()) for w in block.plane(0)]


def _by_instruction(x):
    return x.target.to_float16(x)


@numba.njit(error_model="numpy")
def _misrounded(given, patterns, meanings, step):
    wrong, exact = 0, given.view(np.float32)
    for i in range(CHUNK):
        right = np.rint(exact[i] * (1 / step)) * step
        wrong += (meanings[patterns[i] & 0xFFFF] != right) | (patterns[i] >> 15 != given[i] >> 31)
    return wrong


def roundings():
    """Every float32 that rounds to a finite value."""
    passed = True
    for name, convert, dtype, stop in (
        ("float16", _by_instruction, np.float16, 0x477FF000),
        ("float16 in integers", to_float16, np.float16, 0x477FF000),
        ("bfloat16", to_bfloat16, ml_dtypes.bfloat16, 0x7F7F8000),
    ):
        compiled = Program.of_bits(partial(_rounding, convert), np.dtype(np.uint32))
        meanings = np.arange(1 << 16, dtype=np.uint16).view(dtype).astype(np.float32)
        info, wrong = ml_dtypes.finfo(dtype), 0
        for sign in 0, 1 << 31:
            for given, patterns in chunks(compiled, range(sign, sign + stop), np.uint32):
                exponent = max((int(given[0]) >> 23 & 0xFF) - 127, info.minexp)
                wrong += _misrounded(given, patterns, meanings, 2.0 ** (exponent - info.nmant))
        passed &= verdict(not wrong, f"rounding to {name}: {wrong} wrong of {2 * stop:,}")
    return passed


def main():
    return normal() & exponentials() & truncated() & roundings()

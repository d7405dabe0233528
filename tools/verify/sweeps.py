"""Every one of the 2^32 words through each float32 transform, against float64."""

import math
from functools import partial

import ml_dtypes
import numba
import numpy as np
from scipy import special

import fillox as fx
from fillox.engine.core import formats
from fillox.engine.elementwise.base import program
from fillox.engine.elementwise.normal import box_muller
from fillox.engine.ir.lanes import F32, sqrt
from fillox.engine.ir.packing import narrowed, to_bfloat16, to_float16
from fillox.engine.ir.program import Program
from fillox.engine.ir.spec import Block
from fillox.engine.maths.exponential import exp
from fillox.engine.maths.words import words
from tests.support import quantiles
from tests.support.formulas import BOUNDS, INTERVALS, floor_of
from tools.verify.report import verdict, within
from tools.verify.sweeping import CHUNK, FLOAT32, Sweep, chunks, sweep_within, worst_error

ROOT = math.sqrt(2 * math.log(2))
E4M3, E5M2 = formats.FLOAT8S


def radius(block):
    return [sqrt(word.minus_log2()) for word in words(block, F32)]


def _on_circle(which, block, mean, std):
    """Normal's own code, after the word whose radius is exactly 1 before the polynomials."""
    half = block.plane(0)[0] & 0 | 1 << 31
    blocks = [Block(lambda *_, w=w: [[half, w] * 2], None) for w in block.plane(0)]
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


def normal():
    """A value is radius * polynomial, rounded. Each angle is charged with the worst radius."""
    radial = Program.of(radius, formats.FLOAT32)
    error, word = worst_error(Sweep(radial, lambda w: np.sqrt(_minus_log(w) / math.log(2))))
    passed = verdict(error <= BOUNDS["Normal"], f"radius: {error:.2f} eps at word {word:#010x}")
    for which, wave in enumerate((np.cos, np.sin)):
        on_circle = Program.of_floats(partial(_on_circle, which), formats.FLOAT32, 0.0, 1.0)
        formula = partial(_wave, wave)
        sweep = Sweep(on_circle, formula, floor=ROOT, odd=0, carried=error + 0.5)
        passed &= sweep_within(f"r {wave.__name__} t, at any radius", sweep, BOUNDS["Normal"])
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
    passed = sweep_within("Exponential()", inverse_cdf, BOUNDS["Exponential"])
    return passed & sweep_within("exp", power, BOUNDS["exp"])


def truncated():
    passed = True
    for rule in INTERVALS:
        sweep = Sweep(program(rule, FLOAT32), partial(_quantile, rule), float(floor_of(rule)))
        passed &= sweep_within(repr(rule), sweep, BOUNDS["TruncatedNormal"])
    return passed


def truncated_with_arrays():
    """It rounds a float64 result once, so one interval stands for all."""
    rule = INTERVALS[0]
    sweep = Sweep(rule._lanewise(FLOAT32), partial(_quantile, rule))
    return sweep_within(f"{rule}, by the formula for arrays", sweep, 0.51)


def _at_parity(rule, parity, word):
    return quantiles.exact(np, rule, (word + (1 - parity)) / 2**32, (word + 0.5) / 2**32)


def _sampler(rule, compiled, bound, stop=1 << 32, should_fail=False):
    """Its formula is smooth over the even words and over the odd. mpmath has the last word."""
    floor = quantiles.floor_of(rule)
    swept, word = max(
        worst_error(Sweep(compiled, partial(_at_parity, rule, i), floor, 0, [range(i, stop, 2)]))
        for i in (0, 1)
    )
    _, values = next(chunks(compiled, range(word, word + 1), FLOAT32))
    error = quantiles.error(values[0].item(), rule, 32, word)
    said = f"{error:.2f} eps at word {word:#010x}"
    return abs(error - swept) < 0.01 and within(rule, error, bound, said, should_fail)


def samplers():
    plain, nudged = fx.Laplace(), program(fx.Laplace(0, 1 + 2.0**-21), FLOAT32)
    passed = _sampler(plain, nudged, quantiles.BOUNDS[plain], 1 << 24, should_fail=True)
    for rule, bound in quantiles.BOUNDS.items():
        if not isinstance(rule, fx.StudentT):
            passed &= _sampler(rule, program(rule, FLOAT32), bound)
    every = chunks(program(fx.Rademacher(), FLOAT32), range(1 << 32), FLOAT32)
    wrong = sum(np.count_nonzero(x != (1 if given[0] >> 31 else -1)) for given, x in every)
    return passed & verdict(not wrong, f"Rademacher(): {wrong} wrong")


def _rounding(convert, block):
    return [convert(w.bits_as_float()) for w in block.plane(0)]


def _by_instruction(x):
    return x.target.to_float16(x)


@numba.njit(error_model="numpy")
def _misrounded(given, patterns, meanings, step):
    wrong, exact, last = 0, given.view(np.float32), len(meanings) - 1
    for i in range(CHUNK):
        right, pattern = np.rint(exact[i] * (1 / step)) * step, patterns[i] & last
        wrong += (meanings[pattern] != right) | ((pattern > last // 2) != given[i] >> 31)
    return wrong


def _rounds(name, convert, dtype, stop, should_fail=False):
    """Every float32 of either sign whose other bits are below `stop`."""
    compiled = Program.of_bits(partial(_rounding, convert), np.dtype(np.uint32))
    info, wrong = ml_dtypes.finfo(dtype), 0
    meanings = np.arange(1 << info.bits, dtype=f"u{info.bits // 8}").view(dtype).astype(np.float32)
    for sign in 0, 1 << 31:
        for given, patterns in chunks(compiled, range(sign, sign + stop), np.uint32):
            exponent = max((int(given[0]) >> 23 & 0xFF) - 127, info.minexp)
            wrong += _misrounded(given, patterns, meanings, 2.0 ** (exponent - info.nmant))
    return within(f"rounding to {name}", wrong, 0, f"{wrong} wrong of {2 * stop:,}", should_fail)


def _ties_up(x):
    return x.bits() + 0x8000 >> 16


def roundings():
    """Every float32 that rounds to a finite value."""
    passed = _rounds("bfloat16, ties up", _ties_up, ml_dtypes.bfloat16, 1 << 24, should_fail=True)
    for case in (
        ("float16", _by_instruction, np.float16, 0x477FF000),
        ("float16 in integers", to_float16, np.float16, 0x477FF000),
        ("bfloat16", to_bfloat16, ml_dtypes.bfloat16, 0x7F7F8000),
        ("float8_e4m3fn", partial(narrowed, E4M3), ml_dtypes.float8_e4m3fn, 0x43E80001),
        ("float8_e5m2", partial(narrowed, E5M2), ml_dtypes.float8_e5m2, 0x47700000),
    ):
        passed &= _rounds(*case)
    return passed


def main():
    passed = normal() & exponentials() & truncated()
    return passed & truncated_with_arrays() & samplers() & roundings()

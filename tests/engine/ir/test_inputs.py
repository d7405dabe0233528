"""Kernels that read arrays, and kernels that add to their output."""

import sys

import numpy as np
import pytest

import fillox as fx
from fillox.engine.core.dtypes import DTYPES, FLOATS, working_dtype
from fillox.engine.core.formats import BITS, FLOAT32, FLOAT64
from fillox.engine.elementwise.base import program
from fillox.engine.generators import GENERATORS, spec_of
from fillox.engine.ir.lanes import U64
from fillox.engine.ir.program import Program
from fillox.engine.ir.spec import Formula, Input, KernelSpec
from tests.reference.arithmetic import fma
from tests.support.cases import assert_same_bytes
from tests.support.guarded import guarded
from tests.support.programs import on, on_both, on_cpu, on_gpu, on_oldest_gpu

WHOLE = (9, 6, 70)
INDICES = [
    np.s_[...],
    np.s_[1:, 2, 3:],
    np.s_[::-2, :, ::3],
    np.s_[[7, 0, 7], 1:, [69, 1, 2]],
    np.s_[4, 5, 6],
]


def mixing(block, small, shift, long):
    words = block.plane(0)
    return [
        w.resize(U64) + (x.resize(U64) << shift) ^ y
        for w, x, y in zip(words, small, long, strict=True)
    ]


INPUTS = Input(BITS[1], is_array=True), Input(BITS[8]), Input(BITS[8], is_array=True)
MIXING = Program(Formula(mixing, INPUTS, BITS[8]), (40).to_bytes(8, "little"))


def mixed(small, long, **where):
    words = fx.sample(where.get("shape", small.shape), fx.Bits(), seed=1, index=where.get("index"))
    return words.astype("u8") + (small.astype("u8") << 40) ^ long


def adding(rule, dtype, scale):
    return program(rule, working_dtype(dtype)).added(FLOATS[dtype], scale)


@on_both
@pytest.mark.parametrize("index", INDICES, ids=str)
def test_arrays_are_read_in_place_with_any_strides(fill, index):
    shape, random = fx.sample(WHOLE, fx.Bits(), seed=0, index=index).shape, np.random.default_rng(0)
    small, long = (np.asarray(random.integers(0, 255, shape, dtype)) for dtype in ("u1", "u8"))
    flipped = np.flip(np.flip(long).copy()) if shape else long
    one_row = np.broadcast_to(small[:1], shape) if shape else small
    for arrays in (small, long), (small.copy("F"), flipped), (one_row, long):
        for order in "CF":
            out = np.empty(shape, "u8", order)
            fill(out, MIXING, seed=1, shape=WHOLE, index=index, arrays=arrays)
            assert_same_bytes(out, mixed(*arrays, shape=WHOLE, index=index))


def test_what_scratch_space_held_does_not_reach_a_narrow_element(monkeypatch):
    rule, where = fx.Normal(np.ones(70, "f4"), 0.1), {"shape": (9, 70), "index": np.s_[:, 3:]}
    expected = fx.sample(rule=fx.Normal(1, 0.1), seed=1, dtype="float8_e5m2", **where)
    out = np.empty_like(expected)
    monkeypatch.setattr(np, "empty", lambda size, dtype: np.full(size, 0x7E, dtype))
    assert_same_bytes(fx.fill(out, rule, seed=1, **where), expected)


def test_threads_share_a_large_output_that_is_its_own_input():
    small, long = (np.random.default_rng(0).integers(0, 255, (301, 2999), t) for t in ("u1", "u8"))
    expected = mixed(small, long)
    assert_same_bytes(on_cpu(long, MIXING, seed=1, arrays=(small, long), threads=3), expected)


@pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")
@pytest.mark.parametrize("size", [1, 3, 255, 2049, 4099])
def test_nothing_is_read_past_either_end_of_an_array(size):
    for end in np.s_[:size], np.s_[-size:]:
        small, long, out = (guarded(8 * size).view(dtype)[end] for dtype in ("u1", "u8", "u8"))
        small[:], long[:] = np.arange(size) % 251, np.arange(size)
        where = {"shape": (size + 1,), "index": np.s_[1:]}
        on_cpu(out, MIXING, seed=1, arrays=(small, long), **where)
        assert_same_bytes(out, mixed(small, long, **where))


@on(on_cpu, on_gpu, on_oldest_gpu)
@pytest.mark.parametrize("dtype", list(FLOATS), ids=str)
def test_adding_rounds_to_the_working_precision_and_then_to_the_dtype(fill, dtype):
    working, unsigned = working_dtype(dtype), f"u{dtype.itemsize}"
    patterns = np.random.default_rng(0).integers(0, 1 << 8 * dtype.itemsize, 400, unsigned)
    largest = FLOATS[dtype].largest
    edges = np.array([0.0, -0.0, np.inf, -np.inf, np.nan, largest, -largest] * 8, dtype)
    if dtype.itemsize == 1:
        patterns[:256] = np.arange(256)
    ordinary = np.random.default_rng(1).normal(size=300).astype(dtype)
    before = np.concatenate([patterns.view(dtype), edges, ordinary])
    noise = fx.sample(before.shape, fx.Normal(), seed=1, dtype=working)
    for scale in 0.5, -0.0, 2.0**-8, 2.0**5, 2.0**14:
        with np.errstate(all="ignore"):
            old = before.astype(working)
            finite = np.where(np.isfinite(old), old, 0)
            total = np.where(np.isfinite(old), fma(np.full_like(old, scale), noise, finite), old)
            expected = total.astype(dtype)
        found = fill(before.copy(), adding(fx.Normal(), dtype, scale), seed=1)
        is_nan = np.isnan(old)
        assert_same_bytes(found[~is_nan], expected[~is_nan])
        assert np.isnan(found[is_nan].astype(working)).all()
        same_everywhere = on_cpu(np.full(1, np.nan, dtype), adding(fx.Normal(), dtype, 1), seed=0)
        assert set(found[is_nan].view(unsigned)) == set(same_everywhere.view(unsigned))


@on_both
@pytest.mark.parametrize("rule", [fx.Constant(3), fx.Uniform(100.1, 101.3)], ids=str)
@pytest.mark.parametrize("index", INDICES, ids=str)
def test_adding_to_any_part_adds_what_a_fill_stores(fill, rule, index):
    values = fx.sample(WHOLE, rule, seed=1, index=index)
    out = np.asarray(np.random.default_rng(0).normal(size=values.shape), "f4", "F")
    expected = out + 2 * values
    fill(out, adding(rule, DTYPES["float32"], 2), seed=1, shape=WHOLE, index=index)
    assert_same_bytes(out, expected)


def test_specs_that_differ_in_anything_have_different_names():
    normal = program(fx.Normal(), DTYPES["float32"]).formula
    formulas = [
        normal,
        normal._replace(adds=True),
        normal._replace(stored=FLOATS[DTYPES["float16"]]),
        normal._replace(stored=FLOAT64, inputs=(Input(FLOAT64),) * 2),
        normal._replace(inputs=(Input(FLOAT32),) * 4, clamped=True),
        normal._replace(
            inputs=(*normal.inputs, Input(FLOAT32), Input(FLOAT32, True)), clamped=True
        ),
    ]
    specs = [spec_of(formula, algorithm) for formula in formulas for algorithm in GENERATORS]
    assert len(set(specs)) == len({spec.name() for spec in specs}) == 24
    assert KernelSpec(specs[0].generator, Formula(*normal)) in set(specs)

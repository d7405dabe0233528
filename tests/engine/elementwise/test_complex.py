"""A complex tensor is the real tensor of its components."""

import math
import pickle
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import fillox as fx
from fillox._parse.rules import parse_rule
from tests.engine.cuda.interpreted import InterpretedGpu, needs_toolkit
from tests.reference.rules import sample
from tests.support.advice import advised
from tests.support.cases import assert_same_bytes
from tests.support.strategies import indices, layouts, selected, shapes

HALF = math.sqrt(0.5)
CUT = 0.5 / 0.8796256610342398 * HALF
both = pytest.mark.parametrize("dtype", [np.dtype("c8"), np.dtype("c16")], ids=str)


@both
@pytest.mark.parametrize(
    ("rule", "component"),
    [
        (fx.Normal(0.25, 1.7), fx.Normal(0.25, 1.7 * HALF)),
        (fx.Normal(0.25, 0), fx.Constant(0.25)),
        (fx.Uniform(-0.3, 0.9), fx.Uniform(-0.3, 0.9)),
        (SimpleNamespace(resolve=lambda shape: fx.Uniform(0, shape[-1])), fx.Uniform(0, 12)),
        (fx.VarianceScaling(3, "fan_in", "normal"), fx.Normal(0, 0.5 * HALF)),
        (fx.lecun_uniform(), fx.Uniform(-0.5 * HALF, 0.5 * HALF)),
        (
            fx.VarianceScaling(3, "fan_in", "truncated_normal"),
            fx.TruncatedNormal(0, CUT, low=-2 * CUT, high=2 * CUT),
        ),
    ],
)
def test_components_are_those_of_the_second_implementation(rule, component, dtype):
    expected = sample(np.arange(120).reshape(5, 24), component, np.finfo(dtype).dtype, seed=3)
    assert_same_bytes(fx.sample((5, 12), rule, seed=3, dtype=dtype), expected.view(dtype))


@both
def test_a_normals_components_are_independent_and_each_has_half_the_variance(dtype):
    z = fx.sample(200_000, fx.Normal(), seed=0, dtype=dtype)
    levels = [stats.norm(0, HALF).cdf(x) for x in (z.real, z.imag)]
    assert all(stats.kstest(x, "uniform").pvalue > 1e-5 for x in levels)
    counts, *_ = np.histogram2d(*levels, bins=20, range=[(0, 1)] * 2)
    assert stats.chi2_contingency(counts).pvalue > 1e-5


@pytest.mark.parametrize(
    "rule",
    [
        *(fx.VarianceScaling(2, "fan_in", x) for x in ("normal", "uniform", "truncated_normal")),
        *(
            getattr(port, name)()
            for port in (fx.compat.caffe, fx.compat.bigdl)
            for name in ("xavier", "msra")
        ),
    ],
    ids=str,
)
def test_a_scheme_gives_a_complex_value_the_variance_of_a_real_one(rule):
    z, x = (fx.sample((500, 400), rule, seed=0, dtype=dtype) for dtype in ("c16", "f8"))
    assert [2 * z.real.var(), 2 * z.imag.var()] == pytest.approx([x.var()] * 2, rel=0.02)


@both
@pytest.mark.parametrize(
    "value", [0.1, -0.0, 3, 0.1 - 0.7j, -1j, complex(-math.inf, -0.0), np.array(2 + 0.1j, "c8")]
)
def test_a_constant_is_stored_as_numpy_stores_it_and_its_repr_rebuilds_it(value, dtype):
    rule = fx.Constant(value)
    for same in rule, parse_rule(repr(rule)), pickle.loads(pickle.dumps(rule)):
        assert same == rule
        assert_same_bytes(fx.sample(7, same, seed=0, dtype=dtype), np.full(7, value, dtype))


def test_a_complex_constant_is_typed_as_in_python_and_suits_a_real_dtype_if_it_is_real():
    for value in "1+2j", "-1.5-2j", "-2j", "complex(1, -0.0)":
        assert parse_rule(f"Constant({value})") == fx.Constant(eval(value))
    assert fx.Constant(0j) != fx.Constant(complex(0, -0.0))
    assert fx.sample(1, fx.Constant(1j), seed=0).dtype == np.complex64
    assert fx.sample(1, fx.Constant(3 + 0j), seed=0, dtype="i2") == 3


@both
@pytest.mark.parametrize("rule", [fx.Normal(), fx.Constant(1 + 2j)], ids=str)
@given(data=st.data())
def test_any_part_in_any_layout_equals_its_selection_of_the_whole(rule, dtype, data):
    shape = data.draw(shapes())
    index, entries = data.draw(indices(shape))
    expected = selected(fx.sample(shape, rule, seed=1, dtype=dtype), entries)
    offset, strides, size = data.draw(layouts(expected.shape, dtype.itemsize))
    out = np.ndarray(expected.shape, dtype, np.zeros(size, "u1"), offset, strides)
    assert_same_bytes(fx.fill(out, rule, seed=1, shape=shape, index=index), expected)


@needs_toolkit
@both
@pytest.mark.parametrize("index", [np.s_[::-2, 1:], np.s_[[3, 0, 3], 5], np.s_[2, 3]], ids=str)
def test_a_gpu_fills_any_part(index, dtype):
    expected = fx.sample((9, 7), fx.Normal(), seed=1, dtype=dtype, index=index)
    out = np.empty(expected.shape, dtype, "F")
    InterpretedGpu().fill(out, fx.Normal(), seed=1, shape=(9, 7), index=index)
    assert_same_bytes(out, expected)


def test_many_small_and_large_tensors_are_filled_together():
    outs = {size: np.empty(size, "c8") for size in (0, 3, 50, 300_001)}
    fx.fill_many({size: (out, fx.Normal()) for size, out in outs.items()}, seed=1, threads=2)
    for size, out in outs.items():
        expected = fx.sample((size, 2), fx.Normal(0, HALF), seed=1, name=size)
        assert_same_bytes(out, expected.view("c8")[:, 0])


def test_the_components_axis_halves_the_most_elements_but_takes_no_rank():
    options = {"rule": fx.Uniform(), "seed": 1}
    tall = fx.fill(np.empty((2, *[1] * 62, 3), "c8", "F"), **options)
    assert_same_bytes(tall.ravel(), fx.sample(12, **options).view("c8"))
    last = fx.sample(1 << 57, dtype="c8", index=[-1], **options)
    assert_same_bytes(last, fx.sample(1 << 58, index=[-2, -1], **options).view("c8"))
    with pytest.raises(ValueError, match=r"at most 2\*\*57"):
        fx.sample((1 << 57) + 1, dtype="c8", index=0, **options)


def test_another_rule_is_drawn_for_each_component():
    out = np.zeros(3, "c8")
    with advised("Fill out.real and out.imag"):
        fx.fill(out, fx.Exponential(), seed=0)
    fx.fill_many({"re": (out.real, fx.Exponential()), "im": (out.imag, fx.Exponential())}, seed=0)
    assert (out.real * out.imag * (out.real - out.imag)).all()

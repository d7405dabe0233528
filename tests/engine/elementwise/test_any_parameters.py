"""Whatever the parameters, a rule is refused, or keeps its bounds and matches the reference."""

import numpy as np
import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st

import fillox as fx
from tests import reference
from tests.support import scripted, strategies
from tests.support.cases import FLOATS, INTEGERS, assert_same_bytes


def at_extreme_words(rule, dtype):
    bits = 64 if dtype.itemsize == 8 else 32
    top, half = 2**bits - 1, 2 ** (bits - 1)
    words = [0, 0, 0, half, 1, half // 2, top, top, half, half - 1, top // 3, top // 7 * 6]
    planes = scripted.as_planes(words, bits)
    try:
        values = scripted.transform(rule, dtype, planes)
    except ValueError:
        reject()
    assert_same_bytes(values, reference.transform(rule, dtype, planes))
    assert np.isfinite(values).all()
    return values


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@given(data=st.data())
def test_uniform_stays_in_its_half_open_interval(dtype, data):
    rule = data.draw(strategies.uniforms(dtype))
    values = at_extreme_words(rule, dtype)
    if rule.low < rule.high:
        assert all(rule.low <= x < rule.high for x in values.astype(float).tolist())
        assert ((rule.low <= values) & (values < rule.high)).all()
        assert (values < dtype.type(rule.high)).all()


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@settings(max_examples=50)
@given(data=st.data())
def test_truncated_normal_stays_in_its_closed_interval(dtype, data):
    rule = data.draw(strategies.truncated_normals(dtype))
    values = at_extreme_words(rule, dtype).astype(float)
    assert rule.low == rule.high or ((rule.low <= values) & (values <= rule.high)).all()


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@given(data=st.data())
def test_other_rules_are_finite_and_keep_their_sign(dtype, data):
    rule = data.draw(strategies.unbounded_rules(dtype))
    values = at_extreme_words(rule, dtype)
    assert isinstance(rule, fx.Normal | fx.Constant) or (values >= 0).all()


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
@settings(max_examples=25)
@given(data=st.data())
def test_integers_reach_both_ends_and_no_further(dtype, data):
    rule = data.draw(strategies.integer_rules(dtype))
    values = at_extreme_words(rule, dtype).tolist()
    assert min(values) == rule.low
    assert max(values) == rule.high - 1


@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [("bfloat16", 2, 3), ("float32", 100, 101), ("bfloat16", 0, 0.7), ("float16", -0.1, 0.1)],
)
def test_an_all_ones_word_is_below_high_as_torch_compares(dtype, low, high):
    torch = pytest.importorskip("torch")
    values = at_extreme_words(fx.Uniform(low, high), np.dtype(dtype))
    tensor = torch.tensor(values.astype(float), dtype=getattr(torch, dtype))
    assert ((low <= tensor) & (tensor < high)).all()
    assert low != -high or tensor.min() == -tensor.max()

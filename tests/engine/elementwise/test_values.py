"""A distribution is an immutable value that survives repr and pickle."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fillox as fx
from tests.support import strategies

NAMES = {name: getattr(fx, name) for name in fx.__all__}
SIZES, SHARES = st.floats(0, 1e100), st.floats(0, 1)
LAYOUTS = st.sampled_from(["out_in", "in_out", fx.Axes(1, 2, 0)])
KINDS = {
    "uniform": strategies.uniforms(np.float64),
    "truncated": strategies.truncated_normals(np.float64),
    "unbounded": strategies.unbounded_rules(np.float64) | st.just(fx.Bits()),
    "integers": strategies.integer_rules(np.int64) | st.builds(fx.Constant, st.integers()),
    "schemes": st.one_of(
        st.builds(fx.kaiming_normal, st.just("leaky_relu"), SHARES, layout=LAYOUTS),
        st.builds(fx.xavier_uniform, SIZES, fans=st.tuples(*[st.integers(1, 2**40)] * 2)),
        st.builds(fx.orthogonal, SIZES),
        st.builds(fx.sparse, SHARES, SIZES),
        st.builds(fx.sparse_gaussian, SHARES, SIZES, SIZES),
    ),
}


@pytest.mark.parametrize("kind", KINDS)
@given(data=st.data())
def test_a_rule_survives_repr_and_pickle(kind, data):
    rule = data.draw(KINDS[kind])
    for twin in eval(repr(rule), NAMES.copy()), pickle.loads(pickle.dumps(rule)):
        assert (twin, hash(twin), repr(twin)) == (rule, hash(rule), repr(rule))


def test_a_distribution_is_immutable_and_resolves_to_itself():
    rule = fx.Normal(np.float32(0.5), 2)
    assert rule.resolve((3,)) is rule
    assert repr(rule) == "Normal(mean=0.5, std=2.0)"
    assert rule != fx.LogNormal(0.5, 2)
    with pytest.raises(AttributeError):
        rule.std = 1


def test_rules_that_compare_equal_give_equal_bytes_whichever_came_first():
    assert fx.Constant(0.0) != fx.Constant(-0.0)
    for zero in -0.0, 0.0:
        assert np.signbit(fx.sample(1, fx.Constant(zero), seed=0)) == np.signbit(zero)
        for rule in fx.Normal(zero, 0), fx.Uniform(zero, 0), fx.Exponential(zero):
            assert fx.sample(1, rule, seed=0).tobytes() == bytes(4)


def test_a_constant_is_rounded_once():
    # By way of float32, or of float64, each of these would land on a tie and round down.
    assert fx.sample((), fx.Constant(1 + 2**-8 + 2**-30), seed=0, dtype="bfloat16") == 1 + 2**-7
    assert int(fx.sample((), fx.Constant(2**60 + 2**36 + 1), seed=0)) == 2**60 + 2**37


def test_each_rule_has_its_default_dtype():
    rules = fx.Normal(), fx.Constant(1), fx.Integers(0, 2), fx.Bernoulli(0.5), fx.Bits()
    dtypes = [fx.sample(1, rule, seed=0).dtype.name for rule in rules]
    assert dtypes == ["float32", "float32", "int64", "bool", "uint32"]


def test_a_users_own_class_is_a_rule_and_sees_the_whole_shape():
    class ByWidth:
        def resolve(self, shape):
            return fx.Constant(shape[-1])

    assert fx.sample((2, 9), ByWidth(), seed=0, index=np.s_[0, :2]).tolist() == [9, 9]

"""Resolved parameters, against those that the real libraries hand to their own generators."""

import math
from unittest import mock

import jax
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import fillox as fx

seeded = settings(max_examples=40)
shapes = st.lists(st.integers(1, 300), min_size=2, max_size=5).map(tuple)


def parameters(distribution):
    if isinstance(distribution, fx.Uniform):
        return distribution.low, distribution.high
    return distribution.mean, distribution.std


def torchs(function, shape, **keywords):
    method = "uniform_" if "uniform" in function else "normal_"
    with mock.patch.object(torch.Tensor, method) as draw:
        getattr(torch.nn.init, function + "_")(torch.empty(shape, device="meta"), **keywords)
    return pytest.approx(draw.call_args.args, rel=1e-15, abs=0)


def jaxs(initializer, shape):
    """The standard draw that JAX asks for, as a distribution, times the factor that it applies."""
    source = mock.MagicMock()
    for draw in source.normal, source.uniform, source.truncated_normal:
        draw.return_value = 1.0
    with mock.patch("jax._src.nn.initializers.random", source), jax.enable_x64():
        factor = float(initializer(None, shape, np.float64))
    if source.uniform.called:
        return fx.Uniform(source.uniform.call_args.args[3] * factor, factor)
    if source.normal.called:
        return fx.Normal(0, factor)
    low, high = source.truncated_normal.call_args.args[1:3]
    return fx.TruncatedNormal(0, factor, low=low * factor, high=high * factor)


def assert_close(ours, theirs):
    assert type(ours) is type(theirs)
    assert vars(ours) == pytest.approx(vars(theirs), rel=1e-15, abs=0)


@pytest.mark.parametrize("name", ["kaiming_normal", "kaiming_uniform"])
@seeded
@given(
    shapes,
    st.sampled_from(["fan_in", "fan_out"]),
    st.tuples(st.sampled_from(["relu", "tanh", "selu", "linear"]), st.just(0))
    | st.tuples(st.just("leaky_relu"), st.floats(0, 3)),
)
def test_kaiming_is_torchs(name, shape, mode, activation):
    nonlinearity, slope = activation
    ours = getattr(fx, name)(nonlinearity, slope, mode).resolve(shape)
    assert parameters(ours) == torchs(name, shape, a=slope, mode=mode, nonlinearity=nonlinearity)


@pytest.mark.parametrize("name", ["xavier_normal", "xavier_uniform"])
@seeded
@given(shapes, st.floats(0.01, 10))
def test_xavier_is_torchs(name, shape, gain):
    assert parameters(getattr(fx, name)(gain).resolve(shape)) == torchs(name, shape, gain=gain)


@pytest.mark.parametrize("fan_in", [1, 3, 768])
def test_bias_uniform_is_that_of_torchs_linear(fan_in):
    with mock.patch.object(torch.nn.init, "uniform_") as draw:
        torch.nn.Linear(fan_in, 2)
    assert parameters(fx.bias_uniform(fan_in)) == draw.call_args.args[1:]


@pytest.mark.parametrize("distribution", ["normal", "uniform", "truncated_normal"])
@pytest.mark.parametrize("mode", ["fan_in", "fan_out", "fan_avg", "fan_geo_avg"])
@seeded
@given(shape=shapes, scale=st.floats(0.01, 10), data=st.data())
def test_variance_scaling_is_jaxs_for_any_axes(mode, distribution, shape, scale, data):
    first, second, *rest = data.draw(st.permutations(range(len(shape))))
    groups = [first], [second - len(shape)], [], []
    for axis in rest:
        groups[data.draw(st.integers(0, 3))].append(axis)
    ours = fx.VarianceScaling(scale, mode, distribution, fx.Axes(*groups[:3]))
    theirs = jax.nn.initializers.variance_scaling(scale, mode, distribution, *groups[:3])
    assert_close(ours.resolve(shape), jaxs(theirs, shape))


@pytest.mark.parametrize(
    ("name", "rule"),
    [
        ("he_uniform", fx.kaiming_uniform(layout="in_out")),
        ("glorot_uniform", fx.xavier_uniform(layout="in_out")),
        ("lecun_uniform", fx.lecun_uniform(layout="in_out")),
        ("he_normal", fx.VarianceScaling(2, "fan_in", "truncated_normal", "in_out")),
        ("glorot_normal", fx.VarianceScaling(1, "fan_avg", "truncated_normal", "in_out")),
        ("lecun_normal", fx.VarianceScaling(1, "fan_in", "truncated_normal", "in_out")),
    ],
)
@seeded
@given(shapes)
def test_porting_table_gives_jaxs_presets(name, rule, shape):
    assert_close(rule.resolve(shape), jaxs(getattr(jax.nn.initializers, name)(), shape))


@seeded
@given(shapes)
def test_resolve_does_its_arithmetic_in_the_order_of_the_format(shape):
    fan_in, fan_out = fx.fans(shape)
    assert fx.kaiming_normal().resolve(shape) == fx.Normal(0, math.sqrt(2 / fan_in))
    assert fx.lecun_normal().resolve(shape) == fx.Normal(0, math.sqrt(1 / fan_in))
    bound = math.sqrt(3 * (1.3 * 1.3 / ((fan_in + fan_out) / 2)))
    assert fx.xavier_uniform(1.3).resolve(shape) == fx.Uniform(-bound, bound)


def test_truncated_variance_holds_after_the_cut():
    cut = fx.VarianceScaling(2, "fan_in", "truncated_normal").resolve((3, 50))
    law = stats.truncnorm(cut.low / cut.std, cut.high / cut.std, scale=cut.std)
    assert law.var() == pytest.approx(2 / 50, rel=1e-14)


@pytest.mark.parametrize("shape", [(), (7,), (3, 4, 5)])
def test_given_fans_override_any_shape(shape):
    assert fx.xavier_normal(fans=(30, 2)).resolve(shape) == fx.Normal(0, 0.25)


def test_groups_and_layout_reach_the_fans():
    rule = fx.kaiming_normal(layout="transposed", groups=2)
    assert rule.resolve((16, 4, 2, 2)) == fx.Normal(0, 0.25)


@pytest.mark.parametrize("distribution", ["normal", "uniform", "truncated_normal"])
def test_zero_scale_gives_positive_zeros(distribution):
    weight = fx.sample((2, 3), fx.VarianceScaling(0, "fan_in", distribution), seed=0)
    assert weight.tobytes() == bytes(24)


@pytest.mark.parametrize("start", range(0, 4096, 1024))
def test_a_shard_has_the_std_of_the_whole(start):
    part = np.empty((32, 1024), np.float32)
    index = np.s_[:, start : start + 1024]
    fx.fill(part, fx.xavier_normal(), seed=0, shape=(32, 4096), index=index)
    assert part.std() == pytest.approx(0.0220, rel=0.02)

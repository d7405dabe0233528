"""Each framework's formulas, on resolved parameters: sample moments would miss a wrong one."""

from math import sqrt

import numpy as np
import pytest

import fillox as fx
from fillox.schemes.compat import bigdl, caffe, flodl, jittor, paddle


def within(bound):
    return fx.Uniform(-bound, bound)


def normal(std):
    return fx.Normal(0, std)


def assert_resolves(rule, shape, expected):
    actual = rule.resolve(shape)
    assert type(actual) is type(expected)
    assert vars(actual) == pytest.approx(vars(expected), rel=1e-15, abs=0)


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (jittor.constant(), fx.Constant(0)),
        (jittor.uniform(-1, 3), fx.Uniform(-1, 3)),
        (jittor.gauss(), fx.Normal(0, 1)),
        (jittor.gauss(2, 3), fx.Normal(2, 3)),
        (jittor.invariant_uniform(), within(sqrt(1 / 40))),
        (jittor.invariant_uniform("fan_out"), within(sqrt(1 / 20000))),
        (jittor.relu_invariant_gauss(), normal(sqrt(2 / 40))),
        (jittor.relu_invariant_gauss("fan_out"), normal(0.01)),
        (jittor.xavier_uniform(3), within(3 * sqrt(6 / 20040))),
        (jittor.xavier_uniform(3, legacy=True), within(3 * sqrt(1 / 20040))),
        (jittor.xavier_gauss(3), normal(3 * sqrt(2 / 20040))),
        (flodl.kaiming_uniform(7, sqrt(5)), within(1 / sqrt(7))),
        (flodl.kaiming_uniform(7, 0), within(sqrt(6 / 7))),
        (flodl.kaiming_normal(7, 0.5), normal(sqrt(2 / 1.25) / sqrt(7))),
        (flodl.xavier_uniform(7, 4), within(sqrt(6 / 11))),
        (flodl.xavier_normal(7, 4), normal(sqrt(2 / 11))),
        (flodl.uniform_bias(7), within(1 / sqrt(7))),
        (caffe.constant(10), fx.Constant(10)),
        (caffe.uniform(), fx.Uniform(0, 1)),
        (caffe.uniform(min=1, max=2), fx.Uniform(1, 2)),
        (caffe.gaussian(10, 0.1), fx.Normal(10, 0.1)),
        (caffe.gaussian(10, 0.1, sparse=15), fx.sparse_gaussian(0.015, 10, 0.1)),
        (caffe.gaussian(sparse=0), fx.sparse_gaussian(0)),
        (caffe.xavier(), within(sqrt(3 / 40))),
        (caffe.xavier("fan_out"), within(sqrt(3 / 20000))),
        (caffe.xavier("average"), within(sqrt(3 / 10020))),
        (caffe.msra(), normal(sqrt(2 / 40))),
        (caffe.msra("fan_out"), normal(0.01)),
        (caffe.msra("average"), normal(sqrt(2 / 10020))),
        (bigdl.random_uniform(1, 2), fx.Uniform(1, 2)),
        (bigdl.random_normal(1, 2), fx.Normal(1, 2)),
        (bigdl.xavier(), within(sqrt(6 / 80000))),
        (paddle.uniform_random(), fx.Uniform(-1, 1)),
    ],
    ids=lambda x: str(x)[:40],
)
def test_rule_resolves_to_its_frameworks_formula(rule, expected):
    assert_resolves(rule, (1000, 2, 4, 5), expected)


def test_caffe_has_fans_for_rank_1():
    assert_resolves(caffe.msra("fan_in"), (50,), normal(sqrt(2)))
    assert_resolves(caffe.msra("fan_out"), (50,), normal(0.2))


def test_caffe_unit_ball_slices_sum_to_one():
    weight = fx.sample((2, 3, 4, 5), caffe.positive_unitball(), seed=0)
    assert 0 <= weight.min() < weight.max() <= 1
    np.testing.assert_allclose(weight.sum(axis=(1, 2, 3), dtype=float), 1, rtol=1e-7)


@pytest.mark.parametrize(("taps", "over"), [((1, 3, 5, 5, 3, 1), 6), ((1, 2, 3, 4, 3, 2, 1), 4)])
def test_caffe_bilinear_taps(taps, over):
    weight = fx.sample((3, 2, len(taps), len(taps)), caffe.bilinear(), seed=0, dtype="f8")
    assert (weight == np.outer(taps, taps) / over**2).all()


@pytest.mark.parametrize(
    ("format", "shape", "fan_in", "fan_out"),
    [
        ("default", (2, 3, 5), 30, 30),
        ("one_d", (6,), 6, 1),
        ("in_out", (2, 3), 2, 3),
        ("out_in", (2, 3), 3, 2),
        ("in_out_kw_kh", (2, 3, 5, 7), 70, 105),
        ("out_in_kw_kh", (2, 3, 5, 7), 105, 70),
        ("out_in_kt_kh_kw", (2, 3, 5, 7, 11), 1155, 770),
        ("gp_out_in_kw_kh", (2, 3, 5, 7, 11), 770, 462),
        ("gp_in_out_kw_kh", (2, 3, 5, 7, 11), 462, 770),
    ],
)
def test_bigdl_formats_give_their_fans_and_the_mean_is_not_rounded(format, shape, fan_in, fan_out):
    assert_resolves(bigdl.random_uniform(format=format), shape, within(1 / sqrt(fan_in)))
    assert_resolves(bigdl.xavier(format=format), shape, within(sqrt(6 / (fan_in + fan_out))))
    assert_resolves(bigdl.msra(format=format), shape, normal(sqrt(4 / (fan_in + fan_out))))
    assert_resolves(bigdl.msra(False, format=format), shape, normal(sqrt(2 / fan_out)))


@pytest.mark.parametrize(("shape", "count"), [((1, 5, 1, 1), 5), ((7,), 7), ((), 1)])
def test_bigdl_cmul_counts_every_element(shape, count):
    assert_resolves(bigdl.cmul(), shape, within(1 / sqrt(count)))


def test_paddle_uniform_fills_ten_bins_evenly():
    values = fx.sample((1000, 784), paddle.uniform_random(-5, 10), seed=paddle.seed(10))
    counts, _ = np.histogram(values, bins=10, range=(-5, 10))
    assert counts.sum() == values.size
    np.testing.assert_allclose(counts / values.size, 0.1, atol=0.002)


def test_paddle_seed_0_is_fresh_and_any_other_is_itself():
    assert len({0, paddle.seed(), paddle.seed(0)}) == 3
    assert paddle.seed(10) == 10

"""Draws against SciPy. Seeds are fixed; a true generator would fail each test one time in 10^4."""

from math import exp, inf

import numpy as np
import pytest
from scipy import stats

import fillox as fx

ALPHA, SIGMAS = 1e-4, 3.9
LAWS = [
    (fx.Uniform(-3, 5), stats.uniform(-3, 8)),
    (fx.Normal(2, 0.5), stats.norm(2, 0.5)),
    (fx.Exponential(3), stats.expon(scale=3)),
    (fx.LogNormal(0.5, 0.7), stats.lognorm(0.7, scale=exp(0.5))),
    (fx.TruncatedNormal(1, 2, low=-3, high=4), stats.truncnorm(-2, 1.5, 1, 2)),
    (fx.TruncatedNormal(1, 2, low=0, high=inf), stats.truncnorm(-0.5, inf, 1, 2)),
    (fx.TruncatedNormal(1, 2, low=-inf, high=-59), stats.truncnorm(-inf, -30, 1, 2)),
    (fx.TruncatedNormal(-30, 1, low=0, high=1e-6), stats.truncnorm(30, 30 + 1e-6, -30, 1)),
    (fx.TruncatedNormal(0, 1e30, low=-1, high=2), stats.uniform(-1, 3)),
]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("rule", "law"), LAWS, ids=[str(rule) for rule, _ in LAWS])
def test_draws_follow_their_law(rule, law, dtype):
    draws = fx.sample(10**6, rule, seed=1, name=repr(rule), dtype=dtype)
    counts, _ = np.histogram(draws, [-inf, *law.ppf(np.arange(1, 200) / 200), inf])
    assert stats.chisquare(counts).pvalue > ALPHA


@pytest.mark.parametrize("rule", [rule for rule, _ in LAWS], ids=str)
def test_one_seed_gives_nearly_the_same_values_in_every_precision(rule):
    single, double = (fx.sample(4096, rule, seed=2, dtype=f"float{bits}") for bits in (32, 64))
    assert abs(single - double).max() < 1e-4 * double.std()


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("rule", [fx.Normal(0, 1e-4), fx.Exponential(), fx.LogNormal()], ids=str)
def test_16_bit_values_are_the_float32_values_rounded(rule, dtype):
    narrow = fx.sample(10**5, rule, seed=3, dtype=dtype)
    assert narrow.tobytes() == fx.sample(10**5, rule, seed=3).astype(dtype).tobytes()


def test_a_mask_is_independent_of_the_data_under_the_same_seed_and_name():
    data, mask = (fx.sample(10**6, rule, seed=4) for rule in (fx.Normal(), fx.Bernoulli(0.5)))
    assert stats.ttest_1samp(data * mask, 0).pvalue > ALPHA
    assert stats.ttest_ind(abs(data[mask]), abs(data[~mask])).pvalue > ALPHA


def test_bfloat16_keeps_below_one_without_bias():
    draws = fx.sample(4 * 10**6, fx.Uniform(), seed=5, dtype="bfloat16").astype(float)
    assert draws.max() < 1
    assert stats.ttest_1samp(draws, 0.5).pvalue > ALPHA


def test_a_coarse_interval_has_the_documented_bias():
    draws = fx.sample(10**5, fx.Uniform(100, 101), seed=6, dtype="bfloat16").astype(float)
    values, counts = np.unique(draws, return_counts=True)
    assert values.tolist() == [100, 100.5]
    assert stats.binomtest(counts[0], draws.size, 0.25).pvalue > ALPHA


def test_bfloat16_normals_keep_their_tails():
    draws = fx.sample(4 * 10**6, fx.Normal(), seed=7, dtype="bfloat16").astype(float)
    assert (abs(draws) > 4).sum() == pytest.approx(237, abs=SIGMAS * 15)


@pytest.mark.parametrize(("low", "high", "mean"), [(5.5, 1e6, 5.6714), (1, inf, 1.5251)])
def test_tail_truncation_has_the_right_mean(low, high, mean):
    draws = fx.sample(10**6, fx.TruncatedNormal(low=low, high=high), seed=8).astype(float)
    assert draws.mean() == pytest.approx(mean, abs=5e-5 + SIGMAS * draws.std() / 1000)


@pytest.mark.parametrize(("high", "dtype"), [(3 * 10**9, "int64"), (100, "uint8"), (10**19, "u8")])
def test_integers_have_no_measurable_bias(high, dtype):
    draws = fx.sample(4 * 10**6, fx.Integers(0, high), seed=9, dtype=dtype)
    for hundredths in draws // (high // 100), draws % 100:
        assert stats.chisquare(np.bincount(hundredths.astype(int))).pvalue > ALPHA


@pytest.mark.parametrize("p", [1e-4, 0.3, 0.999])
def test_bernoulli_has_its_probability_and_is_the_same_in_every_dtype(p):
    mask = fx.sample(10**6, fx.Bernoulli(p), seed=10)
    assert stats.binomtest(mask.sum(), mask.size, p).pvalue > ALPHA
    for dtype in "int8", "uint64", "float16", "bfloat16", "float32", "float64":
        assert (fx.sample(10**6, fx.Bernoulli(p), seed=10, dtype=dtype) == mask).all()

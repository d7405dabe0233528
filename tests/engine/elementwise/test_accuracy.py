"""Each transform against its formula in mpmath, at extreme words and random ones."""

import random

import numpy as np
import pytest

import fillox as fx
from tests.support import scripted
from tests.support.formulas import BOUNDS, INTERVALS, errors


@pytest.mark.parametrize("bits", [32, 64])
@pytest.mark.parametrize("rule", [fx.Normal(), fx.LogNormal(), fx.Exponential()], ids=str)
def test_values_are_finite_and_within_the_stated_error(rule, bits):
    generator = random.Random(0)
    words = scripted.extreme_pairs(bits) + [generator.getrandbits(bits) for _ in range(500)]
    assert errors(rule, words, bits).max() <= BOUNDS[type(rule).__name__]


@pytest.mark.parametrize("bits", [32, 64])
@pytest.mark.parametrize("rule", INTERVALS, ids=str)
def test_truncated_normal_is_within_the_stated_error(rule, bits):
    generator = random.Random(0)
    words = [0, 2**bits - 1, *generator.sample(scripted.extreme_words(bits), 15)]
    words += [generator.getrandbits(bits) for _ in range(15)]
    assert errors(rule, words, bits).max() <= BOUNDS["TruncatedNormal"]


@pytest.mark.parametrize(("bits", "reach"), [(32, 6.66), (64, 9.419)])
def test_normal_reaches_the_stated_sigmas(bits, reach):
    planes = scripted.as_planes([0, 0, 0, 2 ** (bits - 1)], bits)
    values = scripted.transform(fx.Normal(), f"f{bits // 8}", planes)
    assert values[::2] == pytest.approx([reach, -reach], abs=1e-3)


@pytest.mark.parametrize("rule", [fx.Uniform(), fx.Exponential(), *INTERVALS], ids=str)
def test_inverse_cdfs_increase_with_the_word(rule):
    words = [0, *range(2**12, 2**32 - 2**12, 2**20), 2**32 - 1]
    values = scripted.transform(rule, np.float32, scripted.as_planes(words, 32))
    assert (np.diff(values) >= 0).all()
    assert values[0] < values[-1]


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("std", [0.02, 0.001])
def test_wide_truncation_gives_no_outliers(std, dtype):
    rule = fx.TruncatedNormal(0, std, low=-2, high=2)
    values = scripted.transform(rule, dtype, scripted.as_planes(scripted.extreme_words(32), 32))
    assert 6 * std < abs(values.astype(float)).max() < 7 * std

"""The engine against the second implementation, to the byte."""

from fractions import Fraction

import numpy as np
import pytest

import fillox as fx
from fillox.engine.elementwise.base import program
from tests import reference
from tests.reference.arithmetic import exact, fma, rounded
from tests.support import scripted
from tests.support.cases import CASES, assert_same_bytes

SEED = 0x0123456789ABCDEF_FEDCBA9876543210
ONE_FOR_EACH_KERNEL = {program(*case).formula: case for case in reversed(CASES)}.values()


@pytest.mark.parametrize(("rule", "dtype"), CASES, ids=str)
def test_fill_matches_the_reference(rule, dtype):
    expected = reference.sample(np.arange(301), rule, dtype, seed=SEED, name="wé")
    assert_same_bytes(fx.sample(301, rule, seed=SEED, name="wé", dtype=dtype), expected)


@pytest.mark.parametrize(("rule", "dtype"), ONE_FOR_EACH_KERNEL, ids=str)
def test_seven_rounds_match_the_reference(rule, dtype):
    expected = reference.sample(np.arange(301), rule, dtype, seed=SEED, rounds=7)
    assert_same_bytes(fx.sample(301, rule, seed=fx.Stream(SEED, 7), dtype=dtype), expected)


@pytest.mark.parametrize(("rule", "dtype"), ONE_FOR_EACH_KERNEL, ids=str)
@pytest.mark.sampled(4)
def test_a_transposed_output_matches_the_reference_across_a_carry(rule, dtype):
    shape, rows = (1 << 30, 1000), np.arange(-70, 67) + (1 << 34) // 1000
    out = np.empty((8, len(rows)), dtype).T
    fx.fill(out, rule, seed=SEED, shape=shape, index=(rows, slice(180, 188)))
    positions = rows[:, None] * shape[1] + np.arange(180, 188)
    assert_same_bytes(out, reference.sample(positions, rule, dtype, seed=SEED))


@pytest.mark.parametrize(("rule", "dtype"), CASES, ids=str)
def test_extreme_words_match_the_reference(rule, dtype):
    bits = 64 if dtype.itemsize == 8 else 32
    planes = scripted.as_planes(scripted.extreme_pairs(bits), bits)
    assert_same_bytes(
        scripted.transform(rule, dtype, planes), reference.transform(rule, dtype, planes)
    )


@pytest.mark.parametrize("real", [np.float32, np.float64])
def test_the_references_fma_rounds_once(real):
    # The product lies just below a tie, and rounding it first would land on the tie.
    eps = np.finfo(real).eps
    a, b, c = np.array([[1 + eps], [(1 - eps) * eps / 2], [1 + eps]], real)
    assert a * b + c == 1 + 2 * eps
    assert fma(a, b, c) == 1 + eps
    a, b, c = np.random.default_rng(0).normal(size=(3, 300)).astype(real)
    sums = [exact(x) * exact(y) + exact(z) for x, y, z in zip(a, b, c, strict=True)]
    assert fma(a, b, c).tolist() == [rounded(total, real) for total in sums]
    assert rounded(Fraction(1, 3), real) == real(1) / real(3)

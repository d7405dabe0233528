"""The rare branches of Bernoulli and Integers, which random words almost never take."""

import numpy as np
import pytest

import fillox as fx
from tests.support import scripted


def amid_ordinary_words(words, place):
    """Rare words, each alone in its vector, so that no other lane takes the branch for it."""
    spaced = np.full((len(words), 256), 12345, object)
    spaced[:, place] = words
    return spaced.ravel()


@pytest.mark.parametrize("dtype", ["bool", "int16", "float32", "float64"])
@pytest.mark.parametrize("p", [0.3, 2.0**-40, 2.0**-64, 2.0**-65, 3 * 2.0**-65, 1 - 2.0**-53])
@pytest.mark.parametrize("place", [0, 37, 130, 255])
def test_bernoulli_breaks_ties_with_the_low_word(p, dtype, place):
    limit = round(p * 2**64)
    near = [limit - 1, limit, limit + 1, limit | 0xFFFFFFFF, limit & ~0xFFFFFFFF]
    words = amid_ordinary_words([word % 2**64 for word in near], place)
    values = scripted.transform(fx.Bernoulli(p), dtype, scripted.as_planes(words, 64))
    np.testing.assert_array_equal(values, words < limit)


@pytest.mark.parametrize("n", [3, 100, 2**31 + 1, 3 * 10**9, 2**32 - 1, 2**32])
@pytest.mark.parametrize("dtype", ["uint32", "int64"])
@pytest.mark.parametrize("place", [0, 37, 130, 255])
def test_integers_step_at_exactly_the_right_64_bit_word(n, dtype, place):
    steps = [1, 2, n // 2, n - 1]
    firsts = [-(-k * 2**64 // n) for k in steps]
    words = amid_ordinary_words([first - less for first in firsts for less in (1, 0)], place)
    values = scripted.transform(fx.Integers(0, n), dtype, scripted.as_planes(words, 64))
    assert values[place::256].tolist() == [k - less for k in steps for less in (1, 0)]


@pytest.mark.parametrize("n", [2**32 + 1, 10**15, 2**63 + 1, 2**64 - 1, 2**64])
def test_wide_integers_step_at_exactly_the_right_96_bit_word(n):
    steps, low = [1, 2, n // 3, n // 2, n - 1], -(2**63)
    words = [-(-k * 2**96 // n) - less for k in steps for less in (1, 0)] + [0, 2**96 - 1]

    def planes(p):
        return [word >> 32 * max(2 - p, 0) & 0xFFFFFFFF for word in words]

    values = scripted.transform(fx.Integers(low, low + n), np.int64, planes).tolist()
    assert [x - low for x in values] == [k - less for k in steps for less in (1, 0)] + [0, n - 1]

import numpy as np
import pytest

from fillox.engine.cpu.lines import add_up, thresholds


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("before", [0, 2**29 - 1001, 2**29 - 100, 2**31 + 0.1])
def test_sums_round_as_if_terms_were_added_one_at_a_time(dtype, before):
    terms, totals = np.random.default_rng(0).random((300, 1001), dtype), np.full(300, before, "f8")
    terms[0] = 1 - np.finfo(dtype).epsneg
    expected = np.cumsum(np.column_stack([totals, terms]), axis=1)[:, -1]
    add_up(terms, totals, threads=2)
    assert totals.tolist() == expected.tolist()


@pytest.mark.parametrize(("low", "high"), [(0, 2**32), (0, 40), (2**32 - 40, 2**32), (7, 8)])
@pytest.mark.parametrize("rank", [1, 17, 49])
def test_a_threshold_parts_the_words_wherever_one_can(low, high, rank):
    words = np.random.default_rng(0).integers(low, high, (3000, 50), np.uint32)
    found, ranked = thresholds(words, rank, threads=2), np.sort(words)
    is_tied = ranked[:, rank - 1] == ranked[:, rank]
    np.testing.assert_array_equal(found == 0, is_tied)
    assert ((words < found[:, None]).sum(axis=1) == rank)[~is_tied].all()

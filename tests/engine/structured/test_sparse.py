import numpy as np
import pytest
from scipy import stats

import fillox as fx
from fillox.engine.core.formats import BITS, FLOAT32
from fillox.engine.ir.program import Program
from fillox.engine.structured.sparse import last_zeroed, thinned_normals
from tests.engine.structured import reference
from tests.engine.structured.reference import FLOATS, assert_same_bytes
from tests.support.programs import on_cpu


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize(
    ("shape", "sparsity", "zeros"),
    [((10, 10), 0.5, 5), ((37, 41), 0.1, 4), ((1, 5), 0.01, 1), ((6, 3), 0, 0), ((6, 3), 1, 6)],
)
def test_bytes_equal_the_reference(shape, sparsity, zeros, dtype):
    seed = (9 << 64) + 1
    actual = fx.sample(shape, fx.sparse(sparsity, 0.5), seed=seed, dtype=dtype)
    assert_same_bytes(actual, reference.sparse(shape, zeros, 0.5, dtype, seed))


def test_no_global_state_is_read():
    np.random.seed(1)
    first = fx.sample((10, 10), fx.sparse(0.5), seed=0)
    np.random.seed(2)
    assert_same_bytes(fx.sample((10, 10), fx.sparse(0.5), seed=0), first)
    assert (first == 0).sum(axis=0).tolist() == [5] * 10


@pytest.mark.parametrize(
    ("sparsity", "rows", "zeros"),
    [(0.07, 100, 7), (0.1, 10, 1), (np.float32(0.1), 10, 1), (0.28, 25, 7), (1e-300, 9, 1)],
)
def test_sparsity_is_read_as_the_decimal_written(sparsity, rows, zeros):
    assert set((fx.sample((rows, 3), fx.sparse(sparsity), seed=0) == 0).sum(axis=0)) == {zeros}


@pytest.mark.parametrize("shape", [(3000, 500), (2, 400_000), (1_100_000, 2)], ids=str)
def test_count_is_exact_in_a_matrix_larger_than_the_temporaries(shape):
    assert set((fx.sample(shape, fx.sparse(0.5), seed=0) == 0).sum(axis=0)) == {shape[0] // 2}


def test_values_that_round_to_zero_do_not_add_to_the_count():
    shape, std = (100, 20), 1e-7
    assert (fx.sample(shape, fx.Normal(0, std), seed=0, dtype="f2") == 0).any()
    actual = fx.sample(shape, fx.sparse(0.3, std), seed=0, dtype="f2")
    assert set((actual == 0).sum(axis=0)) == {30}
    assert_same_bytes(actual, reference.sparse(shape, 30, std, np.float16, 0))


def test_in_out_layout_counts_zeros_along_the_output_axis():
    weight = fx.sample((7, 20), fx.sparse(0.25, layout="in_out"), seed=0)
    assert set((weight == 0).sum(axis=1)) == {5}


@pytest.mark.parametrize("zeros", range(1, 10))
def test_equal_mask_words_are_ranked_by_row(zeros):
    words = np.random.default_rng(0).integers(0, 3, (50, 9), np.uint64)
    expected = [sorted((word, row) for row, word in enumerate(line))[zeros - 1] for line in words]
    assert [last_zeroed(line, zeros) for line in words] == expected


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_a_column_can_end_its_zeros_among_equal_high_mask_words(dtype):
    shape = 1 << 18, 2
    highs = np.sort(reference.mask_words(shape, 0)[:, 1] >> 32)
    zeros = int(np.flatnonzero(highs[1:] == highs[:-1])[0]) + 1
    rule, expected = fx.sparse(zeros / shape[0], 1), reference.sparse(shape, zeros, 1, dtype, 0)
    assert_same_bytes(fx.sample(shape, rule, seed=0, dtype=dtype), expected)
    assert_same_bytes(
        fx.sample(shape, rule, seed=0, dtype=dtype, index=np.s_[:, 1]), expected[:, 1]
    )


@pytest.mark.parametrize(("stop", "zeroed"), [(5, False), (6, True)])
def test_an_equal_mask_word_is_zeroed_only_before_the_stop(stop, zeroed):
    program = Program.of_floats(thinned_normals, FLOAT32, 0.0, 1.0, 0.0)
    words = reference.mask_words((64,), 4)
    arrays = np.full(64, words[5]), np.full(64, stop, "u8")
    out = on_cpu(
        np.empty(64, "f4"), program.reading(BITS[8]).reading(BITS[8]), seed=4, arrays=arrays
    )
    np.testing.assert_array_equal(out == 0, words <= words[5] if zeroed else words < words[5])


def test_zeros_fall_evenly_and_leave_the_rest_normal():
    """Each check has a false-alarm rate of 1e-6."""
    weight = fx.sample((5, 20_000), fx.sparse(0.4, std=2), seed=0)
    _, patterns = np.unique(weight == 0, axis=1, return_counts=True)
    assert len(patterns) == 10
    assert stats.chisquare(patterns).pvalue > 1e-6
    assert stats.kstest(weight[weight != 0], stats.norm(0, 2).cdf).pvalue > 1e-6


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize(("keep", "std"), [(0.3, 2), (0, 2), (1, 2), (0.3, 0)])
def test_sparse_gaussian_is_a_normal_under_the_mask(keep, std, dtype):
    normal = fx.sample((33, 31), fx.Normal(-1.1, std), seed=4, dtype=dtype)
    kept = reference.mask_words(normal.shape, 4).astype(object) < round(keep * 2**64)
    actual = fx.sample(normal.shape, fx.sparse_gaussian(keep, -1.1, std), seed=4, dtype=dtype)
    assert_same_bytes(actual, np.where(kept, normal, np.zeros_like(normal)))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_sparse_gaussian_breaks_a_tie_with_the_low_mask_word(dtype):
    words = reference.mask_words((64,), 4)
    place, least = int(words.argmin()), int(words.min())
    below, above = (
        fx.sample(64, fx.sparse_gaussian((least + step) / 2**64), seed=4, dtype=dtype)
        for step in (-4096, 4096)
    )
    assert (np.flatnonzero(below).tolist(), np.flatnonzero(above).tolist()) == ([], [place])


def test_sparse_gaussian_keeps_a_threshold_whose_bits_are_a_nan():
    keep = 0x7F800001 / 2**32
    kept = fx.sample(4096, fx.sparse_gaussian(keep), seed=4) != 0
    np.testing.assert_array_equal(kept, reference.mask_words((4096,), 4) < 0x7F800001 << 32)


@pytest.mark.parametrize("rows", [3, 6, 7, 9, 11, 12])
def test_a_sparsity_written_as_a_fraction_zeroes_that_share(rows):
    for zeros in range(rows + 1):
        assert (fx.sample((rows, 1), fx.sparse(zeros / rows), seed=0) == 0).sum() == zeros


def test_a_narrow_sparsity_is_the_decimal_that_numpy_prints():
    halves = np.arange(0, 0x3C01, 7, dtype=np.uint16).view(np.float16)
    singles = np.random.default_rng(0).random(500, np.float32) ** 9
    powers = [kind(2.0**-k) for kind in (np.float16, np.float32) for k in range(150)]
    every = [*halves, *singles, *powers]
    assert [fx.sparse(x).sparsity for x in every] == [float(str(x)) for x in every]

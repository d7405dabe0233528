import tracemalloc

import ml_dtypes
import numpy as np
import pytest
from scipy import stats

import fillox as fx
from fillox.engine.cpu import householder
from fillox.engine.cpu.reflections import Tiling
from tests.engine.structured import reference
from tests.engine.structured.reference import FLOATS, assert_same_bytes


def departure(matrix, gain=1.0):
    """The largest entry of Q'Q - I, for Q the tall one of the matrix and its transpose."""
    q = matrix.astype(np.float64).reshape(len(matrix), -1) / gain
    q = q if q.shape[0] >= q.shape[1] else q.T
    return np.abs(q.T @ q - np.eye(q.shape[1])).max()


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize(
    "shape", [(1, 1), (7, 1), (1, 7), (2, 2), (9, 3), (4, 4), (5, 5), (6, 11), (15, 14)], ids=str
)
def test_bytes_equal_the_reference(shape, dtype):
    (expected,) = reference.orthogonal_stack(1, *shape, -1.7, dtype, seed=5)
    assert_same_bytes(fx.sample(shape, fx.orthogonal(-1.7), seed=5, dtype=dtype), expected)


def test_bytes_equal_the_reference_across_several_panels():
    (expected,) = reference.orthogonal_stack(1, 29, 27, 1.0, np.float64, seed=1 << 100)
    assert_same_bytes(fx.sample((29, 27), fx.orthogonal(), seed=1 << 100, dtype="f8"), expected)


def test_batch_axes_stack_matrices_from_consecutive_normals():
    stack = reference.orthogonal_stack(3, 5, 6, 1.0, np.float32, seed=2)
    rule = fx.orthogonal(layout=fx.Axes(in_axes=0, out_axes=2, batch_axes=1))
    assert_same_bytes(fx.sample((6, 3, 5), rule, seed=2), stack.transpose(2, 0, 1))


def test_result_is_the_plain_product_of_reflectors():
    m, n = 40, 33
    normals, product = fx.sample((n, m), fx.Normal(), seed=3, dtype="f8"), np.eye(m)
    for k in range(n):
        v = np.concatenate([np.zeros(k), normals[k, k:]])
        sign = np.sign(v[k])
        v[k] += sign * np.linalg.norm(v)
        product = product @ (np.eye(m) - 2 * np.outer(v, v) / (v @ v))
        product[:, k] *= -sign
    actual = fx.sample((m, n), fx.orthogonal(), seed=3, dtype="f8")
    np.testing.assert_allclose(actual, product[:, :n], atol=1e-14)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("shape", [(4, 4), (64, 64), (300, 70), (8, 3, 5, 5)], ids=str)
def test_orthogonal_to_the_precision_of_the_dtype(shape, dtype):
    tolerance = max(float(ml_dtypes.finfo(dtype).eps), 1e-14)
    assert departure(fx.sample(shape, fx.orthogonal(2.0), seed=0, dtype=dtype), 2.0) < tolerance


@pytest.mark.parametrize("shape", [(2048, 2048), (1 << 20, 4), (4, 1 << 20)], ids=str)
def test_long_sums_lose_nothing_in_float32(shape):
    assert departure(fx.sample(shape, fx.orthogonal(), seed=0)) < 1e-7


@pytest.mark.parametrize("shape", [(1 << 20, 4), (4, 1 << 20), (1 << 22, 1), (1024, 1024)], ids=str)
def test_extra_memory_is_a_few_times_the_output(shape):
    out = fx.sample(shape, fx.orthogonal(), seed=0, threads=1)
    tracemalloc.start()
    try:
        fx.fill(out, fx.orthogonal(), seed=0, threads=1)
        assert tracemalloc.get_traced_memory()[1] < 5.1 * out.nbytes
    finally:
        tracemalloc.stop()


def test_wide_is_the_transpose_of_tall():
    tall = fx.sample((50, 18), fx.orthogonal(), seed=4)
    assert_same_bytes(fx.sample((18, 2, 25), fx.orthogonal(), seed=4).reshape(18, 50), tall.T)


def test_in_out_layout_moves_the_output_axis_last():
    weight = fx.sample((8, 3, 3, 2), fx.orthogonal(), seed=4)
    moved = fx.sample((3, 3, 2, 8), fx.orthogonal(layout="in_out"), seed=4)
    assert_same_bytes(moved, np.moveaxis(weight, 0, -1))


@pytest.mark.parametrize("shape", [(64, 64), (400, 300)], ids=str)
def test_threads_change_no_byte(shape):
    one, *others = (
        fx.sample(shape, fx.orthogonal(), seed=6, dtype="f8", threads=n) for n in (1, 2, 5)
    )
    for other in others:
        assert_same_bytes(other, one)


@pytest.mark.parametrize("lanes", [2, 8])
def test_vector_width_changes_no_byte(lanes, monkeypatch):
    native = fx.sample((70, 53), fx.orthogonal(), seed=6, dtype="f8")
    monkeypatch.setattr(householder, "_choose_tiling", lambda _: Tiling(4, lanes, 3))
    assert_same_bytes(fx.sample((70, 53), fx.orthogonal(), seed=6, dtype="f8"), native)


@pytest.mark.parametrize("head", [0.0, -0.0])
def test_zero_head_counts_as_positive_and_a_zero_vector_reflects_nothing(head):
    normals = np.array([[head, 3, 4], [9, 0, 0], [9, 9, -2]])
    (actual,) = householder.orthonormalise(normals[None].copy(), 1.0, False, 1)
    assert_same_bytes(actual, reference.tall_orthogonal(normals, 1.0))
    expected = [[0, -0.6, 0.8], [0.6, 0.64, 0.48], [0.8, -0.48, -0.36]]
    np.testing.assert_allclose(actual, expected, atol=1e-15)


@pytest.mark.parametrize("size", [2, 3, 6])
def test_matrices_are_haar_distributed(size):
    """Each of at most 38 checks has a false-alarm rate of 1e-6."""
    rule, count = fx.orthogonal(layout=fx.Axes(2, 1, 0)), 20_000
    stack = fx.sample((count, size, size), rule, seed=7, dtype="f8")
    coordinate = stats.beta((size - 1) / 2, (size - 1) / 2, loc=-1, scale=2)
    for entries in stack.reshape(count, -1).T:
        assert stats.kstest(entries, coordinate.cdf).pvalue > 1e-6
    assert stats.binomtest(int((np.linalg.det(stack) > 0).sum()), count).pvalue > 1e-6
    theirs = stats.ortho_group.rvs(size, count, random_state=0)
    traces = (np.trace(x, axis1=1, axis2=2).round(9) for x in (stack, theirs))
    assert stats.ks_2samp(*traces).pvalue > 1e-6


@pytest.mark.parametrize("shape", [(6, 4, 3), (4, 6, 3, 4), (5, 5, 1, 2, 3)], ids=str)
def test_delta_orthogonal_is_orthogonal_at_the_centre_and_zero_elsewhere(shape):
    expected = np.zeros(shape, np.float32)
    expected[:, :, *(n // 2 for n in shape[2:])] = fx.sample(shape[:2], fx.orthogonal(3), seed=8)
    assert_same_bytes(fx.sample(shape, fx.delta_orthogonal(3), seed=8), expected)


def test_one_matrix_of_a_huge_stack_is_computed_alone():
    rule = fx.orthogonal(layout=fx.Axes(2, 1, 0))
    first, last = fx.sample((1 << 44, 8, 8), rule, seed=0, index=[0, -1])
    assert_same_bytes(first, fx.sample((8, 8), fx.orthogonal(), seed=0))
    assert departure(last) < 1e-6 < np.abs(first - last).max()


def test_gain_that_overflows_the_dtype_is_refused():
    with pytest.raises(ValueError, match="overflow float16"):
        fx.sample((2, 2), fx.orthogonal(1e5), seed=0, dtype="float16")

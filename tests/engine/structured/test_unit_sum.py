import numpy as np
import pytest

import fillox as fx
from tests.engine.structured import reference
from tests.engine.structured.reference import FLOATS, assert_same_bytes


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("shape", [(2, 3, 4, 5), (70, 1), (5,), (1, 999), (2, 300_001)], ids=str)
def test_bytes_equal_the_reference(shape, dtype):
    actual = fx.sample(shape, fx.positive_unit_ball(), seed=3, dtype=dtype)
    assert_same_bytes(actual, reference.unit_ball(shape, dtype, 3))


def test_layout_picks_the_slices_that_sum_to_one():
    weight = fx.sample((3, 4, 5, 6), fx.positive_unit_ball("in_out"), seed=0, dtype="f8")
    np.testing.assert_allclose(weight.sum(axis=(0, 1, 2)), 1)
    weight = fx.sample((3, 4, 5), fx.positive_unit_ball(fx.Axes(1, 2, 0)), seed=0, dtype="f8")
    np.testing.assert_allclose(weight.sum(axis=1), 1)


def test_row_whose_only_uniform_is_zero_still_sums_to_one():
    rows = 1 << 26
    starts = range(0, rows, 1 << 22)
    chunks = (fx.sample(rows, fx.Uniform(), seed=0, index=np.s_[i : i + (1 << 22)]) for i in starts)
    row = next(i + x.argmin() for i, x in zip(starts, chunks, strict=True) if not x.all())
    assert fx.sample((rows, 1), fx.positive_unit_ball(), seed=0, index=row).tolist() == [1]


def test_numpy_error_settings_do_not_turn_underflow_into_an_error():
    with np.errstate(all="raise"):
        weight = fx.sample((1, 100_000), fx.positive_unit_ball(), seed=0, dtype="f2")
    assert weight.sum(dtype=float) == pytest.approx(1, abs=1e-3)

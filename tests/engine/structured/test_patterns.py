"""identity, dirac and bilinear, which read no random word."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import fillox as fx
from tests.engine.structured import reference
from tests.engine.structured.reference import FLOATS, assert_same_bytes

seeded = settings(max_examples=60)


@pytest.mark.parametrize(
    "dtype", [*FLOATS, np.dtype("i1"), np.dtype("u8"), np.dtype(bool)], ids=str
)
@pytest.mark.parametrize("shape", [(1, 1), (3, 5), (5, 3), (1100, 1300)], ids=str)
def test_identity_equals_numpys(shape, dtype):
    expected = np.eye(*shape).astype(dtype)
    assert_same_bytes(fx.sample(shape, fx.identity(), seed=0, dtype=dtype), expected)


def test_identity_takes_a_gain_and_batch_axes():
    actual = fx.sample((2, 3, 4), fx.identity(-0.1, fx.Axes(1, 2, 0)), seed=0)
    assert_same_bytes(actual, np.stack([np.where(np.eye(3, 4), -0.1, 0).astype("f4")] * 2))


def test_gain_that_an_integer_dtype_cannot_hold_is_refused():
    with pytest.raises(ValueError, match="does not fit dtype int32"):
        fx.sample((2, 2), fx.identity(0.5), seed=0, dtype="int32")


@seeded
@given(st.integers(1, 3), st.lists(st.integers(1, 5), min_size=3, max_size=5))
def test_dirac_equals_torchs_in_either_layout(groups, shape):
    shape[0] *= groups
    expected = torch.nn.init.dirac_(torch.empty(shape), groups).numpy()
    assert_same_bytes(fx.sample(shape, fx.dirac(groups), seed=0), expected)
    moved = np.moveaxis(expected, (0, 1), (-1, -2))
    assert_same_bytes(fx.sample(moved.shape, fx.dirac(groups, "in_out"), seed=0), moved)


def test_dirac_makes_a_grouped_transposed_convolution_copy_its_input():
    weight = torch.from_numpy(fx.sample((6, 3, 3, 3), fx.dirac(2, "transposed"), seed=0))
    image = torch.arange(96.0).reshape(1, 6, 4, 4)
    assert torch.equal(torch.conv_transpose2d(image, weight, padding=1, groups=2), image)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize(
    "shape", [(1, 1, 1, 1), (2, 3, 6, 6), (2, 1, 7, 7), (1, 2, 61), (1, 1, 5, 5, 5)], ids=str
)
def test_bilinear_equals_the_reference(shape, dtype):
    actual = fx.sample(shape, fx.bilinear(), seed=0, dtype=dtype)
    assert_same_bytes(actual, reference.bilinear(shape, dtype))


def test_bilinear_upsamples_as_torch_interpolates():
    weight = torch.from_numpy(fx.sample((1, 1, 4, 4), fx.bilinear(), seed=0))
    image = torch.from_numpy(fx.sample((1, 1, 6, 6), fx.Uniform(), seed=0))
    ours = torch.conv_transpose2d(image, weight, stride=2, padding=1)
    theirs = torch.nn.functional.interpolate(image, scale_factor=2, mode="bilinear")
    torch.testing.assert_close(ours[..., 1:-1, 1:-1], theirs[..., 1:-1, 1:-1])


def test_bilinear_in_out_layout_has_its_kernel_first():
    moved = reference.bilinear((3, 2, 4, 4), np.float32).transpose(2, 3, 1, 0)
    assert_same_bytes(fx.sample(moved.shape, fx.bilinear("in_out"), seed=0), moved)


def test_16_bit_values_are_the_float32_value_rounded():
    shape, narrow = (1, 1, 1499, 1499), np.float16
    double, single = (fx.sample(shape, fx.bilinear(), seed=0, dtype=t) for t in ("f8", "f4"))
    assert (double.astype(narrow) != single.astype(narrow)).any()
    assert_same_bytes(fx.sample(shape, fx.bilinear(), seed=0, dtype=narrow), single.astype(narrow))


def test_parts_of_a_petabyte_cost_only_the_part():
    n = 1 << 26
    corner = fx.sample((n, n), fx.identity(), seed=0, index=np.s_[-3:, -4:])
    assert_same_bytes(corner, np.eye(3, 4, 1, np.float32))
    taps = fx.sample((2 * n, n, 3), fx.dirac(2), seed=0, index=([5, n + 5, 6], 5))
    assert taps.tolist() == [[0, 1, 0], [0, 1, 0], [0, 0, 0]]
    assert fx.sample((1, 1, n, n), fx.dirac(), seed=0, index=(0, 0, n // 2, n // 2)) == 1
    edge = fx.sample((2, 2, n, n), fx.bilinear(), seed=0, dtype="f8", index=(1, 1, 0, np.s_[:2]))
    assert edge.tolist() == [1 / n**2, 3 / n**2]

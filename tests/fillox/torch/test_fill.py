"""fx.fill on torch tensors."""

import weakref

import numpy as np
import pytest
import torch
from torch import nn

import fillox as fx
from fillox.engine.core.dtypes import DTYPES
from tests.fillox.torch.oracle import same_bytes, sampled


@pytest.mark.parametrize(
    ("out", "rule"),
    [
        (torch.empty(4, 5, dtype=torch.bfloat16), fx.Normal()),
        (torch.empty(5, 4).t(), fx.xavier_normal()),
        (torch.empty(4, 3, 3, 3).to(memory_format=torch.channels_last), fx.kaiming_normal()),
        (torch.empty(9, 9)[1::2, 3], fx.Normal()),
        (torch.empty(3, dtype=torch.complex64).conj().imag, fx.Normal()),
        (torch.empty(4, 5, dtype=torch.complex64), fx.xavier_uniform()),
        (torch.empty(5, 4, dtype=torch.complex128).t()[1:], fx.Normal()),
        (torch.empty(3, dtype=torch.complex64).conj(), fx.Normal()),
        (torch.empty((), dtype=torch.complex64).conj(), fx.Constant(1 + 2j)),
        (torch.empty(5, 4, dtype=torch.complex128).mH, fx.Uniform()),
        (torch.empty(4, 5, dtype=torch.float8_e4m3fn), fx.Normal()),
        (torch.empty(4, 5, dtype=torch.float8_e5m2).t(), fx.orthogonal()),
        (torch.empty(()), fx.Normal()),
        (torch.empty(0, 3), fx.kaiming_normal()),
        (torch.empty(1100, 1000), fx.Normal()),
        (torch.empty(7, dtype=torch.int64), fx.Integers(0, 9)),
        (torch.empty(7, dtype=torch.bool), fx.Bernoulli(0.5)),
    ],
)
def test_a_tensor_gets_the_bytes_of_sample_in_any_layout(out, rule):
    assert fx.fill(out, rule, seed=0, name="w") is out
    assert same_bytes(out, sampled(out.shape, rule, "w", out.dtype))


def test_a_part_equals_its_slice_of_the_whole():
    out = fx.fill(torch.empty(8, 2), fx.xavier_normal(), seed=0, shape=(8, 6), index=np.s_[:, 2:4])
    assert torch.equal(out, sampled((8, 6), fx.xavier_normal(), "")[:, 2:4])


@pytest.mark.parametrize("name", DTYPES)
def test_dtype_takes_torchs(name):
    assert fx.sample(1, fx.Constant(1), seed=0, dtype=getattr(torch, name)).dtype == DTYPES[name]


def test_autograd_sees_the_write():
    weight = nn.Parameter(torch.ones(3))
    loss = (weight * weight).sum()
    fx.fill(weight, fx.Normal(), seed=0)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_the_storage_can_still_be_freed_and_then_is_refused():
    out = fx.fill(torch.empty(5), fx.Normal(), seed=0)
    out.untyped_storage().resize_(0)
    with pytest.raises(ValueError, match="freed"):
        fx.fill(out, fx.Normal(), seed=0)


def test_an_inference_tensor_is_filled_only_in_inference_mode():
    with torch.inference_mode():
        out = fx.fill(torch.empty(3), fx.Normal(), seed=0)
    assert torch.equal(out, sampled((3,), fx.Normal(), ""))
    with pytest.raises(ValueError, match="inference"):
        fx.fill(out, fx.Normal(), seed=0)


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: torch.empty(3, device="meta"), ValueError, "meta device"),
        (lambda: torch.zeros(1).expand(3), ValueError, "overlapping"),
        (lambda: torch.eye(2).to_sparse(), TypeError, "sparse"),
        (lambda: torch.empty(2, dtype=torch.float8_e5m2fnuz), TypeError, "e5m2fnuz"),
        (lambda: torch.empty(2, dtype=torch.int32), TypeError, "gives floats"),
        (nn.UninitializedParameter, ValueError, "lazy module"),
    ],
)
def test_what_cannot_be_filled_is_refused(make, error, message):
    with pytest.raises(error, match=message):
        fx.fill(make(), fx.Normal(), seed=0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize(("sparsity", "zeros"), [(0.07, 7), (0.1, 10)])
def test_a_sparsity_in_a_tensor_is_the_decimal_that_was_written(sparsity, zeros, dtype):
    out = fx.fill(torch.empty(100, 3), fx.sparse(torch.tensor(sparsity, dtype=dtype)), seed=0)
    assert (out == 0).sum(dim=0).tolist() == [zeros] * 3


def test_memory_that_a_tensor_lets_go_lives_until_the_fill_ends():
    out = nn.Parameter(torch.zeros(8))
    storage = weakref.ref(out.untyped_storage())

    class Converting:
        def resolve(self, shape):
            out.data = out.data.double()
            assert storage() is not None
            return fx.Normal()

    fx.fill(out, Converting(), seed=0)
    assert storage() is None

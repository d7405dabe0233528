"""`fill_many` is one `fill` for each name, in order, and checks them all first."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

import fillox as fx
from tests.support.cases import assert_same_bytes


def assorted():
    shared = np.zeros(500, np.float32)
    return {
        "": (np.zeros(5), fx.Normal()),
        "wide": (np.zeros((300, 700), np.float32), fx.kaiming_uniform()),
        "transposed": (np.zeros((40, 90), np.float16).T, fx.xavier_normal()),
        "structured": (np.zeros((9, 7)), fx.orthogonal()),
        "empty": (np.zeros((0, 3)), fx.kaiming_normal()),
        "scalar": (np.zeros((), np.int16), fx.Integers(1, 99)),
        "tensor": (torch.zeros(33), fx.Uniform(-1, 2)),
        "parameter": [torch.nn.Parameter(torch.zeros(6, 5).t()), fx.Normal()],
        "all": (shared, fx.Constant(7)),
        "every other": (shared[::2], fx.Normal()),
        "middle": (shared[100:300], fx.Uniform()),
        "a square of it": (shared[290:390].reshape(10, 10), fx.identity()),
        "last": (shared[380:], fx.Exponential()),
    } | {f"small é{i}": (np.zeros(3000 + i, np.float32), fx.Normal(i)) for i in range(200)}


def as_array(out):
    return out.detach().numpy() if isinstance(out, torch.Tensor) else out


@pytest.mark.parametrize("threads", [None, 1, 3])
@pytest.mark.parametrize(
    "make_seed", [lambda: 5, lambda: fx.Stream(5, 7, "ars"), lambda: np.random.default_rng(5)]
)
def test_it_equals_a_loop_of_fill_even_where_outputs_overlap(make_seed, threads):
    found, expected, seed = assorted(), assorted(), make_seed()
    assert fx.fill_many(found, seed=make_seed(), threads=threads) is None
    for name, (out, rule) in expected.items():
        fx.fill(out, rule, seed=seed, name=name)
    for name in found:
        assert_same_bytes(as_array(found[name][0]), as_array(expected[name][0]))


def test_nothing_to_fill_is_no_error_but_a_bad_seed_is():
    assert fx.fill_many({}, seed=0) is None
    with pytest.raises(ValueError, match="seed must be"):
        fx.fill_many({}, seed=-1)


@pytest.mark.parametrize(
    ("name", "last", "error", "message"),
    [
        ("b", (np.zeros(3), fx.kaiming_normal()), ValueError, "^b: .*rank 2"),
        ("b", (np.zeros(3, int), fx.Normal()), TypeError, "^b: .*gives floats"),
        ("b", (np.broadcast_to(0.0, 3), fx.Normal()), ValueError, "^b: out has overlapping"),
        ("b", (torch.zeros(3, device="meta"), fx.Normal()), ValueError, "^b: .*meta device"),
        ("b", (fx.Normal(), np.zeros(3)), TypeError, "^b: out must be"),
        ("b", np.zeros(2), TypeError, r"^b: .*pair \(out, rule\)"),
        ("b", (np.zeros(3), fx.Normal(), 0), TypeError, r"^b: .*pair \(out, rule\)"),
        (3.0, (np.zeros(3), fx.Normal()), TypeError, "name must be a str"),
    ],
)
def test_a_bad_entry_is_named_and_nothing_is_written_or_drawn(name, last, error, message):
    first, seed = torch.zeros(4), np.random.default_rng(0)
    with pytest.raises(error, match=message):
        fx.fill_many({"a": (first, fx.Normal()), name: last}, seed=seed)
    assert not first.any()
    assert first._version == 0
    assert seed.random() == np.random.default_rng(0).random()


def test_a_list_of_pairs_has_no_names_and_is_refused():
    with pytest.raises(TypeError, match="dict of name"):
        fx.fill_many([(np.zeros(3), fx.Normal())], seed=0)


def test_autograd_learns_of_each_write():
    weights = [torch.ones(3, requires_grad=True) for _ in range(2)]
    losses = [(weight * weight).sum() for weight in weights]
    fx.fill_many({str(i): (x, fx.Normal()) for i, x in enumerate(weights)}, seed=0)
    for loss in losses:
        with pytest.raises(RuntimeError, match="modified by an inplace"):
            loss.backward()


def test_order_is_kept_with_a_view_that_only_torch_can_write():
    z = torch.zeros(2, dtype=torch.complex64)
    fx.fill_many({"a": (z.imag, fx.Constant(1)), "b": (z.conj().imag, fx.Constant(2))}, seed=0)
    assert z.imag.tolist() == [-2, -2]


def test_an_empty_cuda_array_needs_no_address():
    interface = {"shape": (0, 3), "strides": (12, 4), "typestr": "<f4", "data": (0, False)}
    empty, other = SimpleNamespace(__cuda_array_interface__=interface | {"version": 3}), np.zeros(2)
    fx.fill_many({"a": (empty, fx.Normal()), "b": (other, fx.Constant(1))}, seed=0)
    assert other.all()

"""`add` stores fma(scale, x, out), where x is what `fill` would store."""

import array
import tracemalloc

import numpy as np
import pytest
import torch

import fillox as fx
import fillox.torch
from fillox.engine.core.dtypes import DTYPES
from tests.reference.arithmetic import fma
from tests.support.advice import advised
from tests.support.cases import assert_same_bytes
from tests.support.guarded import guarded

WHOLE, SCALE = (72, 260), 0.3
ROWS = np.arange(1.0, 73)[:, None]


def state(shape, dtype="f4", order="C"):
    return np.asarray(np.random.default_rng(0).normal(size=shape), dtype, order)


def summed(before, rule, shape=None, index=None):
    working = np.dtype("f8" if before.itemsize == 8 else "f4")
    x = fx.sample(shape or before.shape, rule, seed=1, name="n", dtype=working, index=index)
    flat = fma(np.full(x.size, SCALE, working), x.ravel(), before.astype(working).ravel())
    return flat.reshape(x.shape).astype(before.dtype)


def add(out, rule, **where):
    return fx.add(out, rule, seed=1, name="n", scale=SCALE, **where)


@pytest.mark.parametrize("dtype", ["float64", "float32", "bfloat16", "float8_e4m3fn"])
@pytest.mark.parametrize(
    "index",
    [None, (3, 5), np.s_[1:, 3:], np.s_[:, 7], np.s_[::-2, 1::3], ([5, 0, 5], np.s_[2:99])],
    ids=str,
)
def test_any_part_and_strides(dtype, index):
    shape, rule = fx.sample(WHOLE, fx.Bits(), seed=0, index=index).shape, fx.kaiming_normal()
    spaced = state((*shape, 3), DTYPES[dtype])
    beside = spaced[..., ::2].copy()
    for out in *(state(shape, DTYPES[dtype], order) for order in "CF"), spaced[..., 1]:
        expected = summed(out, rule, WHOLE, index)
        assert add(out, rule, shape=WHOLE, index=index) is out
        assert_same_bytes(out, expected)
    assert_same_bytes(spaced[..., ::2], beside)


@pytest.mark.parametrize(
    "rule",
    [
        fx.Constant(2.5),
        fx.Bernoulli(0.3),
        fx.Rademacher(),
        fx.TruncatedNormal(low=-1, high=3),
        fx.Poisson(5000),
        fx.Normal(0, 1e5),
        fx.sparse_gaussian(0.5),
        fx.Categorical([1, 2, 0, 3]),
        fx.Categorical(np.arange(72 * 3).reshape(72, 1, 3)),
        fx.Normal(ROWS, 1e5),
        fx.Constant(ROWS / 7),
        fx.Bernoulli(1 / ROWS),
        fx.Geometric(0.01 / ROWS),
    ],
    ids=lambda rule: type(rule).__name__,
)
@pytest.mark.sampled(3)
def test_a_narrow_output_takes_the_float32_values_of_any_rule(rule):
    out = state(WHOLE, "f2")
    with np.errstate(over="ignore"):
        expected = summed(out, rule)
    assert_same_bytes(add(out, rule), expected)


@pytest.mark.parametrize("rule", [fx.Normal(), fx.Normal(0, ROWS), fx.Constant(1 - 2j)], ids=type)
def test_complex_components_are_added_to_separately(rule):
    out = state((*WHOLE, 2)).view("c8")[..., 0]
    x = fx.sample(WHOLE, rule, seed=1, name="n", dtype="c8").view("f4").ravel()
    expected = fma(np.full_like(x, SCALE), x, out.view("f4").ravel())
    assert_same_bytes(add(out, rule).view("f4").ravel(), expected)


@pytest.mark.parametrize("view", [lambda x: x, np.transpose, lambda x: x[0]])
def test_a_parameter_that_overlaps_is_read_as_it_was(view):
    out = abs(state((130, 130)))
    expected = summed(out, fx.Normal(0, view(out).copy()))
    assert_same_bytes(add(out, fx.Normal(0, view(out))), expected)


@pytest.mark.parametrize(
    ("order", "width", "dtype"), [("C", 4204, "f4"), ("F", 4204, "f4"), ("F", 8405, "f2")]
)
def test_threads_add_to_each_element_once_with_no_temporary(order, width, dtype):
    out, rule = state((1000, width), dtype, order), fx.Normal()
    expected = summed(out, rule)
    add(out.copy(order), rule)
    tracemalloc.start()
    add(out, rule, threads=3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_same_bytes(out, expected)
    assert peak < out.nbytes / 50


@pytest.mark.parametrize("size", [0, 1, 255, 4099])
def test_nothing_is_read_past_either_end(size):
    for end in np.s_[:size], np.s_[-max(size, 1) :]:
        out = guarded(4 * size + 4).view("f4")[end]
        out[:] = state(out.size)
        where = {"shape": (out.size + 1,), "index": np.s_[1:]}
        expected = summed(out, fx.Normal(), **where)
        assert_same_bytes(add(out, fx.Normal(), **where), expected)


def test_other_libraries_buffers():
    expected = summed(before := state(300), fx.Normal())
    assert add(array.array("f", before), fx.Normal()).tobytes() == expected.tobytes()
    weight = torch.nn.Parameter(torch.tensor(before))
    loss = (weight * weight).sum()
    assert_same_bytes(add(weight, fx.Normal()).detach(), expected)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.parametrize("rule", [fx.Normal(), fx.Normal(np.arange(300.0))], ids=["0", "array"])
def test_a_view_that_only_torch_can_write_is_read_first(rule):
    before = state(300)
    negated = torch.complex(torch.zeros(300), -torch.tensor(before)).conj().imag
    assert negated.is_neg()
    assert_same_bytes(add(negated, rule).resolve_neg().contiguous(), summed(before, rule))


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"scale": np.nan}, ValueError, "scale must be finite"),
        ({"scale": 1e39}, ValueError, "scale must fit float32"),
        ({"scale": 1j}, TypeError, "scale must be a real"),
        ({"scale": None}, TypeError, "scale must be a real"),
        ({"scale": np.ones(4)}, TypeError, "scale must be a real"),
        ({"rule": fx.Permutation()}, TypeError, "element-wise"),
        ({"rule": fx.Dirichlet([1] * 4)}, TypeError, "element-wise"),
        ({"rule": fx.Integers(0, 2)}, TypeError, "integer dtype"),
        ({"rule": fx.Normal(0, [1, 1, -1, 1])}, ValueError, r"std\[2\]"),
        ({"name": 0.5}, TypeError, "name must be"),
    ],
)
def test_bad_input_is_refused_with_nothing_added_and_no_seed_taken(changes, error, message):
    out, generator = np.ones((4, 4), "f4"), np.random.default_rng(0)
    with pytest.raises(error, match=message):
        fx.add(out, **{"rule": fx.Normal(), "seed": generator} | changes)
    assert (out == 1).all()
    assert generator.random() == np.random.default_rng(0).random()


def test_what_cannot_be_added_in_place_can_be_sampled():
    counts, matrix = np.ones(4, int), np.ones((4, 4))
    with advised("float or complex out, got {}. Use out += sample"):
        fx.add(counts, fx.Poisson(), seed=0)
    counts += fx.sample(4, fx.Poisson(), seed=0)
    with advised("element-wise rule, got {}. Use out += sample"):
        fx.add(matrix, fx.orthogonal(), seed=0)
    matrix += fx.sample((4, 4), fx.orthogonal(), seed=0)
    assert np.allclose((matrix - 1) @ (matrix - 1).T, np.eye(4), atol=1e-6)

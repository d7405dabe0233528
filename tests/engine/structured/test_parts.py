"""The law, for every structured rule: parts, strides and threads change no byte."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fillox as fx
from fillox.engine import dispatch
from fillox.engine.core.part import everything
from fillox.engine.core.stream import as_key
from fillox.engine.structured import slabs
from fillox.engine.structured.base import Tools
from fillox.engine.tensor import resolve
from tests.engine.structured.reference import FLOATS, assert_same_bytes

STACKED = fx.Axes(in_axes=(0, 3), out_axes=2, batch_axes=1)
CASES = [
    (fx.orthogonal(), (9, 7)),
    (fx.orthogonal(), (4, 3, 3, 3)),
    (fx.orthogonal(layout=STACKED), (2, 5, 6, 3)),
    (fx.delta_orthogonal(), (5, 6, 3, 2)),
    (fx.delta_orthogonal(layout=fx.Axes(1, 2, 3)), (3, 5, 6, 4)),
    (fx.identity(), (7, 9)),
    (fx.identity(layout=STACKED), (2, 5, 6, 3)),
    (fx.dirac(2), (6, 4, 3, 2)),
    (fx.bilinear(), (2, 3, 5, 5)),
    (fx.stft(), (5, 2, 8)),
    (fx.sparse(0.4), (11, 30)),
    (fx.sparse(0.4, layout=STACKED), (2, 5, 6, 3)),
    (fx.sparse_gaussian(0.5), (11, 30)),
    (fx.positive_unit_ball(), (5, 4, 9)),
    (fx.positive_unit_ball(STACKED), (2, 5, 6, 3)),
]
LARGE = [
    (fx.orthogonal(layout=fx.Axes(2, 1, 0)), (700, 30, 40)),
    (fx.delta_orthogonal(), (300, 300, 3, 3)),
    (fx.dirac(3), (600, 700, 2)),
    (fx.bilinear(), (1, 2, 600, 600)),
    (fx.stft("imag", layout="in_out"), (900, 1, 513)),
    (fx.sparse(0.4), (1500, 800)),
    (fx.positive_unit_ball("in_out"), (9000, 100)),
]


def entries(size):
    index = st.integers(-size, size - 1)
    return st.one_of(index, st.slices(size), st.lists(index, max_size=6))


def pick(whole, index):
    for axis, entry in reversed(list(enumerate(index))):
        whole = whole[(*[slice(None)] * axis, entry, ...)]
    return whole


@pytest.mark.parametrize(("rule", "shape"), CASES, ids=str)
@settings(max_examples=40)
@given(data=st.data())
def test_any_part_in_any_strides_equals_that_of_the_whole(rule, shape, data):
    dtype, index = data.draw(st.sampled_from(FLOATS)), data.draw(st.tuples(*map(entries, shape)))
    expected = pick(fx.sample(shape, rule, seed=1, dtype=dtype), index)
    order = data.draw(st.permutations(range(expected.ndim)))
    steps = [data.draw(st.sampled_from([1, -1, 2])) for _ in order]
    room = np.full([expected.shape[axis] * abs(steps[axis]) for axis in order], 7, dtype)
    out = room.transpose(np.argsort(order))[(*(np.s_[::step] for step in steps), ...)]
    fx.fill(out, rule, seed=1, shape=shape, index=index)
    assert_same_bytes(out, expected)
    assert (room == 7).sum() == room.size - out.size


@pytest.mark.parametrize(("rule", "shape"), CASES, ids=str)
def test_channels_last_and_huge_steps_change_no_byte(rule, shape):
    whole = fx.sample(shape, rule, seed=1)
    channels_last = np.moveaxis(np.empty_like(np.moveaxis(whole, 1, -1), order="C"), -1, 1)
    assert_same_bytes(fx.fill(channels_last, rule, seed=1), whole)
    index = np.s_[1 :: 1 << 70, :: -(1 << 70)]
    assert_same_bytes(fx.sample(shape, rule, seed=1, index=index), whole[index])


def write_in_pieces(rule, shape, limit, threads=None):
    out = np.empty(shape, np.float32)
    write = dispatch.writer(resolve(rule, shape).work, as_key(1), threads)
    for where, piece in everything(shape).pieces(limit):
        write(out[where], piece)
    return out


@pytest.mark.parametrize(("rule", "shape"), LARGE, ids=str)
def test_large_tensor_is_the_same_in_pieces_shards_and_threads(rule, shape):
    whole = fx.sample(shape, rule, seed=1, threads=1)
    assert_same_bytes(write_in_pieces(rule, shape, 100_003, threads=3), whole)
    shuffled = np.random.default_rng(0).permutation(shape[0])
    index = shuffled, np.s_[::-2]
    assert_same_bytes(fx.sample(shape, rule, seed=1, index=index), whole[index])


@pytest.mark.parametrize(
    ("rule", "step"), [(fx.orthogonal(), "orthonormalise"), (fx.sparse(0.5), "thresholds")]
)
def test_pieces_of_one_writer_share_their_work(rule, step, monkeypatch):
    calls, real = [], getattr(dispatch, step)
    monkeypatch.setattr(dispatch, step, lambda *a, **k: calls.append(step) or real(*a, **k))
    write_in_pieces(rule, (40, 30), 60)
    assert calls == [step]


def test_pieces_of_a_row_share_its_sum(monkeypatch):
    drawn, real = [], Tools.draw
    monkeypatch.setattr(Tools, "draw", lambda *a: drawn.append(a[3].size) or real(*a))
    write_in_pieces(fx.positive_unit_ball(), (3, 1000), 100)
    assert sum(drawn) == 2 * 3000


@pytest.mark.parametrize(("rule", "shape"), CASES, ids=str)
def test_forgetting_shared_work_changes_no_byte(rule, shape, monkeypatch):
    monkeypatch.setattr(slabs, "_KEPT_BYTES", 1)
    assert_same_bytes(write_in_pieces(rule, shape, 5), fx.sample(shape, rule, seed=1))


@pytest.mark.parametrize(
    ("rule", "shape"),
    [
        (fx.identity(), (4096, 2048)),
        (fx.bilinear(), (1, 1, 3000, 3000)),
        (fx.stft(), (2049, 1, 4096)),
        (fx.sparse(0.5), (4096, 2048)),
        (fx.positive_unit_ball(), (1, 1 << 23)),
        (fx.positive_unit_ball(), (1 << 22, 2)),
    ],
    ids=str,
)
def test_extra_memory_is_less_than_a_copy_of_a_large_output(rule, shape):
    out = np.empty(shape, np.float64)
    fx.sample((4,) * len(shape), rule, seed=0, dtype=out.dtype)
    tracemalloc.start()
    try:
        fx.fill(out, rule, seed=0, threads=1)
        assert tracemalloc.get_traced_memory()[1] < out.nbytes / 2
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "rule", [fx.Orthogonal(1, ()), fx.Diagonal(1, 1, ()), fx.Tent(()), fx.UnitSum(())], ids=str
)
def test_a_scalar_is_a_matrix_of_one_element(rule):
    assert abs(fx.sample((), rule, seed=0)) == 1


@pytest.mark.parametrize(
    "rule",
    [
        fx.orthogonal(),
        fx.delta_orthogonal(),
        fx.dirac(),
        fx.Sparse(0.3),
        fx.UnitSum(),
        fx.Fourier(),
    ],
    ids=repr,
)
def test_index_arrays_work_at_the_highest_rank(rule):
    shape, rows = (5, 4, 3, *[1] * 61), [3, 0, 1]
    part = fx.sample(shape, rule, seed=0, index=(rows, ..., [0, 0]))
    whole = fx.sample(shape[:4], rule, seed=0)
    assert np.array_equal(part.reshape(3, 4, 3, 2), whole[rows][..., [0, 0]])

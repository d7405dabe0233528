"""Wherever an output lies, each of its bytes is written once, with the CPU's value."""

import numpy as np
import pytest

import fillox as fx
from fillox.engine import dispatch
from fillox.engine.core.part import part_at
from fillox.engine.core.stream import as_key
from fillox.engine.cuda.geometry import MAX_DIGITS
from fillox.engine.tensor import resolve
from tests.engine.cuda.interpreted import HOPPER, InterpretedGpu, compiled, needs_toolkit
from tests.engine.cuda.interpreter import execute

pytestmark = needs_toolkit

SEED = (1 << 128) - 3
each_size = pytest.mark.parametrize(
    ("rule", "dtype"),
    [
        pytest.param(fx.Integers(0, 251), "uint8", id="integers-uint8"),
        pytest.param(fx.Normal(), "bfloat16", id="normal-bfloat16"),
        pytest.param(fx.Normal(), "float32", id="normal-float32"),
        pytest.param(fx.Bits(), "uint64", id="bits-uint64"),
    ],
)


def filled(out, rule, shape=None, index=None, offset=0, grid=None):
    """The GPU, once it has given the CPU's bytes."""
    gpu = InterpretedGpu(grid=grid)
    gpu.fill(out, rule, seed=SEED, shape=shape, index=index, offset=offset)
    expected = fx.sample(shape or out.shape, rule, seed=SEED, dtype=out.dtype, index=index)
    assert out.tobytes() == expected.tobytes(), (out.shape, out.strides, shape, index, offset)
    return gpu


def scrambled(shape, dtype, random):
    """An array with its axes in any order, some of them reversed or with gaps."""
    order, steps = random.permutation(len(shape)), random.choice([1, 1, 1, -1, 2, -3], len(shape))
    base = np.empty([shape[axis] * abs(steps[axis]) for axis in order], dtype)
    return base.transpose(np.argsort(order))[(*(slice(None, None, s) for s in steps), ...)]


@each_size
def test_heads_tails_and_misalignment(rule, dtype):
    for start, offset, count in [
        *((i, 0, 37) for i in range(5)),
        *((i % 4, i, 33 + i) for i in (1, 2, 3, 4, 7, 12, 15)),
        *((3, 5, count) for count in (1, 2, 15, 16, 17)),
        (0, 0, 16),
    ]:
        filled(np.empty(count, dtype), rule, (99,), slice(start, start + count), offset, (1, 32))


@each_size
def test_no_grid_changes_a_byte(rule, dtype):
    for grid in (1, 1), (1, 7), (5, 3), (40, 256):
        filled(np.empty(67, dtype), rule, grid=grid)
        filled(np.empty((3, 19), dtype, order="F"), rule, grid=grid)


@each_size
def test_positions_carry_past_32_bits(rule, dtype):
    for edge in 1 << 31, 1 << 32, 1 << 34, (1 << 58) - 40:
        filled(np.empty(73, dtype), rule, (1 << 58,), slice(edge - 33, edge + 40))


@each_size
def test_any_strides_and_index_take_one_launch(rule, dtype):
    random = np.random.default_rng(4)
    entries = [np.s_[:], np.s_[:], np.s_[1:], np.s_[::-1], np.s_[::2], -1, [2, 0, 0, -1]]
    for _ in range(25):
        shape = tuple(random.choice([3, 4, 5, 18], random.integers(0, 4)).tolist())
        index = tuple(entries[i] for i in random.integers(0, len(entries), len(shape)))
        out = scrambled(part_at(shape, index).shape, dtype, random)
        gpu = filled(out, rule, shape, index, int(random.integers(16)), grid=(8, 256))
        assert len(gpu.launched) == 1
        assert gpu.uploads == any(isinstance(entry, list) for entry in index)


@each_size
def test_shards_that_are_in_step_with_memory_use_only_wide_stores(rule, dtype):
    def without_narrow_stores(ptx):
        return ptx.replace("st.global.u", "forbidden.u")

    gpu = InterpretedGpu(edit=without_narrow_stores)
    for shape, index, offset in ((96,), np.s_[:], 0), ((5, 96), np.s_[:, 36:68], 16):
        out = np.empty(part_at(shape, index).shape, dtype)
        gpu.fill(out, rule, seed=0, shape=shape, index=index, offset=offset)
        assert np.array_equal(out, fx.sample(shape, rule, seed=0, dtype=dtype)[index])


@pytest.mark.parametrize(("rank", "launches"), [(MAX_DIGITS, 1), (MAX_DIGITS + 2, 4)])
def test_axes_beyond_the_kernels_digits_take_more_launches(rank, launches):
    out = np.empty((2, 2, *[3] * (rank - 2)), np.uint32, order="F")
    assert len(filled(out, fx.Bits()).launched) == launches


def test_index_arrays_on_every_axis_of_many():
    index = ([4, 0, 1],) * 7
    filled(np.empty((3,) * 7, np.uint32), fx.Bits(), (5,) * 7, index, grid=(3, 256))


def test_groups_numbered_past_32_bits_land_in_the_right_place(monkeypatch):
    """Only the last threads run, and only the end of the 2^40 bytes exists."""
    shape, rule = (1 << 20, (1 << 18) + 4), fx.Bits()
    for index in np.s_[:, :], np.s_[:, 4:]:
        part, launched = part_at(shape, index), []
        gpu = InterpretedGpu()
        tail = gpu.memory.allocate(32 * 16)
        monkeypatch.setattr(
            gpu, "launch", lambda *launch, launched=launched: launched.append(launch)
        )
        address, strides = tail.address + 512 - 4 * part.size, (4 * part.shape[1], 4)
        out = gpu.buffer(address, part.shape, strides, "uint32")
        dispatch.run(dispatch.prepare(resolve(rule, shape).work, as_key(SEED), out, part), None)
        [(kernel, _, _, packed)] = launched
        _, _, groups, *_ = arguments = np.frombuffer(packed, "u8").tolist()
        ptx = compiled(kernel, HOPPER).replace("%ctaid.x", str(groups // 32 - 1))
        execute(ptx.replace("%nctaid.x", str(groups // 32)), 1, 32, arguments, gpu.memory)
        assert (
            tail.data.tobytes()
            == fx.sample(shape, rule, seed=SEED, index=np.s_[-1, -128:]).tobytes()
        )


@pytest.mark.parametrize("dtype", ["int8", "float16", "float32", "float64"])
def test_structured_rules_arrive_in_bounded_pieces_with_any_strides(dtype, monkeypatch):
    monkeypatch.setattr(dispatch, "PIECE_BYTES", 40 * np.dtype(dtype).itemsize)
    rule, random = fx.identity() if dtype == "int8" else fx.sparse(0.3), np.random.default_rng(1)
    assert not filled(np.empty((7, 9), dtype), rule).launched
    assert len(filled(np.empty((7, 9), dtype, order="F"), rule, offset=3).launched) == 2
    for index in np.s_[::-1, 2:], np.s_[[5, 0, 1], :], np.s_[3], np.s_[3, 3]:
        out = scrambled(part_at((6, 50), index).shape, dtype, random)
        filled(out, rule, (6, 50), index, offset=15)

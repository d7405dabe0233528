"""A value depends on its index in the whole, and not on how, where or when it is filled."""

import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fillox as fx
from tests import reference
from tests.support import strategies
from tests.support.cases import BY_ITEMSIZE, assert_same_bytes

each_itemsize = pytest.mark.parametrize(("rule", "dtype"), BY_ITEMSIZE, ids=str)
NORMAL = fx.Normal()


@each_itemsize
@given(data=st.data())
def test_any_part_in_any_layout_is_that_of_the_whole_and_nothing_else_is_touched(rule, dtype, data):
    shape = data.draw(strategies.shapes())
    index, entries = data.draw(strategies.indices(shape))
    part = strategies.selected(fx.sample(shape, rule, seed=1, dtype=dtype), entries)
    assert_same_bytes(fx.sample(shape, rule, seed=1, dtype=dtype, index=index), part)

    offset, strides, size = data.draw(strategies.layouts(part.shape, dtype.itemsize))
    actual, expected = np.full((2, size), 0xA5, np.uint8)
    np.ndarray(part.shape, dtype, expected, offset, strides)[...] = part
    out = np.ndarray(part.shape, dtype, actual, offset, strides)
    fx.fill(out, rule, seed=1, shape=shape, index=index)
    assert_same_bytes(actual, expected)


@each_itemsize
@settings(max_examples=20)
@given(data=st.data(), threads=st.integers(2, 9))
def test_any_thread_count_and_strides_give_the_same_bytes(rule, dtype, data, threads):
    inner = data.draw(strategies.shapes(5000).filter(all))
    shape = data.draw(st.permutations([*inner, 600_000 // int(np.prod(inner))]))
    offset, strides, size = data.draw(strategies.layouts(shape, dtype.itemsize))
    out = np.ndarray(shape, dtype, np.zeros(size, np.uint8), offset, strides)
    fx.fill(out, rule, seed=2, threads=threads)
    assert out.tobytes() == fx.sample(shape, rule, seed=2, dtype=dtype, threads=1).tobytes()


@each_itemsize
@given(data=st.data())
def test_any_part_with_a_leading_axis_innermost_in_memory_is_that_of_the_whole(rule, dtype, data):
    # Mostly multiples of 4, which let the kernel write across the stream.
    fours = st.builds(
        lambda n, odd: 4 * n + odd, st.integers(1, 3), st.sampled_from([0, 0, 0, 1, 2])
    )
    shape = data.draw(st.integers(1, 4)), data.draw(st.integers(130, 300)), 16 + data.draw(fours)
    start, step = data.draw(fours) - 4, data.draw(st.sampled_from([1, 1, 2, -1]))
    batch = data.draw(st.lists(st.integers(0, shape[0] - 1), min_size=1, max_size=4))
    index = batch, slice(None, None, step), slice(start, start + data.draw(fours))
    part = fx.sample(shape, rule, seed=1, dtype=dtype)[index]

    (count, rows, columns), size = part.shape, dtype.itemsize
    pitch = size * rows + data.draw(st.sampled_from([0, 1, size, -size * rows % 64]))
    offset, strides = data.draw(st.integers(0, 70)), (pitch * columns, size, pitch)
    actual, expected = np.full((2, count * columns * pitch + 140), 0xA5, np.uint8)
    np.ndarray(part.shape, dtype, expected, offset, strides)[...] = part
    out = np.ndarray(part.shape, dtype, actual, offset, strides)
    fx.fill(out, rule, seed=1, shape=shape, index=index)
    assert_same_bytes(actual, expected)


@each_itemsize
@pytest.mark.parametrize("width", [36, 37, 38, 39])
def test_a_transposed_part_of_any_width_can_span_a_carry_of_the_counter(rule, dtype, width):
    row = (1 << 34) // width
    for first in range(4):
        where = {"shape": (2 * row, width), "index": np.s_[row - 99 : row + 99, first:]}
        expected = fx.sample(rule=rule, seed=1, dtype=dtype, **where)
        out = fx.fill(np.zeros_like(expected, order="F"), rule, seed=1, **where)
        assert_same_bytes(out.copy(), expected)


@each_itemsize
def test_the_shorter_is_the_start_of_the_longer(rule, dtype):
    longest = fx.sample(200_001, rule, seed=3, dtype=dtype)
    for size in 1, 15, 16, 1024, 1025, 200_000:
        assert_same_bytes(fx.sample(size, rule, seed=3, dtype=dtype), longest[:size])


@pytest.mark.parametrize(
    "out",
    [
        np.empty((5, 4), "f4").T,
        np.empty((4, 3, 3, 3), "f4").transpose(0, 3, 1, 2),
        np.empty((4, 5), "f4")[::-1, ::-1],
        np.empty((40, 150), "f4")[::2, 1::3],
        np.empty(401, "u1")[1:].view("f4"),
        np.empty(100, "u1, f4")["f1"],
        np.ndarray((3, 2), "f4", bytearray(32), strides=(8, 12)),
        np.empty((), "f4"),
        np.empty((1,) * 64, "f4"),
    ],
    ids=[
        *["transposed", "channels last", "reversed", "strided", "unaligned", "field"],
        *["interleaved axes", "0-d", "64-d"],
    ],
)
def test_every_kind_of_array_is_filled_by_index(out):
    assert fx.fill(out, NORMAL, seed=4) is out
    positions = np.arange(out.size).reshape(out.shape)
    assert out.tobytes() == reference.sample(positions, NORMAL, "f4", seed=4).tobytes()


def test_a_memmap_is_filled_on_disk(tmp_path):
    out = np.lib.format.open_memmap(tmp_path / "w.npy", "w+", "f4", (70, 90), fortran_order=True)
    fx.fill(out, NORMAL, seed=5).flush()
    assert_same_bytes(np.load(tmp_path / "w.npy"), fx.sample((70, 90), NORMAL, seed=5))


@pytest.mark.parametrize("shape", [(0,), (0, 3), (3, 0), (0, 0)])
@pytest.mark.parametrize("rule", [NORMAL, fx.kaiming_normal()], ids=str)
def test_empty_tensors_give_the_empty_array(shape, rule):
    assert_same_bytes(fx.sample(shape, rule, seed=0), np.empty(shape, "f4"))


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("ranks", [1, 2, 3, 4])
def test_shards_join_into_the_whole(axis, ranks):
    shape = (8, 6)
    # As torch.chunk cuts: 6 columns over 4 ranks leave the last one empty.
    size = -(-shape[axis] // ranks)
    cuts = [(slice(None),) * axis + (slice(i * size, (i + 1) * size),) for i in range(ranks)]
    parts = [fx.sample(shape, NORMAL, seed=6, index=cut) for cut in cuts]
    assert_same_bytes(np.concatenate(parts, axis), fx.sample(shape, NORMAL, seed=6))


def test_a_shard_takes_its_fans_from_the_whole():
    for start in range(0, 4096, 1024):
        index = np.s_[:, start : start + 1024]
        part = fx.sample((32, 4096), fx.xavier_normal(), seed=7, index=index)
        assert part.std() == pytest.approx(0.0220, rel=0.02)


def test_chunks_change_no_value():
    def in_chunks(n):
        cuts = [slice(start, start + n) for start in range(0, 20, n)]
        return np.concatenate([fx.sample(20, fx.Uniform(), seed=8, index=cut) for cut in cuts])

    assert_same_bytes(in_chunks(10), in_chunks(5))


def test_the_order_of_fills_changes_no_value():
    last_two = {name: fx.sample(50, NORMAL, seed=9, name=name) for name in "dc"}
    every = {name: fx.sample(50, NORMAL, seed=9, name=name) for name in "abcd"}
    assert len({weight.tobytes() for weight in every.values()}) == 4
    for name, weight in last_two.items():
        assert_same_bytes(weight, every[name])


@each_itemsize
@pytest.mark.parametrize("middle", [2**31, 2**32, 2**34, 2**35 + 2**34, 2**58 - 1100])
@pytest.mark.parametrize("step", [1, -1, 7])
def test_parts_far_into_a_tensor_match_the_reference(rule, dtype, middle, step):
    index = slice(middle - 149 * step, middle + 150 * step, step)
    part = fx.sample(2**58, rule, seed=10, dtype=dtype, index=index)
    assert_same_bytes(part, reference.sample(range(2**58)[index], rule, dtype, seed=10))


def test_rows_and_columns_of_a_huge_matrix_match_the_reference():
    shape, rows, columns = (2**28 + 1, 2**29 + 3), [2**28, 0, 77], np.arange(2**29 - 40, 2**29)
    part = fx.sample(shape, NORMAL, seed=11, index=(rows, columns))
    positions = np.array(rows)[:, None] * shape[1] + columns
    assert_same_bytes(part, reference.sample(positions, NORMAL, "f4", seed=11))


def memory_size():
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if os.name == "posix" else 0


@pytest.mark.skipif(memory_size() < 12 << 30, reason="needs 4 GiB to spare")
def test_every_element_of_a_buffer_over_32_bits_is_written():
    rule = fx.Integers(1, 256)
    out = fx.fill(np.zeros(2**32 + 1003, np.uint8), rule, seed=12)
    assert out.min() == 1
    positions = np.add.outer([50, 2**31, 2**32, out.size - 50], np.arange(-50, 50))
    assert_same_bytes(out[positions], reference.sample(positions, rule, "u1", seed=12))
    # A stride of over 32 bits, by each route.
    far = np.ndarray((2, 50), np.uint8, out, strides=(2**32 + 900, 1))
    for seed, index in enumerate([np.s_[:, :], np.s_[:, ::-1], np.s_[:, ::3]]):
        fx.fill(far[index], rule, seed=seed, shape=far.shape, index=index)
        assert_same_bytes(far[index], fx.sample(far.shape, rule, seed=seed, dtype="u1")[index])


PEAK_GROWTH = """
import numpy as np, fillox as fx

def peak():
    status = dict(line.split(":") for line in open("/proc/self/status"))
    return int(status["VmHWM"].split()[0]) * 1024

def fill_all(memory):
    for rule, dtype in [
        (fx.Normal(), "f2"), (fx.Uniform(), "f8"), (fx.Exponential(), "f4"), (fx.LogNormal(), "f4"),
        (fx.TruncatedNormal(low=-2, high=2), "f4"), (fx.Bernoulli(0.5), "?"), (fx.Bits(), "u4"),
        (fx.Integers(0, 9), "i8"), (fx.Constant(1), "f4"),
    ]:
        fx.fill(memory.view(dtype), rule, seed=0)
    square = memory.view("f4").reshape(-1, 1024)
    fx.fill(square.T, fx.Normal(), seed=0)
    fx.fill(square, fx.Normal(), seed=0, shape=(len(square), 2048), index=np.s_[:, ::2])

memory = np.ones(128 << 20, "u1")
fill_all(memory[: 1 << 22])
with open("/proc/self/clear_refs", "w") as reset:
    reset.write("5")
before = peak()
fill_all(memory)
print(peak() - before)
"""


@pytest.mark.skipif(not os.access("/proc/self/clear_refs", os.W_OK), reason="needs Linux's /proc")
def test_extra_memory_does_not_grow_with_the_buffer():
    assert int(subprocess.check_output([sys.executable, "-c", PEAK_GROWTH])) < 4 << 20


def test_a_range_selects_what_its_list_does():
    def outcome(index):
        try:
            return fx.sample(4, fx.Bits(), seed=0, index=index).tolist()
        except ValueError:
            return "refused"

    ends, steps = range(-6, 7), (-3, -1, 1, 2, 2**70)
    every = [range(start, stop, step) for start in ends for stop in ends for step in steps]
    assert [entry for entry in every if outcome(entry) != outcome(list(entry))] == []


def test_a_long_range_is_never_listed():
    corner = fx.sample((2**57, 0), fx.Normal(), seed=0, index=range(2**56))
    assert corner.shape == (2**56, 0)
    with pytest.raises(ValueError, match="outside axis 0"):
        fx.sample(5, fx.Normal(), seed=0, index=range(2**80))
    with pytest.raises(ValueError, match="at most 64 axes"):
        fx.sample(range(2**60), fx.Normal(), seed=0)

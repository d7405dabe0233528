"""Kernels write through raw addresses. Here a stray access crashes, and a stray byte shows."""

import sys

import numpy as np
import pytest
from numpy.lib.array_utils import byte_bounds

import fillox as fx
from fillox.engine.core.stream import PLAIN
from fillox.engine.cpu import bricks, fill
from fillox.engine.cpu.kernels import MAX_LANES, block_kernel, run_kernel
from fillox.engine.elementwise.base import program
from fillox.engine.generators import spec_of
from tests.support.cases import BY_ITEMSIZE, assert_same_bytes
from tests.support.guarded import guarded

pytestmark = [
    pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect"),
    pytest.mark.parametrize(("rule", "dtype"), BY_ITEMSIZE, ids=str),
]

CANARY = 0xA5
# A route, a whole shape, an index, and the output's strides in elements.
OUTPUTS = [
    ("DIRECT", (140_003,), np.s_[1:], (1,)),
    ("DIRECT", (700, 301), np.s_[:, 3:300], (298, 1)),
    ("CROSSWISE", (531, 1032), np.s_[:, 4:], (1, 533)),
    ("CROSSWISE", (5, 131, 6, 10), np.s_[[4, 0, 3], 1::2, :, :], (-3900, 1, 650, 65)),
    ("CROSSWISE", (16_500, 8), np.s_[:], (1, -16_500)),
    ("SKEWED", (531, 1036), np.s_[:, 2:-2], (1, 531)),
    ("SKEWED", (70, 70), np.s_[:, :64], (1, -70)),
    ("SKEWED", (2200, 131), np.s_[:], (1, 2201)),
    ("SKEWED", (3, 67, 2, 33), np.s_[[2, 0], :, :, :], (4489, 1, 67, 134)),
    ("STAGED", (63, 1036), np.s_[:, 2:-2], (1, 63)),
    ("STAGED", (5, 70, 71), np.s_[[4, 0, 3], :68, :], (1, 3, 204)),
    ("STAGED", (5003,), np.s_[2:], (-1,)),
    ("STAGED", (700, 301), np.s_[:, 1:], (900, 3)),
    ("STAGED", (531, 1031), np.s_[:], (-1, 531)),
    ("STAGED", (9, 35, 3, 3), np.s_[:], (315, 1, 105, 35)),
    ("STAGED", (9, 531, 3, 3), np.s_[:], (4779, 1, 1593, 531)),
    ("LISTED", (700, 601), np.s_[:, ::2], (301, 1)),
    ("LISTED", (3001, 9), np.s_[:, [7, 0, 7]], (1, -3001)),
]


@pytest.fixture
def sheets(monkeypatch):
    """The (route, sheet) of each fill."""
    seen, real = [], bricks.as_sheet

    def record(chosen, *arguments):
        seen.append((chosen.route.name, real(chosen, *arguments)))
        return seen[-1][1]

    monkeypatch.setattr(bricks, "as_sheet", record)
    return seen


def fill_against_each_guard(rule, expected, strides, **arguments):
    strides = [stride * expected.itemsize for stride in strides]
    template = np.lib.stride_tricks.as_strided(expected, strides=strides)
    low, high = (end - template.ctypes.data for end in byte_bounds(template))
    memory = guarded(high - low)
    for offset in -low, len(memory) - high:
        out = np.ndarray(expected.shape, expected.dtype, memory, offset, strides)
        memory[:] = CANARY
        fx.fill(out, rule, seed=1, **arguments)
        unsigned = f"u{out.itemsize}"
        assert np.array_equal(out.view(unsigned), expected.view(unsigned))
        out[...] = np.full(out.itemsize, CANARY, np.uint8).view(out.dtype)
        assert memory.min() == memory.max() == CANARY


def test_every_short_length_stays_inside(rule, dtype):
    whole = fx.sample(600, rule, seed=1, dtype=dtype)
    for size in range(1, 8 * MAX_LANES + 10):
        fill_against_each_guard(rule, whole[:size], [1])


@pytest.mark.parametrize(("route", "shape", "index", "strides"), OUTPUTS)
def test_each_route_stays_inside(rule, dtype, route, shape, index, strides, sheets):
    expected = fx.sample(shape, rule, seed=1, dtype=dtype)[index]
    fill_against_each_guard(rule, expected, strides, shape=shape, index=index, threads=3)
    assert sheets[-1][0] == route


@pytest.mark.parametrize("skip", [0, 1])
def test_streaming_stores_stay_inside(rule, dtype, skip, sheets, monkeypatch):
    shape = (9, 70_001)
    expected = fx.sample(shape, rule, seed=1, dtype=dtype)[:, skip:]
    monkeypatch.setattr(fill, "_LARGER_THAN_CACHES", 0)
    fill_against_each_guard(rule, expected, (70_004, 1), shape=shape, index=np.s_[:, skip:])
    assert sheets[-1][1][bricks.STREAMING]


@pytest.mark.parametrize("stride", [16_448, 16_450])
def test_crosswise_streaming_stores_stay_inside(rule, dtype, stride, sheets, monkeypatch):
    expected = fx.sample((16_445, 12), rule, seed=1, dtype=dtype)
    monkeypatch.setattr(fill, "_LARGER_THAN_CACHES", 0)
    fill_against_each_guard(rule, expected, (1, stride))
    assert sheets[-1][0] == "CROSSWISE"
    assert sheets[-1][1][bricks.STREAMING]


@pytest.mark.parametrize(("route", "shape", "index", "strides"), OUTPUTS)
def test_scratch_space_is_large_enough(rule, dtype, route, shape, index, strides, monkeypatch):
    def with_guarded_scratch(task, sheet, *arguments):
        scratch = guarded(int(sheet[bricks.SCRATCH_SIZE]))
        sheet[bricks.SCRATCH] = scratch[-sheet[bricks.SCRATCH_SIZE] :].ctypes.data
        moved.append(scratch)
        spread(task, sheet, *arguments)

    expected, moved, spread = fx.sample(shape, rule, seed=1, dtype=dtype)[index], [], fill.spread
    monkeypatch.setattr(fill, "spread", with_guarded_scratch)
    fill_against_each_guard(rule, expected, strides, shape=shape, index=index, threads=1)
    assert moved


def test_kernels_read_no_further_than_their_arguments(rule, dtype):
    compiled = program(rule, dtype)
    packed = np.frombuffer((1).to_bytes(16, "little") + compiled.scalars, np.uint8)
    arguments = guarded(len(packed))[-len(packed) :]
    arguments[:] = packed
    blocks = guarded(8 * MAX_LANES).view(np.int64)[-MAX_LANES:]
    blocks[:] = range(MAX_LANES)
    expected = fx.sample(4 * MAX_LANES, rule, seed=1, dtype=dtype)
    out = np.zeros((2, expected.size), dtype)
    run, listed = (
        kernel(spec_of(compiled.formula, PLAIN)).call for kernel in (run_kernel, block_kernel)
    )
    run(out[0].ctypes.data, 0, expected.size, arguments.ctypes.data, 0, 0)
    listed(out[1].ctypes.data, blocks.ctypes.data, MAX_LANES, arguments.ctypes.data, 0)
    assert_same_bytes(out, [expected, expected])

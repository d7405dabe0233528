"""Anything with a writable buffer is filled in place, and let go of afterwards."""

import array
import ctypes
import mmap
from contextlib import closing
from multiprocessing.shared_memory import SharedMemory

import numpy as np
import pytest

import fillox as fx
from tests.support.cases import assert_same_bytes

BYTES = fx.Integers(0, 256)


@pytest.mark.parametrize(
    ("out", "shape", "dtype"),
    [
        (bytearray(9), 9, "u1"),
        (bytearray(), 0, "u1"),
        (array.array("d", [0] * 5), 5, "f8"),
        (array.array("q", [0] * 5), 5, "i8"),
        (memoryview(bytearray(24)).cast("f", (2, 3)), (2, 3), "f4"),
        (memoryview(bytearray(40)).cast("h")[::-3], 7, "i2"),
        (memoryview(np.empty((3, 4), "c8").T), (4, 3), "c8"),
        ((ctypes.c_float * 3 * 2)(), (2, 3), "f4"),
        ((ctypes.c_bool * 9)(), 9, "?"),
        (ctypes.c_double(), (), "f8"),
    ],
    ids=lambda x: type(x).__name__,
)
def test_a_buffer_gets_the_bytes_of_sample_in_its_own_format(out, shape, dtype):
    rule = fx.Normal() if dtype[0] in "fc" else fx.Bernoulli(0.5)
    assert fx.fill(out, rule, seed=1) is out
    assert_same_bytes(memoryview(out), fx.sample(shape, rule, seed=1, dtype=dtype))


def test_a_structured_rule_fills_part_of_a_tensor_in_shared_memory():
    where = {"rule": fx.orthogonal(), "seed": 1, "shape": (4, 6), "index": np.s_[:, 1:]}
    with closing(SharedMemory(create=True, size=80)) as shared:
        shared.unlink()
        with shared.buf[:80].cast("f", (4, 5)) as out:
            assert fx.fill(out, **where).tobytes() == fx.sample(**where).tobytes()
        assert fx.fill(shared.buf, BYTES, seed=1) is shared.buf


@pytest.mark.parametrize("size", [5, 1 << 21])
def test_a_mapping_can_be_closed_at_once(size):
    with mmap.mmap(-1, size) as first, mmap.mmap(-1, size) as second:
        fx.fill(first, BYTES, seed=1, name="w", threads=2)
        fx.fill_many({"w": (second, BYTES)}, seed=1, threads=2)
        expected = fx.sample(size, BYTES, seed=1, name="w", dtype="u1").tobytes()
        assert first[:] == second[:] == expected


@pytest.mark.parametrize(
    ("access", "call"),
    [
        (mmap.ACCESS_READ, lambda out: fx.fill(out, BYTES, seed=0)),
        (mmap.ACCESS_WRITE, lambda out: fx.fill(out, fx.Normal(), seed=0)),
        (mmap.ACCESS_WRITE, lambda out: fx.fill(out, BYTES, seed=-1)),
        (mmap.ACCESS_WRITE, lambda out: fx.fill(out, BYTES, seed=0, shape=9)),
        (mmap.ACCESS_WRITE, lambda out: fx.fill_many({"a": (out, BYTES), "b": None}, seed=0)),
    ],
)
def test_a_mapping_can_be_closed_while_an_error_is_held(access, call):
    out = mmap.mmap(-1, 8, access=access)
    with pytest.raises((TypeError, ValueError)) as caught:
        call(out)
    out.close()
    assert caught.value.__traceback__

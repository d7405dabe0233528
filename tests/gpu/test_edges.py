"""Heads and tails that touch the ends of their allocations, for compute-sanitizer to watch."""

from types import SimpleNamespace

import numpy as np
import pytest

import fillox as fx
from fillox._check.run import OnGpu
from tests.gpu.common import BFLOAT16, RULE, SEED, expected, some

EACH_SIZE = [(RULE, "f4"), (fx.Uniform(), BFLOAT16), (RULE, "f8"), (fx.Integers(0, 251), "u1")]
each_size = pytest.mark.parametrize(("rule", "dtype"), some(EACH_SIZE), ids=str)
SPANS = [(0, 1), (1, 2), (0, 37), (3, 16), (7, 33), (15, 17)]
"""The elements before a run in its allocation, and in the run."""


def run_in(whole, start, count):
    """That many elements from there on, whether or not they exist."""
    interface = whole.__cuda_array_interface__
    address = interface["data"][0] + start * whole.dtype.itemsize
    piece = interface | {"shape": (count,), "strides": None, "data": (address, False)}
    return SimpleNamespace(__cuda_array_interface__=piece, dtype=whole.dtype)


@each_size
def test_runs(rule, dtype):
    for position, (start, count) in enumerate(SPANS):
        whole, part = OnGpu(np.zeros(start + count, dtype)), slice(position, position + count)
        fx.fill(run_in(whole, start, count), rule, seed=SEED, shape=99, index=part)
        assert whole.get()[start:].tobytes() == expected(99, rule, dtype=dtype, index=part)
        assert not whole.get()[:start].any()


@each_size
def test_batch(rule, dtype):
    outs = [(OnGpu(np.zeros(sum(span), dtype)), *span) for span in SPANS]
    fx.fill_many({i: (run_in(x, *span), rule) for i, (x, *span) in enumerate(outs)}, seed=SEED)
    for i, (whole, start, count) in enumerate(outs):
        assert whole.get()[start:].tobytes() == expected(count, rule, dtype=dtype, name=i)


@each_size
def test_strides_and_an_index_table(rule, dtype):
    where = {"shape": (9, 50), "index": np.s_[[8, 0, 3], 3:22]}
    out = fx.fill(OnGpu(np.zeros((3, 19), dtype, "F")), rule, seed=SEED, **where)
    assert out.get().tobytes() == expected(rule=rule, dtype=dtype, **where)


@pytest.mark.parametrize("dtype", some(["float32", BFLOAT16, "float64"]))
def test_reads(dtype):
    for position, (_, count) in enumerate(SPANS):
        values = np.arange(1, count + 1).astype(dtype)
        where = {"seed": SEED, "shape": 99, "index": slice(position, position + count)}
        out = fx.add(OnGpu(values), fx.Rayleigh(fx.Local(OnGpu(values))), **where)
        on_cpu = fx.add(values.copy(), fx.Rayleigh(fx.Local(values)), **where)
        assert out.get().tobytes() == on_cpu.tobytes()


if __name__ == "__main__":
    # The control: one element too many, which the sanitizer must report.
    short = OnGpu(np.zeros(37, "f4"))
    fx.fill(run_in(short, 0, 38), RULE, seed=SEED)
    short.get()

"""A thread that flushes subnormals to zero gets the same bytes, and keeps its mode."""

import platform
import sys

import numpy as np
import pytest
import torch

import fillox as fx
from fillox._check.table import pinned
from fillox.engine.process import float_mode
from tests.support.processes import run_python

TINY = np.float32(1e-39)
SUBNORMAL = [
    (lambda: fx.Normal(std=1e-39), "float32"),
    (lambda: fx.Normal(std=1e-39), "bfloat16"),
    (lambda: fx.Normal(std=1e-6), "float16"),
    (lambda: fx.Normal(std=3e-310), "float64"),
    (lambda: fx.Uniform(0, 3e-310), "float64"),
    (lambda: fx.Constant(3e-310), "float64"),
    (lambda: fx.orthogonal(gain=1e-39), "float32"),
    (lambda: fx.Normal(std=TINY), "float32"),
    (lambda: fx.compat.paddle.uniform_random(max=TINY, min=0), "float32"),
    (lambda: fx.xavier_normal(1e-158, fans=(1, 1)), "float64"),
]


@pytest.mark.parametrize("shape", [(3, 3), (1 << 18, 4)])
@pytest.mark.parametrize(("make_rule", "dtype"), SUBNORMAL)
def test_flush_to_zero_changes_no_byte(make_rule, dtype, shape):
    # The flushed run comes first, so that it cannot borrow cached parameters.
    if not torch.set_flush_denormal(True):
        pytest.skip("this CPU cannot flush subnormals")
    try:
        flushed = fx.sample(shape, make_rule(), seed=3, dtype=dtype, threads=2)
        spelled = repr(make_rule().resolve(shape))
        assert not float_mode.is_default()
    finally:
        torch.set_flush_denormal(False)
    assert float_mode.is_default()
    assert flushed.tobytes() == fx.sample(shape, make_rule(), seed=3, dtype=dtype).tobytes()
    assert spelled == repr(make_rule().resolve(shape))
    assert np.count_nonzero(flushed) > flushed.size / 2


@pytest.mark.skipif((sys.platform, platform.machine()) != ("linux", "x86_64"), reason="FE_UPWARD")
def test_the_rounding_mode_at_import_changes_no_byte():
    script = """
        import ctypes, numba
        libm = ctypes.CDLL("libm.so.6")
        assert libm.fesetround(0x800) == 0
        import fillox
        libm.fesetround(0)
        from fillox._check.cases import cases
        print(next(case for case in cases() if case.name == "stft-float64-10").digest())
    """
    assert run_python(script) == pinned()["stft-float64-10"]


def test_pool_threads_that_flush_change_no_byte():
    script = """
        import numba, torch
        import fillox as fx

        def sample(threads):
            return fx.sample(1 << 24, fx.Normal(std=1e-39), seed=3, threads=threads).tobytes()

        @numba.njit(parallel=True)
        def start_threads():
            total = 0
            for i in numba.prange(100):
                total += i
            return total

        torch.set_flush_denormal(True)
        start_threads()  # They inherit the mode, and keep it.
        torch.set_flush_denormal(False)
        print(sample(2) == sample(1))
    """
    assert run_python(script) == "True"

"""Pieces of the programs that host fillox in the tests."""

import sys

import pytest

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's fork or affinity")

FILLS = """
    import numpy as np

    def fills_rightly():
        import fillox as fx
        one, two = (fx.sample(1 << 21, fx.Normal(), seed=1, threads=n) for n in (1, 2))
        return np.array_equal(one, two) and abs(one.std() - 1) < 0.01
"""
FORKS = """
    import os, signal

    def survives_in_child(work):
        child = os.fork()
        if not child:
            signal.alarm(120)
            os._exit(0 if work() else 1)
        return os.waitpid(child, 0)[1] == 0
"""
USERS_KERNEL = """
    import numba

    @numba.njit(parallel=True, nogil=True)
    def total(n):
        result = 0
        for i in numba.prange(n):
            result += i % 7
        return result
"""

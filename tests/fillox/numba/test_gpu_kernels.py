"""Samplers in users' `cuda.jit` kernels, compiled with fastmath and run in the PTX interpreter.

The interpreter refuses any instruction that flushes to zero, approximates or could be fused.
"""

from types import SimpleNamespace

import numba
import numpy as np
import pytest

import fillox as fx
from fillox.engine.cuda.compiler import numba_cuda
from fillox.numba import key, sampler
from tests.engine.cuda.interpreted import HOPPER, needs_toolkit
from tests.engine.cuda.interpreter import execute
from tests.engine.cuda.machine_code import spills
from tests.engine.cuda.memory import Memory
from tests.support.cases import assert_same_bytes
from tests.support.embedded import NAME, SEED, START, for_cases, in_bulk

pytestmark = needs_toolkit
COUNT = 320


def on_gpu(monkeypatch, one, dtype, parameters, seed=SEED, capability=HOPPER):
    """The parameters are read from memory, so that none is a constant to the compiler."""
    cuda, memory, arguments = numba_cuda(), Memory(), list(map(int, key(seed, NAME)))
    device = SimpleNamespace(compute_capability=capability)
    monkeypatch.setattr("numba.cuda.dispatcher.get_current_device", lambda: device)
    count = len(parameters)
    is_row = count and np.ndim(parameters[0])

    def kernel(key, out, a, b, c, d):
        i = cuda.grid(1)
        out[i] = one(key, START + i, *(a[0], b[0], c[0], d[0])[:count])

    def with_row(key, out, a, b, c, d):
        out[cuda.grid(1)] = one(key, START + cuda.grid(1), a)

    arrays = [np.empty(COUNT, dtype), *map(np.atleast_1d, [*parameters, 0, 0, 0, 0][:4])]
    for x in arrays:
        address = memory.allocate(x.nbytes).address
        memory.copy_in(address, x.tobytes())
        arguments += [0, 0, x.size, x.itemsize, address, x.size, x.itemsize]
    memory.forget_writes()
    signature = tuple(map(numba.typeof, [key(seed), *arrays]))
    chosen = with_row if is_row else kernel
    ptx, _ = cuda.compile_ptx(chosen, signature, cc=capability, fastmath=True)
    assert spills(ptx, capability) == 0
    execute(ptx, COUNT // 32, 32, arguments, memory)
    return memory.allocations[arguments[len(key(seed)) + 4]].data.view(dtype)


@for_cases
def test_each_rule_gives_the_bulk_bytes(monkeypatch, kind, dtype, parameters):
    found = on_gpu(monkeypatch, sampler(kind, dtype), dtype, parameters)
    assert_same_bytes(found, in_bulk(kind, dtype, parameters, COUNT))


@pytest.mark.parametrize("generator", ["philox", "ars"])
def test_the_newest_compiler_and_seven_rounds(monkeypatch, generator):
    seed, parameters = fx.Stream(5, 7, generator), (np.float32(0.01), 1.0)
    found = on_gpu(monkeypatch, sampler(fx.Gamma), "f4", parameters, seed, (10, 0))
    assert_same_bytes(found, in_bulk(fx.Gamma, "f4", parameters, COUNT, seed=seed))
    assert ((found > 0) & (found < 1e-38)).any()


@pytest.mark.parametrize("lam", [np.nan, -1.0, np.inf])
def test_an_invalid_parameter_ends_with_minus_one(monkeypatch, lam):
    assert (on_gpu(monkeypatch, sampler(fx.Poisson, "int32"), "int32", (lam,)) == -1).all()

"""Samplers in a user's kernel, as `cuda.jit` links it by default and with fastmath."""

import numpy as np
import pytest

import fillox as fx
from fillox.numba import key, sampler
from tests.gpu.common import IS_SMALL, some
from tests.support.embedded import NAME, SEED, START, in_bulk

CASES = [
    (fx.Normal, "float32", (0.5, 1e-38)),
    (fx.Normal, "float64", (-3.0, 0.1)),
    (fx.Gamma, "float32", (0.01, 2.0)),
    (fx.Binomial, "int64", (90, 0.75)),
]


@pytest.mark.parametrize("fastmath", some([True, False]))
@pytest.mark.parametrize(("kind", "dtype", "parameters"), some(CASES), ids=str)
def test_a_sampler_gives_the_bulk_bytes(cuda, kind, dtype, parameters, fastmath):
    one, blocks = sampler(kind, dtype), 128 if IS_SMALL else 4096

    @cuda.jit(fastmath=fastmath)
    def kernel(out, key, given):
        i = cuda.grid(1)
        out[i] = one(key, START + i, given[0], given[1])

    out = cuda.device_array(blocks * 32, dtype)
    kernel[blocks, 32](out, key(SEED, NAME), cuda.to_device(np.array(parameters, np.float64)))
    found, bulk = out.copy_to_host(), in_bulk(kind, dtype, parameters, out.size)
    assert np.array_equal(found.view(np.uint8), bulk.view(np.uint8))

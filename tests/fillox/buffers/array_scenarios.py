"""Array parameters, down to the driver. test_device.py runs these where the driver is a fake."""

import numpy as np
import pytest
from numba import cuda

import fillox as fx
from tests.engine.cuda.fake_driver import driver
from tests.engine.cuda.memory import POISON
from tests.fillox.buffers.device_scenarios import SEED, Foreign
from tests.support.advice import advised

SCALES = np.arange(1.0, 8, dtype=np.float32)


def on_device(values, **options):
    array = Foreign(values.shape, values.dtype, **options)
    array.host[...] = values
    return array


def test_a_parameter_is_read_once_its_own_stream_is_done_and_nothing_leaks(monkeypatch):
    waits, side = [], driver.new_stream(0)
    monkeypatch.setattr(type(driver), "cuStreamSynchronize", lambda _, stream: waits.append(stream))
    scales, out = on_device(SCALES, stream=side), Foreign()
    held = set(driver.memory.allocations)
    assert fx.fill(out, fx.Rayleigh(scales), seed=SEED).holds(fx.Rayleigh(SCALES))
    assert waits == [side, 0]
    assert set(driver.memory.allocations) == held


def test_the_output_or_a_view_of_it_can_be_the_parameter():
    values = np.outer(SCALES, SCALES[::-1])
    out = on_device(values)
    assert fx.fill(out, fx.Rayleigh(out), seed=SEED).holds(fx.Rayleigh(values))
    out, transposed = on_device(values), Foreign()
    transposed.interface = out.interface | {"strides": (4, 28), "data": (out.memory.address, True)}
    assert fx.fill(out, fx.Rayleigh(transposed), seed=SEED).holds(fx.Rayleigh(values.T))


@pytest.mark.parametrize("order", "CF")
def test_the_first_bad_element_is_found_by_one_launch_and_a_word_of_its_answer(monkeypatch, order):
    values, out, sizes = np.ones((70, 301), "f4"), Foreign((70, 301)), []
    values[[69, 41, 41, 42], [300, 300, 77, 0]] = -1, np.nan, -2, -3

    def copy(self, host, address, size, stream):
        sizes.append((size, sum(work.what == "launch" for work in driver.queued)))
        self.cuMemcpyDtoH(host, address, size)

    driver.queued.clear()
    monkeypatch.setattr(type(driver), "cuMemcpyDtoHAsync", copy)
    with pytest.raises(ValueError, match=r"scale\[41, 77\].*-2"):
        fx.fill(out, fx.Rayleigh(on_device(values, order=order)), seed=SEED)
    assert sizes[0] == (8, 1)
    assert (out.memory.data == POISON).all()


def test_one_row_is_copied_from_the_device():
    rule = fx.Categorical(cuda.to_device(SCALES))
    assert rule == fx.Categorical(SCALES)
    assert fx.fill(Foreign(), rule, seed=SEED).holds(rule)


def test_a_parameter_must_be_where_the_output_is():
    for out, scales in (Foreign(), SCALES), (np.empty(7), on_device(SCALES)):
        with advised("Move it there"):
            fx.fill(out, fx.Rayleigh(scales), seed=SEED)
    with pytest.raises(ValueError, match="on GPU 1, but out is not"):
        fx.fill(Foreign(), fx.Rayleigh(on_device(SCALES, device=1)), seed=SEED)
    assert fx.fill(Foreign(), fx.Rayleigh(on_device(SCALES)), seed=SEED).holds(fx.Rayleigh(SCALES))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["float16", "complex64"])
def test_add_reads_the_output_and_its_parameters_on_the_device(order, dtype):
    before = np.outer(SCALES, SCALES).astype(dtype)
    for here, there in (2.0, 2.0), (SCALES, on_device(SCALES)):
        out = fx.add(on_device(before, order=order), fx.Normal(0, there), seed=SEED, scale=0.3)
        expected = fx.add(before.copy(), fx.Normal(0, here), seed=SEED, scale=0.3)
        assert out.host.tobytes() == expected.tobytes()


def test_a_users_kernel_is_launched_with_a_key():
    normal, out = fx.numba.sampler(fx.Normal), Foreign((128 * 32,))

    def kernel(x, key):
        x[cuda.grid(1)] = normal(key, cuda.grid(1), 0.5, 2.0)

    cuda.jit(kernel)[128, 32](out, fx.numba.key(SEED))
    assert out.holds()

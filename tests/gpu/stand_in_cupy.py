"""As much of CuPy as the GPU tests use, on the stand-in driver."""

from types import SimpleNamespace

import numpy as np

from tests.engine.cuda.fake_driver import driver

_current = [1]


class ndarray:
    def __init__(self, host):
        self._host = host

    @property
    def __cuda_array_interface__(self):
        return self._host.__array_interface__ | {"stream": _current[-1]}

    def __getitem__(self, index):
        return ndarray(self._host[index])

    T = property(lambda self: ndarray(self._host.T))
    shape = property(lambda self: self._host.shape)
    dtype = property(lambda self: self._host.dtype)

    def fill(self, value):
        self._host.fill(value)

    def get(self):
        return self._host.copy()


def asarray(a):
    host = np.array(a, order="C")
    driver.owners[driver.memory.adopt(host.ctypes.data, host.ravel().view("u1")).address] = 0
    return ndarray(host)


def zeros(shape, dtype):
    return asarray(np.zeros(shape, dtype))


empty = zeros


def RawKernel(code, name):
    """The only one spins for some cycles."""
    assert f" {name}(" in code
    return lambda grid, block, args: args[0] and driver.busy.add(_current[-1])


class Stream:
    def __init__(self, non_blocking):
        self.ptr = driver.new_stream(0)

    def __enter__(self):
        _current.append(self.ptr)
        return self

    def __exit__(self, *_):
        _current.pop()

    @property
    def done(self):
        return self.ptr not in driver.busy

    def synchronize(self):
        driver.cuStreamSynchronize(self.ptr)


cuda = SimpleNamespace(Stream=Stream)

"""Lets a build of torch that has no GPU pass for one that has, on the stand-in driver.

A CUDA tensor is a CPU tensor whose memory the driver has adopted. torch's own work on it is done
at once. Only names that torch really has are replaced.
"""

import ctypes
import time
from contextlib import contextmanager
from functools import wraps
from unittest import mock

import numpy as np
import torch

from tests.engine.cuda.fake_driver import driver

_REAL = torch._C.TensorBase
_current, _storages = [0], []


def _ordinal(tensor):
    if type(tensor) not in (torch.Tensor, torch.nn.Parameter):
        return -1
    with torch._C.DisableTorchFunction():
        return driver.owners.get(_REAL.untyped_storage(tensor).data_ptr(), -1)


def _adopted(tensor, device):
    storage, ordinal = tensor.untyped_storage(), torch.device(device).index or 0
    size = (storage if storage.nbytes() else storage.resize_(1)).nbytes()
    memory = np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(storage.data_ptr()))
    driver.owners[driver.memory.adopt(storage.data_ptr(), memory).address] = ordinal
    _storages.append(storage)
    return tensor


def _factory(original):
    @wraps(original)
    def make(*arguments, **options):
        if torch.device(device := options.get("device") or "cpu").type != "cuda":
            return original(*arguments, **options)
        return _adopted(original(*arguments, **options | {"device": "cpu"}), device)

    return make


def _numpy(tensor, **options):
    assert _ordinal(tensor) < 0, "NumPy cannot read a CUDA tensor"
    return _REAL.numpy(tensor, **options)


def _equal(x, y):
    assert _ordinal(x) == _ordinal(y), "they are on different devices"
    return _REAL.equal(x, y)


class Stream:
    def __init__(self):
        self.cuda_stream = driver.new_stream(0)

    def query(self):
        return self.cuda_stream not in driver.busy

    def synchronize(self):
        driver.cuStreamSynchronize(self.cuda_stream)


class Event:
    def __init__(self, enable_timing=False):
        assert enable_timing

    def record(self):
        self._time = time.perf_counter()

    def synchronize(self):
        pass

    def elapsed_time(self, end_event):
        return (end_event._time - self._time) * 1e3


class CUDAGraph:
    def replay(self):
        for launch in self._launches:
            driver.memory.forget_writes()
            launch()


@contextmanager
def stream(stream):
    _current.append(stream.cuda_stream)
    yield
    _current.pop()


@contextmanager
def graph(cuda_graph):
    with stream(side := Stream()):
        cuda_graph._launches = driver.capturing[side.cuda_stream] = []
        yield
        del driver.capturing[side.cuda_stream]


def _replace(owner, **stand_ins):
    for name, stand_in in stand_ins.items():
        own = vars(stand_in) if isinstance(stand_in, type) else {}
        assert all(hasattr(getattr(owner, name), x) for x in own if not x.startswith("_"))
        mock.patch.object(owner, name, stand_in).start()


def install():
    def device(x):
        return torch.device("cuda", _ordinal(x)) if x.is_cuda else _REAL.device.__get__(x)

    _replace(
        torch.Tensor,
        is_cuda=property(lambda x: _ordinal(x) >= 0),
        is_cpu=property(lambda x: _ordinal(x) < 0 and _REAL.is_cpu.__get__(x)),
        device=property(device),
        get_device=_ordinal,
        cuda=lambda x: _adopted(x.clone(), "cuda"),
        cpu=lambda x: x.clone() if x.is_cuda else x,
        numpy=_numpy,
    )
    # On its first use, this lists the factories that it applies to.
    with torch.device("meta"):
        torch.empty(0)
    factories = {name: _factory(getattr(torch, name)) for name in ("empty", "empty_like", "zeros")}
    _replace(torch, equal=_equal, **factories)
    _replace(torch.version, cuda="13.0")
    _replace(
        torch.cuda, Stream=Stream, Event=Event, CUDAGraph=CUDAGraph, stream=stream, graph=graph
    )
    _replace(
        torch.cuda,
        is_available=lambda: True,
        device_count=lambda: 2,
        current_device=lambda: 0,
        _sleep=lambda cycles: cycles and driver.busy.add(_current[-1]),
    )
    torch._C._cuda_getCurrentRawStream = lambda ordinal: _current[-1]
    return torch

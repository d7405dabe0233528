"""A stand-in for libcuda.so.1, so that numba-cuda, cuda-core and cuda-bindings all run unchanged.

It keeps contexts, streams and memory as NVIDIA's driver manual describes them, and gives kernels
to the PTX interpreter. A process can load one driver, so tests use it through `run_tests`.
"""

import ctypes
import itertools
import os
import re
import subprocess
import sys
import tempfile
import threading
import traceback
from collections import Counter
from ctypes import c_char_p, c_int, c_uint, c_uint64
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from tests.engine.cuda.interpreter import execute, parse
from tests.engine.cuda.memory import Fault, Memory

CAPABILITIES = [(9, 0), (7, 5), (7, 0)]
MULTIPROCESSORS = 3
INVALID_VALUE, NO_DEVICE, UNKNOWN = 1, 100, 999
_handles = itertools.count(0x7700)

# The bindings find every other function through this one.
_LIBRARY = """
int (*find)(const char *, void **);
int cuGetProcAddress_v2(const char *name, void **found) { return find(name, found); }
"""


class Work(NamedTuple):
    """Something that was queued."""

    what: str
    device: int
    stream: int


def _put(address, value, kind=c_uint64):
    kind.from_address(address).value = value


def _int(register):
    """Arguments arrive as whole registers, whose upper halves mean nothing for an int."""
    return c_int(register).value


class Driver(threading.local):
    """Methods are named as in the driver API. Contexts are 0x1000 * (device + 1), or just above."""

    memory, calls, queued, errors, references = Memory(), [], [], [], Counter()
    owners, streams, capturing, sources, kernels = {}, {}, set(), {}, []

    def __init__(self):
        self.stack = []

    @property
    def device(self):
        assert self.stack, "no context is current"
        return self.stack[-1] // 0x1000 - 1

    def allocate(self, size, device):
        allocation = self.memory.allocate(size)
        self.owners[allocation.address] = device
        return allocation

    def new_stream(self, device):
        self.streams[handle := 0x5500_0000_0000 + 16 * len(self.streams)] = device
        return handle

    def _queue(self, what, stream, address):
        assert stream <= 2 or self.streams[stream] == self.device, "another device's stream"
        assert self.owners[self.memory.holding(address).address] == self.device, "its memory"
        self.queued.append(Work(what, self.device, stream))
        self.memory.forget_writes()

    def cuInit(self, flags):
        return NO_DEVICE if os.environ.get("CUDA_VISIBLE_DEVICES") == "" else 0

    def cuDriverGetVersion(self, out):
        _put(out, 13000, c_int)

    def cuGetErrorName(self, error, out):
        _put(out, b"failed", c_char_p)

    cuGetErrorString = cuGetErrorName

    def cuDeviceGetCount(self, out):
        _put(out, len(CAPABILITIES), c_int)

    def cuDeviceGet(self, out, device):
        _put(out, _int(device), c_int)

    def cuDeviceGetName(self, out, size, device):
        ctypes.memmove(out, b"Interpreter\0", 12)

    def cuDeviceGetUuid(self, out, device):
        ctypes.memset(out, _int(device), 16)

    def cuDeviceGetAttribute(self, out, attribute, device):
        major, minor = CAPABILITIES[_int(device)]
        _put(out, {16: MULTIPROCESSORS, 75: major, 76: minor}[_int(attribute)], c_int)

    def cuDevicePrimaryCtxRetain(self, out, device):
        self.references[_int(device)] += 1
        _put(out, 0x1000 * (_int(device) + 1))

    def cuDevicePrimaryCtxRelease(self, device):
        self.references[_int(device)] -= 1

    def cuCtxGetCurrent(self, out):
        _put(out, self.stack[-1] if self.stack else 0)

    def cuCtxSetCurrent(self, context):
        self.stack[-1:] = [context] if context else []

    def cuCtxPushCurrent(self, context):
        self.stack.append(context)

    def cuCtxPopCurrent(self, out):
        context = self.stack.pop()
        if out:
            _put(out, context)

    def cuCtxGetDevice(self, out):
        _put(out, self.device, c_int)

    def cuCtxSynchronize(self):
        pass

    def cuStreamCreate(self, out, flags):
        _put(out, self.new_stream(self.device))

    def cuStreamSynchronize(self, stream):
        pass

    cuStreamDestroy = cuStreamSynchronize

    def cuStreamIsCapturing(self, stream, out):
        _put(out, stream in self.capturing, c_int)

    def cuPointerGetAttribute(self, out, attribute, address):
        assert _int(attribute) == 9, "only DEVICE_ORDINAL is known"
        try:
            _put(out, self.owners[self.memory.holding(address).address], c_int)
        except Fault:
            return INVALID_VALUE

    def cuMemGetInfo(self, free, total):
        _put(free, 1 << 30)
        _put(total, 1 << 30)

    def cuMemAlloc(self, out, size):
        _put(out, self.allocate(size, self.device).address)

    def cuMemFree(self, address):
        self.memory.free(address)

    def cuMemAllocAsync(self, out, size, stream):
        self.cuMemAlloc(out, size)
        self._queue("allocate", stream, c_uint64.from_address(out).value)

    def cuMemFreeAsync(self, address, stream):
        self._queue("free", stream, address)
        self.memory.free(address)

    def cuMemcpyHtoDAsync(self, address, host, size, stream):
        self._queue("copy", stream, address)
        self.memory.copy_in(address, ctypes.string_at(host, size))

    def cuMemcpyHtoD(self, address, host, size):
        self.cuMemcpyHtoDAsync(address, host, size, 0)

    def cuMemcpyDtoH(self, host, address, size):
        ctypes.memmove(host, self.memory.load(np.array([address], np.uint64), size).tobytes(), size)

    def cuMemcpyDtoHAsync(self, host, address, size, stream):
        self.cuMemcpyDtoH(host, address, size)

    def cuLibraryLoadData(self, out, image):
        assert ctypes.string_at(image, 4) == b"\x7fELF", "not a cubin"
        _put(out, next(_handles))

    def cuLibraryUnload(self, library):
        pass

    def cuLibraryGetKernel(self, out, library, name):
        self.kernels.append(self.sources[ctypes.string_at(name).decode()])
        _put(out, len(self.kernels))

    def cuKernelGetAttribute(self, out, attribute, kernel, device):
        _put(out, 0, c_int)

    def cuLaunchKernelEx(self, config, kernel, pointers, extra):
        blocks, y, z, threads, *rest = (c_uint * 7).from_address(config)
        assert [y, z, *rest] == [1, 1, 1, 1, 0]
        ptx = self.kernels[kernel - 1]
        assert threads <= int(re.search(r"\.maxntid (\d+)", ptx)[1])
        assert re.search(r"\.target sm_(\d+)", ptx)[1] == "{}{}".format(*CAPABILITIES[self.device])
        places = (c_uint64 * len(parse(ptx)[0])).from_address(pointers)
        arguments = [c_uint64.from_address(place).value for place in places]
        # A user's kernel starts with an array, whose address is its fifth field.
        address = arguments[0] or arguments[4]
        self._queue("launch", c_uint64.from_address(config + 32).value, address)
        execute(ptx, blocks, threads, arguments, self.memory)


driver = Driver()
_callbacks = []


@ctypes.CFUNCTYPE(c_int, c_char_p, c_uint64)
def _find(symbol, out):
    name = symbol.decode()

    @ctypes.CFUNCTYPE(c_int, *[c_uint64] * 6)
    def function(*registers):
        driver.calls.append(name)
        try:
            method = getattr(driver, name)
            return method(*registers[: method.__code__.co_argcount - 1]) or 0
        except Exception:
            driver.errors.append(traceback.format_exc())
            return UNKNOWN

    _callbacks.append(function)
    _put(out, ctypes.cast(function, ctypes.c_void_p).value)
    return 0


def install():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "libcuda.so.1")
        source = path.with_name("driver.c")
        source.write_text(_LIBRARY)
        # Zig comes as a wheel, so the tests need no system compiler.
        compiler = [sys.executable, "-m", "ziglang", "cc", "-O2", "-shared", "-fPIC", "-nostdlib"]
        subprocess.run([*compiler, f"-Wl,-soname,{path.name}", "-o", path, source], check=True)
        library = ctypes.CDLL(path)
    ctypes.c_void_p.in_dll(library, "find").value = ctypes.cast(_find, ctypes.c_void_p).value

    # A cubin cannot be interpreted, so note the PTX that goes into each.
    from numba.cuda.cudadrv.driver import _Linker

    def add_ptx(linker, ptx, original=_Linker.add_ptx):
        driver.sources[re.search(r"\.entry (\w+)", ptx.decode())[1]] = ptx.decode()
        original(linker, ptx)

    _Linker.add_ptx = add_ptx


def run_tests(*arguments):
    """Run pytest in a process that has this driver, and give its report."""
    code = f"import {__name__} as fake; fake.main()"
    environment = {k: v for k, v in os.environ.items() if k != "CUDA_VISIBLE_DEVICES"}
    command, root = [sys.executable, "-c", code, *map(str, arguments)], Path(__file__).parents[3]
    done = subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def main():
    install()
    status = pytest.main(["-q", "-p", "no:cacheprovider", *sys.argv[1:]])
    print(*driver.errors, sep="\n", flush=True)
    # Finalisers would call the driver, which is Python, after Python has shut down.
    os._exit(status or bool(driver.errors))

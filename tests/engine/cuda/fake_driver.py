"""A stand-in for libcuda.so.1, so that numba-cuda, cuda-core and cuda-bindings all run unchanged.

It keeps contexts, streams and memory as NVIDIA's driver manual describes them, and gives kernels
to the PTX interpreter. A process can load one driver, so tests use it through `run_tests`.
"""

import ctypes
import os
import re
import subprocess
import sys
import tempfile
import threading
import traceback
from ctypes import c_char_p, c_int, c_uint, c_uint64
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from fillox.engine.cuda import compiler
from fillox.engine.process.cache import CacheFile
from tests.engine.cuda.interpreter import execute, parse
from tests.engine.cuda.memory import Fault, Memory

CAPABILITIES = [(9, 0), (7, 5), (7, 0)]
WITH_POOLS = 0
"""The one device that can allocate in stream order."""
MULTIPROCESSORS = 3
INVALID_VALUE, OUT_OF_MEMORY, NO_DEVICE, NOT_SUPPORTED, UNKNOWN = 1, 2, 100, 801, 999
_POOL = 0x6600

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

    memory, calls, queued, errors, busy = Memory(), [], [], [], set()
    # `capturing` has the launches that each such stream has been given.
    owners, streams, capturing, sources, libraries, kernels = {}, {}, {}, {}, [], []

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
        assert what == "launch" or stream not in self.capturing, "a graph cannot take it"
        self.queued.append(Work(what, self.device, stream))
        self.memory.forget_writes()

    def cuInit(self, flags):
        return NO_DEVICE if os.environ.get("CUDA_VISIBLE_DEVICES") == "" else 0

    def cuDriverGetVersion(self, out):
        _put(out, int(os.environ.get("STAND_IN_DRIVER", 13000)), c_int)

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
        known = {16: MULTIPROCESSORS, 75: major, 76: minor, 115: _int(device) == WITH_POOLS}
        _put(out, known[_int(attribute)], c_int)

    def cuDevicePrimaryCtxRetain(self, out, device):
        _put(out, 0x1000 * (_int(device) + 1))

    def cuDevicePrimaryCtxRelease(self, device):
        pass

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
        self.busy.clear()

    def cuStreamCreate(self, out, flags):
        _put(out, self.new_stream(self.device))

    def cuStreamSynchronize(self, stream):
        self.busy.discard(stream)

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

    def cuMemPoolCreate(self, out, properties):
        kind, handles, location, device = (c_int * 4).from_address(properties)
        assert (kind, handles, location) == (1, 0, 1), "not plain memory on a device"
        _put(out, _POOL)
        return NOT_SUPPORTED * (device != WITH_POOLS)

    def cuMemPoolSetAttribute(self, pool, attribute, value):
        assert (pool, _int(attribute)) == (_POOL, 4), "only RELEASE_THRESHOLD is known"
        assert 0 < c_uint64.from_address(value).value < 1 << 30

    def cuMemAllocFromPoolAsync(self, out, size, pool, stream):
        assert (pool, self.device) == (_POOL, WITH_POOLS)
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
        # `install` puts PTX before fillox's cubins, which cannot be interpreted.
        ptx = ctypes.string_at(image) if ctypes.string_at(image, 2) == b"//" else b""
        assert ctypes.string_at(image + len(ptx) + bool(ptx), 4) == b"\x7fELF", "not a cubin"
        self.libraries.append(ptx.decode())
        _put(out, len(self.libraries))

    def cuLibraryUnload(self, library):
        pass

    def cuLibraryGetKernel(self, out, library, name):
        name = ctypes.string_at(name).decode()
        self.kernels.append(self.libraries[library - 1] or self.sources[name])
        assert f".entry {name}(" in self.kernels[-1]
        _put(out, len(self.kernels))

    def cuKernelGetAttribute(self, out, attribute, kernel, device):
        _put(out, 0, c_int)

    def cuLaunchKernel(self, kernel, x, y, z, threads, j, k, shared, stream, pointers, extra):
        marker, start, other_marker, size, end = (c_uint64 * 5).from_address(extra)
        assert (pointers, marker, other_marker, end) == (0, 1, 2, 0)
        arguments = np.frombuffer(ctypes.string_at(start, c_uint64.from_address(size).value), "u8")
        self._launch(
            kernel, map(_int, (x, y, z, threads, j, k, shared)), stream, arguments.tolist()
        )

    def cuLaunchKernelEx(self, config, kernel, pointers, extra):
        places = (c_uint64 * len(parse(self.kernels[kernel - 1])[0])).from_address(pointers)
        arguments = [c_uint64.from_address(place).value for place in places]
        stream = c_uint64.from_address(config + 32).value
        self._launch(kernel, (c_uint * 7).from_address(config), stream, arguments)

    def _launch(self, kernel, grid, stream, arguments):
        (blocks, y, z, threads, *rest), ptx = grid, self.kernels[kernel - 1]
        assert [y, z, *rest] == [1, 1, 1, 1, 0]
        assert blocks > 0 < threads <= int([*re.findall(r"\.maxntid (\d+)", ptx), 1024][0])
        assert re.search(r"\.target sm_(\d+)", ptx)[1] == "{}{}".format(*CAPABILITIES[self.device])
        self._queue("launch", stream, next(filter(self.memory.holds, arguments)))
        run = partial(execute, ptx, blocks, threads, arguments, self.memory)
        self.capturing[stream].append(run) if stream in self.capturing else run()


driver = Driver()
_callbacks = []


@ctypes.CFUNCTYPE(c_int, c_char_p, c_uint64)
def _find(symbol, out):
    name = symbol.decode()
    count = getattr(Driver, name).__code__.co_argcount - 1 if hasattr(Driver, name) else 0

    @ctypes.CFUNCTYPE(c_int, *[c_uint64] * count)
    def function(*registers):
        driver.calls.append(name)
        try:
            return getattr(driver, name)(*registers) or 0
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
        zig = [sys.executable, "-m", "ziglang", "cc", "-O2", "-shared", "-fPIC", "-nostdlib"]
        subprocess.run([*zig, f"-Wl,-soname,{path.name}", "-o", path, source], check=True)
        library = ctypes.CDLL(path)
    ctypes.c_void_p.in_dll(library, "find").value = ctypes.cast(_find, ctypes.c_void_p).value

    def assemble(ptx, capability, original=compiler.assemble):
        cubin, spilled = original(ptx, capability)
        return ptx.encode() + b"\0" + cubin[cubin.index(b"\x7fELF") :], spilled

    compiler.assemble = assemble
    compiler.CacheFile = lambda name, target: CacheFile(name, ("stand-in", target))


def note_users_kernels():
    """Have what `cuda.jit` links interpreted too, as it stands after link-time optimisation."""
    from numba.cuda.codegen import CUDACodeLibrary

    def get_cubin(library, original=CUDACodeLibrary.get_cubin):
        ptx = library.get_lto_ptx().strip("\0") if library._lto else library.get_asm_str()
        driver.sources[re.search(r"\.entry (\w+)", ptx)[1]] = ptx
        return original(library)

    CUDACodeLibrary.get_cubin = get_cubin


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
    note_users_kernels()
    leave(pytest.main(["-q", "-p", "no:cacheprovider", *sys.argv[1:]]))


def leave(status):
    """Finalisers would call the driver, which is Python, after Python has shut down."""
    print(*driver.errors, sep="\n", flush=True)
    os._exit(status or bool(driver.errors))

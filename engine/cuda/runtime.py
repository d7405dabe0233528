"""All use of the driver: devices, their memory, copies and launches."""

from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from fillox.engine.core.dtypes import Array
from fillox.engine.cuda.compiler import TO_CUDA_12, bindings, cubin, toolchain
from fillox.engine.cuda.kernel import Kernel
from fillox.engine.cuda.target import Capability
from fillox.engine.process.forks import once
from fillox.engine.process.numba_private import mend_numba_cuda

OLDEST: Capability = (7, 5)
_POOL_KEEPS = 32 << 20
"""The driver's default pool keeps nothing past a wait, and so would map memory for each call."""

_ARGUMENTS, _THEIR_SIZE, _END = 1, 2, 0
"""The markers in a launch's `extra`, through which all the arguments are passed in one piece."""
_EXTRA = array("Q", [_ARGUMENTS, 0, _THEIR_SIZE, 0, _END, 0])
"""After the list come the size and the arguments to which it points."""


@once
def _api() -> Any:
    api = bindings("driver")
    try:
        status, said = api.cuInit(0)[0], None
    except RuntimeError as error:
        status, said = True, str(error).splitlines()[0]
    if status:
        raise RuntimeError(
            "Filling a CUDA array needs an NVIDIA GPU and its driver. Install the driver from "
            f"nvidia.com/drivers. CUDA said: {said or status.name}"
        )
    toolchain()
    newest, needed = api.cuDriverGetVersion()[1] // 1000, bindings("nvjitlink").version()[0]
    if newest < needed:
        raise RuntimeError(
            f"The driver runs CUDA {newest}, but the libraries here are for CUDA {needed}. "
            f"Update the driver, or for one from 525 on, run: {TO_CUDA_12}"
        )
    mend_numba_cuda()
    return api


def _failure(function: str, status: Any) -> Exception:
    name = status.name.removeprefix("CUDA_ERROR_")
    cause = " That happens in a process forked after CUDA started." * (name == "NOT_INITIALIZED")
    kind = MemoryError if name == "OUT_OF_MEMORY" else RuntimeError
    return kind(f"CUDA's {function} failed with {status.name}.{cause}")


def _call(function: str, *arguments: Any) -> Any:
    """Gives the driver's answer, if it has one."""
    results = getattr(_api(), function)(*arguments)
    if results[0]:
        raise _failure(function, results[0])
    return results[-1]


class Device(NamedTuple):
    ordinal: int
    name: str
    capability: Capability
    multiprocessors: int
    has_pools: bool
    """Windows's TCC drivers and shared virtual GPUs cannot allocate in stream order."""
    context: int
    """The primary one, which torch, CuPy and Numba share."""

    def is_current(self) -> bool:
        status, current = _api().cuCtxGetCurrent()
        if not status and int(current) == self.context:
            return True
        if int(_call("cuCtxGetCurrent")) and int(_call("cuCtxGetDevice")) == self.ordinal:
            raise RuntimeError(
                "fillox works in a device's primary CUDA context, but another one is current. "
                "With PyCUDA, import pycuda.autoprimaryctx instead of pycuda.autoinit."
            )
        return False

    @contextmanager
    def selected(self) -> Iterator[None]:
        """Make it current for every library, then restore the one that was."""
        _call("cuCtxPushCurrent", self.context)
        try:
            yield
        finally:
            _call("cuCtxPopCurrent")

    def call(self, function: str, *arguments: Any) -> Any:
        if self.is_current():
            return _call(function, *arguments)
        with self.selected():
            return _call(function, *arguments)


@once
def device(ordinal: int) -> Device:
    handle, names = _call("cuDeviceGet", ordinal), _api().CUdevice_attribute
    major, minor, multiprocessors, has_pools = (
        _call("cuDeviceGetAttribute", getattr(names, f"CU_DEVICE_ATTRIBUTE_{attribute}"), handle)
        for attribute in (
            "COMPUTE_CAPABILITY_MAJOR",
            "COMPUTE_CAPABILITY_MINOR",
            "MULTIPROCESSOR_COUNT",
            "MEMORY_POOLS_SUPPORTED",
        )
    )
    name = _call("cuDeviceGetName", 256, handle).partition(b"\0")[0].decode()
    if (major, minor) < OLDEST:
        raise RuntimeError(
            f"fillox needs a GPU of compute capability 7.5 or later, but {name} has "
            f"{major}.{minor}. Fill an array on the CPU and copy it: the bytes are the same."
        )
    # It is never released, so its handle stays good.
    context = int(_call("cuDevicePrimaryCtxRetain", handle))
    return Device(ordinal, name, (major, minor), multiprocessors, bool(has_pools), context)


def current_device() -> Device:
    """This thread's device, which is the first one until another is chosen."""
    return device(int(_call("cuCtxGetDevice")) if int(_call("cuCtxGetCurrent")) else 0)


def driver_version() -> str:
    """The newest CUDA version that the driver supports."""
    return "{}.{}".format(*divmod(_call("cuDriverGetVersion") // 10, 100))


def device_holding(address: int) -> Device:
    api = _api()
    wanted = api.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
    status, ordinal = api.cuPointerGetAttribute(wanted, address)
    if not status:
        return device(ordinal)
    if status != api.CUresult.CUDA_ERROR_INVALID_VALUE:
        raise _failure("cuPointerGetAttribute", status)
    raise ValueError(
        f"out points to {address:#x}, which is not memory that CUDA knows. "
        "Pass an array that is alive and on an NVIDIA GPU."
    )


@once
def _loaded(kernel: Kernel, capability: Capability) -> Any:
    """It belongs to no context, so it serves all such devices, even after a reset."""
    library = _call("cuLibraryLoadData", cubin(kernel, capability), [], [], 0, [], [], 0)
    return _api().CUfunction(int(_call("cuLibraryGetKernel", library, kernel.name.encode())))


@once
def _pool(device: Device) -> Any:
    api = _api()
    properties = api.CUmemPoolProps()
    properties.allocType = api.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
    properties.location.type = api.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
    properties.location.id = device.ordinal
    pool = device.call("cuMemPoolCreate", properties)
    threshold = api.CUmemPool_attribute.CU_MEMPOOL_ATTR_RELEASE_THRESHOLD
    device.call("cuMemPoolSetAttribute", pool, threshold, api.cuuint64_t(_POOL_KEEPS))
    return pool


class Queue(NamedTuple):
    """A CUDA stream, whose device need not be the current one."""

    device: Device
    handle: int
    """0, or 1 and 2 for the legacy and per-thread default streams, or a stream's address."""

    def launch(self, kernel: Kernel, blocks: int, threads: int, arguments: bytes) -> None:
        device, stream = self
        extra = _EXTRA[:]
        extra.frombytes(arguments)
        start, _ = extra.buffer_info()
        extra[1], extra[3], extra[5] = start + 48, start + 40, len(arguments)
        function = _loaded(kernel, device.capability)
        device.call("cuLaunchKernel", function, blocks, 1, 1, threads, 1, 1, 0, stream, 0, start)

    def _is_capturing(self) -> bool:
        return bool(int(self.device.call("cuStreamIsCapturing", self.handle)))

    def uploads_freely(self) -> bool:
        """Whether `uploaded` neither waits for the stream's work nor is refused."""
        return self.device.has_pools and not self._is_capturing()

    def _require_no_capture(self) -> None:
        if self._is_capturing():
            raise RuntimeError(
                "A CUDA graph cannot capture a fill that copies to or from the host, as one with "
                "an index array, a table or array parameters does. Fill before the capture."
            )

    def _in_order(self, function: str, *arguments: Any) -> Any:
        self._require_no_capture()
        return self.device.call(function, *arguments, self.handle)

    def write(self, address: int, array: Array) -> None:
        """Copy a contiguous array in. The driver has read pageable memory by when it returns."""
        self._in_order("cuMemcpyHtoDAsync", address, array.ctypes.data, array.nbytes)

    def read(self, address: int, array: Array) -> None:
        """Copy into a contiguous array. It waits for the work before it."""
        self._in_order("cuMemcpyDtoHAsync", array.ctypes.data, address, array.nbytes)
        self.wait()

    def wait(self) -> None:
        self._in_order("cuStreamSynchronize")

    @contextmanager
    def allocated(self, size: int) -> Iterator[int]:
        """The address of memory that lasts until the work queued meanwhile has run."""
        self._require_no_capture()
        device = self.device
        if device.has_pools:
            address = int(device.call("cuMemAllocFromPoolAsync", size, _pool(device), self.handle))
        else:
            address = int(device.call("cuMemAlloc", size))
        try:
            yield address
        finally:
            if device.has_pools:
                device.call("cuMemFreeAsync", address, self.handle)
            else:
                self.wait()
                device.call("cuMemFree", address)

    @contextmanager
    def uploaded(self, array: Array) -> Iterator[int]:
        with self.allocated(array.nbytes) as address:
            self.write(address, array)
            yield address

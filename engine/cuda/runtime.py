"""All use of numba-cuda and of the driver: compiling, choosing a device, copying and launching."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir

from fillox.engine.core.dtypes import Array
from fillox.engine.cuda.kernel import Kernel, emit
from fillox.engine.cuda.target import Capability, PtxTarget
from fillox.engine.process.forks import imported, once

OLDEST: Capability = (7, 5)
THREADS = 256
_FEWEST_BLOCKS = 128
"""Numba warns about a smaller grid, and a block with no work ends at once."""
_BLOCKS_A_MULTIPROCESSOR = 64
"""Several times what one holds at once, so that the last of them leave little of the GPU idle."""

_INSTALL = "pip install 'fillox[cu13]', or 'fillox[cu12]' for a driver older than 580"
_starting = Lock()
"""numba-cuda's first use of the driver, and of each device, is not safe from two threads."""


@once
def numba_cuda() -> Any:
    """The `numba.cuda` module, ready to compile. Needs no driver."""
    try:
        imported("numba_cuda")
        cuda = imported("numba.cuda")
    except ImportError as error:
        raise ImportError(f"Filling a CUDA array needs numba-cuda: {_INSTALL}.") from error
    if cuda.config.ENABLE_CUDASIM:
        raise RuntimeError("Numba's CUDA simulator cannot run fillox. Unset NUMBA_ENABLE_CUDASIM.")
    # Its first compile imports a module that reads numpy.row_stack, which NumPy 2.5 removed.
    with _starting:
        if not hasattr(np, "row_stack"):
            vars(np)["row_stack"] = lambda arrays: np.vstack(arrays)
            try:
                imported("numba.cuda.np.arrayobj")
            finally:
                del vars(np)["row_stack"]
    return cuda


@once
def _driver() -> Any:
    """Numba's wrapper of the driver API, which raises on any failure."""
    cuda = numba_cuda()
    driver = cuda.cudadrv.driver.driver
    with _starting, suppress(cuda.CudaSupportError):
        driver.ensure_initialized()
    if driver.initialization_error is not None:
        raise RuntimeError(
            "Filling a CUDA array needs an NVIDIA GPU and its driver. Install the driver from "
            f"nvidia.com/drivers. CUDA said: {' '.join(driver.initialization_error.split())}"
        )
    return driver


def _constants() -> Any:
    return numba_cuda().cudadrv.driver.binding


def _definition(kernel: Kernel, capability: Capability) -> tuple[Any, tuple[Any]]:
    """A kernel's Python function and signature. Numba passes each item of the tuple by value."""
    types, count = numba_cuda().types, kernel.arguments
    signature = (types.UniTuple(types.uint64, count),)

    def generate(context: Any, builder: ir.IRBuilder, _: Any, packed: Any) -> Any:
        target = PtxTarget(builder, capability)
        values = [builder.extract_value(packed[0], i) for i in range(count)]
        emit(target, kernel, [target.scalar(value) for value in values])
        return context.get_dummy_value()

    intrinsic = imported("numba.cuda.extending").intrinsic
    body = intrinsic(lambda typing_context, arguments: (types.void(*signature), generate))

    def function(arguments: tuple[int, ...]) -> None:
        body(arguments)

    # The name that profilers show.
    function.__qualname__ = kernel.name
    return function, signature


def _options(kernel: Kernel) -> dict[str, Any]:
    """The defaults follow environment variables."""
    # Unless it is told how few blocks on a multiprocessor will do, ptxas spills or repeats work to
    # fit in more. Some rejection samplers need over the 128 registers that two leave a thread.
    blocks = 1 if kernel.spec.formula.makes_attempts else 2
    return {"debug": False, "opt": True, "fastmath": False, "launch_bounds": (THREADS, blocks)}


def ptx(kernel: Kernel, capability: Capability) -> str:
    """The code that a device of this compute capability runs. Needs no driver."""
    code, _ = numba_cuda().compile_ptx(
        *_definition(kernel, capability), cc=capability, **_options(kernel)
    )
    return str(code)


class Device(NamedTuple):
    ordinal: int
    name: str
    capability: Capability
    multiprocessors: int


@once
def _device(ordinal: int) -> Device:
    cuda = numba_cuda()
    with _starting:
        found = cuda.gpus[ordinal]
    major, minor = found.compute_capability
    if (major, minor) < OLDEST:
        raise RuntimeError(
            f"fillox needs a GPU of compute capability 7.5 or later, but {found.name} has "
            f"{major}.{minor}. Fill an array on the CPU and copy it: the bytes are the same."
        )
    return Device(ordinal, found.name, (major, minor), found.MULTIPROCESSOR_COUNT)


def current_device() -> Device:
    """This thread's device, which is the first one until another is chosen."""
    driver = _driver()
    return _device(int(driver.cuCtxGetDevice()) if int(driver.cuCtxGetCurrent()) else 0)


def driver_version() -> str:
    """The newest CUDA version that the driver supports."""
    return "{}.{}".format(*_driver().get_version())


def device_holding(address: int) -> Device:
    driver, names = _driver(), _constants().CUpointer_attribute
    try:
        ordinal = driver.cuPointerGetAttribute(names.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address)
    except numba_cuda().cudadrv.driver.CudaAPIError as error:
        if error.code != _constants().CUresult.CUDA_ERROR_INVALID_VALUE:
            raise
        raise ValueError(
            f"out points to {address:#x}, which is not memory that CUDA knows. "
            "Pass an array that is alive and on an NVIDIA GPU."
        ) from None
    return _device(int(ordinal))


@contextmanager
def selected(device: Device) -> Iterator[None]:
    """Make a device current for Numba, torch and CuPy alike, then restore the one that was.

    `numba.cuda.gpus[i]` will not do: its first use drops the context that was current.
    """
    driver = _driver()
    primary = driver.cuDevicePrimaryCtxRetain(device.ordinal)
    try:
        current = int(driver.cuCtxGetCurrent())
        if current not in (0, int(primary)) and int(driver.cuCtxGetDevice()) == device.ordinal:
            raise RuntimeError(
                "fillox works in a device's primary CUDA context, but another one is current. "
                "With PyCUDA, import pycuda.autoprimaryctx instead of pycuda.autoinit."
            )
        driver.cuCtxPushCurrent(primary)
        try:
            yield
        finally:
            driver.cuCtxPopCurrent()
    finally:
        driver.cuDevicePrimaryCtxRelease(device.ordinal)


@once
def _dispatcher(kernel: Kernel, device: Device) -> Any:
    function, signature = _definition(kernel, device.capability)
    # Link-time optimisation would bypass the PTX that the tests execute.
    return numba_cuda().jit(signature, lto=False, **_options(kernel))(function)


class Queue(NamedTuple):
    """A CUDA stream of the selected device."""

    device: Device
    handle: int
    """0, or 1 and 2 for the legacy and per-thread default streams, or a stream's address."""

    def launch(self, kernel: Kernel, groups: int, arguments: Sequence[int]) -> None:
        most = _BLOCKS_A_MULTIPROCESSOR * self.device.multiprocessors
        blocks = max(min(-(-groups // THREADS), most), _FEWEST_BLOCKS)
        dispatcher = _dispatcher(kernel, self.device)
        dispatcher[blocks, THREADS, numba_cuda().external_stream(self.handle)](tuple(arguments))

    def _require_no_capture(self) -> None:
        if int(_driver().cuStreamIsCapturing(self.handle)):
            raise RuntimeError(
                "A CUDA graph cannot capture a fill that copies to or from the host, as one with "
                "an index array, a table or array parameters does. Fill before the capture."
            )

    def write(self, address: int, array: Array) -> None:
        """Copy a contiguous array in. The driver has read pageable memory by when it returns."""
        self._require_no_capture()
        _driver().cuMemcpyHtoDAsync(address, array.ctypes.data, array.nbytes, self.handle)

    def read(self, address: int, array: Array) -> None:
        """Copy into a contiguous array. It waits for the work before it."""
        self._require_no_capture()
        _driver().cuMemcpyDtoHAsync(array.ctypes.data, address, array.nbytes, self.handle)
        self.wait()

    def wait(self) -> None:
        self._require_no_capture()
        _driver().cuStreamSynchronize(self.handle)

    @contextmanager
    def allocated(self, size: int) -> Iterator[int]:
        """The address of memory that lasts until the work queued meanwhile has run."""
        self._require_no_capture()
        address = int(_driver().cuMemAllocAsync(size, self.handle))
        try:
            yield address
        finally:
            _driver().cuMemFreeAsync(address, self.handle)

    @contextmanager
    def uploaded(self, array: Array) -> Iterator[int]:
        with self.allocated(array.nbytes) as address:
            self.write(address, array)
            yield address

"""Arrays on an NVIDIA GPU: torch tensors, and whatever has `__cuda_array_interface__`."""

import math
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fillox._buffers.request import Request
from fillox.engine.cuda import runtime
from fillox.engine.cuda.fill import Output, write
from fillox.engine.dtypes import DType, as_dtype
from fillox.engine.layout import require_no_overlap
from fillox.engine.part import Shape


class _Described(NamedTuple):
    address: int
    shape: Shape
    strides: tuple[int, ...]
    dtype: DType
    stream: Callable[[], int]
    """Call it with the array's device selected: CuPy gives the current device's stream."""


def fill_device(out: Any, request: Request) -> None:
    """Queue the fill on the stream that the array's own library would use, and return."""
    is_torch = isinstance(out, getattr(sys.modules.get("torch"), "Tensor", ()))
    address, shape, strides, dtype, current_stream = _of_torch(out) if is_torch else _of_any(out)
    if 0 in shape:
        request.accept(shape, dtype)
        return
    require_no_overlap(shape, strides, dtype.itemsize)
    steps = [stride for stride, length in zip(strides, shape, strict=True) if length > 1]
    if math.gcd(address, *steps) % dtype.itemsize:
        raise ValueError(
            f"out is not aligned to its {dtype.itemsize}-byte elements (address {address:#x}, "
            f"strides {strides}), which a GPU requires. Fill a copy instead."
        )
    device = runtime.device_holding(address)
    with runtime.selected(device):
        output = Output(runtime.Queue(device, current_stream()), address, strides)
        write(output, *request.accept(shape, dtype), request.threads)


def _of_torch(out: Any) -> _Described:
    """torch's array interface names no stream, and hides bfloat16."""
    dtype = as_dtype(str(out.dtype).removeprefix("torch."), "out's dtype")
    strides = tuple(stride * dtype.itemsize for stride in out.stride())

    def stream() -> int:
        return int(sys.modules["torch"].cuda.current_stream(out.device).cuda_stream)

    return _Described(out.data_ptr(), tuple(out.shape), strides, dtype, stream)


def _of_any(out: Any) -> _Described:
    interface = out.__cuda_array_interface__
    address, read_only = interface["data"]
    if read_only:
        raise ValueError("out is read-only. Fill a writable array, such as one of CuPy's.")
    if interface.get("mask") is not None:
        raise ValueError("out has a mask. Fill the array that holds its data instead.")
    named = np.dtype(interface["typestr"])
    # A typestr has no way to say bfloat16.
    dtype = as_dtype(getattr(out, "dtype", named) if named.kind == "V" else named, "out's dtype")
    shape, strides = tuple(map(int, interface["shape"])), interface.get("strides")
    if strides is None:
        strides = [math.prod(shape[i + 1 :]) * dtype.itemsize for i in range(len(shape))]

    def stream() -> int:
        return int(out.__cuda_array_interface__.get("stream") or 0)

    return _Described(int(address or 0), shape, tuple(map(int, strides)), dtype, stream)

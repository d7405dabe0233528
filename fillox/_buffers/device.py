"""Arrays on an NVIDIA GPU. Each is filled on the stream that its own library would use."""

import math
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from fillox.engine.core.buffer import Buffer, CudaBuffer
from fillox.engine.core.dtypes import DType, as_dtype
from fillox.engine.core.placement import require_no_overlap
from fillox.engine.dispatch import queue_for


def on_gpu(found: Buffer, queue: Callable[[], Any], name: str) -> Buffer:
    """Check memory that is said to be on a GPU. If it is empty, there need be none."""
    address, shape, gaps, dtype = found.address, found.shape, found.gaps, found.dtype
    if 0 in shape:
        return found
    if gaps and name == "out":
        require_no_overlap(shape, gaps, dtype.itemsize)
    steps = [gap for gap, length in zip(gaps, shape, strict=True) if length > 1] if gaps else ()
    if math.gcd(address, *steps) % dtype.itemsize:
        raise ValueError(
            f"{name} is not aligned to its {dtype.itemsize}-byte elements (address {address:#x}, "
            f"strides {found.strides}), which a GPU requires. Use a copy instead."
        )
    return CudaBuffer(address, shape, gaps, dtype, found.owner, queue())


@cache
def _as_dtype(named: Any, name: str) -> DType:
    return as_dtype(named, f"{name}'s dtype")


def interface_buffer(out: Any, interface: Mapping[str, Any], name: str = "out") -> Buffer:
    """For an array and its `__cuda_array_interface__`. Under another name it is only read."""
    address, read_only = interface["data"]
    if read_only and name == "out":
        raise ValueError("out is read-only. Fill a writable array, such as one of CuPy's.")
    if interface.get("mask") is not None:
        raise ValueError(f"{name} has a mask. Use the array that holds its data instead.")
    named = interface["typestr"]
    # A typestr has no way to say bfloat16 or float8.
    is_vague = "V" in named or named.endswith("f1")
    dtype = _as_dtype(getattr(out, "dtype", named) if is_vague else named, name)
    shape, strides = tuple(map(int, interface["shape"])), interface.get("strides")
    gaps = None if strides is None else tuple(map(int, strides))
    found = Buffer(int(address or 0), shape, gaps, dtype, out)
    if gaps and gaps == Buffer(0, shape, None, dtype, None).strides:
        found.gaps = None

    def current_stream() -> int:
        return int(out.__cuda_array_interface__.get("stream") or 0)

    stream = int(interface.get("stream") or 0)
    return on_gpu(found, lambda: queue_for(found.address, stream, current_stream), name)

"""Checks the arrays that a rule refers to, and describes their memory."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from fillox.engine.core.buffer import Buffer, CudaBuffer, OpaqueBuffer, array_buffer
from fillox.engine.core.dtypes import as_dtype
from fillox.engine.elementwise.parameters import unmarked
from fillox.engine.process.forks import imported
from fillox.engine.tensor import Tensor


def with_arrays(whole: Tensor, out: Buffer) -> Tensor:
    """The tensor, knowing where its rule's arrays are."""
    arrays = (_describe(x, getattr(whole.distribution, x), out) for x in whole.distribution._arrays)
    return whole._replace(arrays=tuple(arrays))


def sliceable(name: str, given: Any) -> Any:
    """A parameter's array, in a form that Dask and NumPy can cut up."""
    if _is_tensor(array := unmarked(given)):
        return imported("fillox._buffers.tensor").readable_buffer(name, array, True).as_array()
    return array


def _is_tensor(array: Any) -> bool:
    return isinstance(array, getattr(sys.modules.get("torch"), "Tensor", ()))


def _describe(name: str, given: Any, out: Buffer) -> Buffer:
    array = unmarked(given)
    if _is_tensor(array):
        on_host = isinstance(out, OpaqueBuffer)
        buffer: Buffer = imported("fillox._buffers.tensor").readable_buffer(name, array, on_host)
    elif isinstance(interface := getattr(array, "__cuda_array_interface__", None), Mapping):
        buffer = imported("fillox._buffers.device").interface_buffer(array, interface, name)
    else:
        array = np.asarray(array)
        native = as_dtype(array.dtype.newbyteorder("="), f"{name}'s dtype")
        buffer = array_buffer(array.astype(native, copy=False))
    if buffer.dtype.kind == "c":
        raise TypeError(f"{name} must hold real numbers, got {buffer.dtype}.")
    is_elsewhere = (type(buffer) is CudaBuffer) != (type(out) is CudaBuffer)
    if type(buffer) is OpaqueBuffer or (is_elsewhere and 0 not in (*out.shape, *buffer.shape)):
        raise ValueError(f"{name} is not on the device that is being filled. Move it there.")
    return buffer

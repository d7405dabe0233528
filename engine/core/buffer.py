"""Memory that is to be filled or read, whichever library it belongs to."""

import ctypes
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from types import SimpleNamespace
from typing import Any

import numpy as np

from fillox.engine.core.dtypes import Array, DType
from fillox.engine.core.part import Part, Shape
from fillox.engine.core.stream import Key

_MOST_SEARCHED: Any = 1000
"""Steps of the search for a shared byte, after which one is assumed."""
_DATA_FIELD = object.__basicsize__
_pointer_at = ctypes.c_void_p.from_address


def address_of(array: Array) -> int:
    """NumPy's `PyArray_DATA`, which its ABI fixes. `array.ctypes.data` takes six times as long."""
    return _pointer_at(id(array) + _DATA_FIELD).value or 0


@dataclass(slots=True)
class Buffer:
    """Elements that the CPU can reach. An adapter has checked them."""

    address: int
    shape: Shape
    gaps: tuple[int, ...] | None
    """The strides, or None if the elements lie side by side in C order."""
    dtype: DType
    owner: object
    """Keeps the memory alive."""

    @property
    def strides(self) -> tuple[int, ...]:
        """In bytes."""
        if self.gaps is not None:
            return self.gaps
        shape = self.shape
        return tuple(math.prod(shape[i + 1 :]) * self.dtype.itemsize for i in range(len(shape)))

    def bounds(self) -> tuple[int, int]:
        """The first byte, and one past the last."""
        if self.gaps is None or 0 in self.shape:
            return self.address, self.address + math.prod(self.shape) * self.dtype.itemsize
        spans = [(n - 1) * stride for n, stride in zip(self.shape, self.gaps, strict=True)]
        low, high = sum(x for x in spans if x < 0), sum(x for x in spans if x > 0)
        return self.address + low, self.address + high + self.dtype.itemsize

    def meets(self, other: "Buffer") -> bool:
        (start, stop), (other_start, other_stop) = self.bounds(), other.bounds()
        if start >= other_stop or other_start >= stop:
            return False
        # Neither's memory is read, so it can be a GPU's.
        return bool(np.may_share_memory(self.as_array(), other.as_array(), _MOST_SEARCHED))

    def as_array(self) -> Array:
        # Tensor.numpy would stop FSDP from resizing a storage. DLPack is read-only in NumPy 2.0.
        interface = {
            "version": 3,
            "shape": self.shape,
            "typestr": f"|V{self.dtype.itemsize}",
            "strides": self.gaps,
            "data": (self.address, False),
        }
        holder = SimpleNamespace(__array_interface__=interface, owner=self.owner)
        return np.asarray(holder).view(self.dtype)


@dataclass(slots=True)
class CudaBuffer(Buffer):
    """Elements on an NVIDIA GPU."""

    queue: Any
    """The `cuda.runtime.Queue` on which to write them."""


@dataclass(slots=True)
class OpaqueBuffer(Buffer):
    """Elements that only their own library can write, such as an mps tensor's."""

    copy_in: Callable[[tuple[slice, ...], Array], object]
    """Stores values at those slices."""
    copy_out: Callable[[tuple[slice, ...], Array], object]
    defer: Callable[[Key, Part], object] | None = None
    """If given, it is told of a fill that reads no array, and computes the values later."""


def array_buffer(array: Array) -> Buffer:
    if type(array) is not np.ndarray:
        # A proxy, such as weakref's, passes for an array but does not have one's fields.
        array = array.view(np.ndarray)
    gaps = None if array.flags.c_contiguous else array.strides
    return Buffer(address_of(array), array.shape, gaps, array.dtype, array)


def overlapping(buffers: Sequence[Buffer]) -> set[int]:
    """The places in the list of those whose bounds meet another's."""
    bounds = chain.from_iterable(map(Buffer.bounds, buffers))
    starts, stops = np.fromiter(bounds, np.uint64, 2 * len(buffers)).reshape(-1, 2).T
    order = np.argsort(starts)
    # Where one starts before some earlier one's end, it and the one before are both in a chain.
    meets = starts[order[1:]] < np.maximum.accumulate(stops[order[:-1]])
    return {*order[1:][meets].tolist(), *order[:-1][meets].tolist()}

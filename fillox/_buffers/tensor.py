"""torch tensors, Parameters and DTensors."""

import ctypes
import mmap
import sys
from functools import cache, partial
from typing import Any

import numpy as np
import torch

from fillox._buffers.device import on_gpu
from fillox._buffers.shards import local_part
from fillox._buffers.stand_ins import (
    current_stream,
    dispatch_mode,
    gathered_storages,
    may_stand_in,
    require_not_gathered,
    require_whole,
)
from fillox._buffers.wrappers import inside
from fillox._untraced import TracedError
from fillox.engine.core.buffer import Buffer, OpaqueBuffer
from fillox.engine.core.checks import within
from fillox.engine.core.dtypes import DTYPES, Array, DType
from fillox.engine.core.part import Part, part_held_by
from fillox.engine.core.placement import require_no_overlap
from fillox.engine.dispatch import queue_on

_WORTH_HUGE_PAGES = 4 << 20
_PLAIN = torch.Tensor, torch.nn.Parameter


class Tensors:
    """The tensors among one call's `Outputs`."""

    def __init__(self) -> None:
        _require_no_tracer()
        self._gathered = gathered_storages()
        self._written: list[torch.Tensor] = []

    def describe(
        self, out: Any, rule: Any, shape: Any, index: Any, scale: tuple[Any, ...]
    ) -> tuple[Buffer, Part]:
        if scale and (mode := dispatch_mode()) and hasattr(mode, "before_add"):
            mode.before_add(out)
        if not self._gathered and (buffer := _ordinary_buffer(out)):
            self._written.append(out)
            return buffer, part_held_by(buffer.shape, shape, index)
        if hasattr(recorded := inside(out), "_as_output"):
            return recorded._as_output(rule, *scale), part_held_by(tuple(out.shape), shape, index)
        local, held = writable_part(out)
        require_not_gathered(local, self._gathered)
        buffer, part = _any_buffer(local), part_held_by(tuple(out.shape), shape, index)
        self._written += out, local
        # A rank outside the mesh has an empty buffer. It still checks the rule, and draws a seed.
        return buffer, part.narrowed(held) if held.whole == out.shape else part

    def finish(self) -> None:
        tell_autograd(self._written)


def _ordinary_buffer(out: torch.Tensor) -> Buffer | None:
    """That of a contiguous tensor with nothing to refuse or advise. It only saves time."""
    if type(out) not in _PLAIN or may_stand_in(out):
        return None
    if not ((is_cpu := out.is_cpu) or is_nvidias(out)):
        return None
    try:
        # Only a dense tensor has a storage and a shape.
        storage, shape, address, size = out.untyped_storage(), out.shape, out.data_ptr(), out.nbytes
        start = storage.data_ptr()
    except RuntimeError:
        return None
    is_there = start and address + size <= start + storage.nbytes()
    is_plain = out.is_contiguous() and not (out.is_neg() or out.is_conj() or out.is_inference())
    if is_there and is_plain and (size < _WORTH_HUGE_PAGES or not is_cpu):
        # The tensor would not keep its memory alive if its .data were replaced.
        buffer = Buffer(address, tuple(shape), None, numpy_dtype(out.dtype), storage)
        return buffer if is_cpu else _on_gpu(buffer, out)
    return None


def is_nvidias(tensor: torch.Tensor) -> bool:
    return tensor.is_cuda and torch.version.cuda is not None


def _on_gpu(buffer: Buffer, tensor: torch.Tensor, name: str = "out") -> Buffer:
    """torch's array interface names no stream, and hides bfloat16."""
    ordinal = tensor.get_device()
    return on_gpu(buffer, lambda: queue_on(ordinal, current_stream(ordinal)), name)


def _any_buffer(local: torch.Tensor, name: str = "out") -> Buffer:
    dtype, shape = numpy_dtype(local.dtype), tuple(local.shape)
    gaps = None if local.is_contiguous() else tuple(x * dtype.itemsize for x in local.stride())
    if local.is_neg() or local.is_conj() or not (local.is_cpu or is_nvidias(local)):
        copies = partial(_copy_in, local), partial(_copy_out, local)
        return OpaqueBuffer(local.data_ptr(), shape, gaps, dtype, local, *copies)
    buffer = Buffer(local.data_ptr(), shape, gaps, dtype, local)
    if local.is_cuda:
        return _on_gpu(buffer, local, name)
    if name == "out":
        _advise_huge_pages(local)
    return buffer


def readable_buffer(name: str, tensor: torch.Tensor, on_host: bool) -> Buffer:
    """That of a rule's parameter."""
    is_plain = type(tensor).__torch_dispatch__ is torch.Tensor.__torch_dispatch__
    if not is_plain or tensor.layout != torch.strided or tensor.is_nested or tensor.is_meta:
        raise TypeError(
            f"{name} must be a plain dense tensor that holds its values. "
            "For a DTensor pass Local(tensor.to_local())."
        )
    with within(name):
        if tensor.numel():
            _require_memory(tensor)
        tensor = tensor.detach().resolve_neg().resolve_conj()
        return _any_buffer(tensor.cpu() if on_host else tensor, name)


def as_tensor(values: Array, dtype: torch.dtype) -> torch.Tensor:
    return torch.from_numpy(values.reshape(-1).view(np.uint8)).view(dtype).view(values.shape)


def _copy_in(out: torch.Tensor, where: tuple[slice, ...], values: Array) -> None:
    out[where].copy_(as_tensor(values, out.dtype))


def _copy_out(out: torch.Tensor, where: tuple[slice, ...], values: Array) -> None:
    as_tensor(values, out.dtype).copy_(out[where])


def tell_autograd(written: list[torch.Tensor]) -> None:
    """Kernels write behind its back, so a backward pass would use the new values unawares."""
    torch.autograd.graph.increment_version(written)


@cache
def numpy_dtype(dtype: torch.dtype) -> DType:
    if (name := str(dtype).removeprefix("torch.")) not in DTYPES:
        raise TypeError(
            f"out's dtype must be one of {', '.join(DTYPES)}, got {dtype}. "
            "Fill a tensor of one of those, and convert it."
        )
    return DTYPES[name]


def writable_part(out: torch.Tensor) -> tuple[torch.Tensor, Part]:
    """`local_part`, of a tensor that can be written."""
    if torch.nn.parameter.is_lazy(out):
        raise ValueError("out belongs to a lazy module and has no shape yet. Run the module once.")
    if out.layout != torch.strided or out.is_nested or out.is_quantized:
        raise TypeError("out is sparse, nested or quantized. Fill a dense tensor, and convert it.")
    require_whole(out)
    if out.is_inference() and not torch.is_inference_mode_enabled():
        raise ValueError("out is an inference tensor. Fill it under torch.inference_mode().")
    local, part = local_part(out)
    if local.is_meta:
        raise ValueError(
            "out is on the meta device, so it has no memory to fill. Give it some with to_empty, "
            "or use fillox.torch.record and Plan.fill."
        )
    if type(local).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        raise TypeError(
            f"out is a {type(local).__name__}, whose elements cannot be located. "
            "Fill a plain tensor, and copy it in."
        )
    if local.numel():
        _require_memory(local)
    if not local.is_contiguous():
        require_no_overlap(tuple(local.shape), local.stride(), 1)
    return local, part


def _require_no_tracer() -> None:
    """A graph holds only torch's operators, so it would run without the fill."""
    make_fx = sys.modules.get("torch.fx.experimental.proxy_tensor")
    if torch.jit.is_tracing() or (make_fx and make_fx.get_proxy_mode()):  # type: ignore[attr-defined, no-untyped-call]
        raise TracedError(
            "This fill cannot be traced: the graph would lack it. Fill the tensor outside the "
            "traced function, and pass it in. Or import fillox.torch, after which make_fx and "
            "export take fill and add, on a plain tensor and with an int or a Stream as the seed."
        )


def _require_memory(tensor: torch.Tensor) -> None:
    """Kernels write through its address, so all of it must be there."""
    last = sum((n - 1) * step for n, step in zip(tensor.shape, tensor.stride(), strict=True))
    try:
        storage = tensor.untyped_storage()
        size, address = storage.nbytes(), storage.data_ptr()
    except RuntimeError:
        raise TypeError(
            "out has no memory of its own, as under torch.func. Fill it outside the transform."
        ) from None
    if not address or size < (tensor.storage_offset() + last + 1) * tensor.element_size():
        raise ValueError("out's storage has been freed. Fill it while it holds its memory.")


def _advise_huge_pages(out: torch.Tensor) -> None:
    """As NumPy does for its arrays. Page faults otherwise take most of a fresh tensor's fill."""
    if sys.platform == "linux" and out.nbytes >= _WORTH_HUGE_PAGES and out.is_contiguous():
        skipped = -out.data_ptr() % mmap.PAGESIZE
        start, length = out.data_ptr() + skipped, out.nbytes - skipped
        ctypes.CDLL(None).madvise(
            ctypes.c_void_p(start), ctypes.c_size_t(length), mmap.MADV_HUGEPAGE
        )

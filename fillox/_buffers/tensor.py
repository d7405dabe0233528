"""torch tensors, Parameters and DTensors."""

import ctypes
import mmap
import sys
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

from fillox._buffers.host import fill_array
from fillox._buffers.request import Request
from fillox._buffers.shards import is_distributed, local_part
from fillox._buffers.stand_ins import require_not_emptied, require_not_gathered
from fillox.engine.dtypes import DTYPES, Array, DType
from fillox.engine.forks import imported
from fillox.engine.layout import require_no_overlap
from fillox.engine.part import Part, Selection, part_held_by

DTYPE_NAMES: dict[torch.dtype, str] = {getattr(torch, name): name for name in DTYPES}

_STAGED_ELEMENTS = 1 << 22
_WORTH_HUGE_PAGES = 4 << 20


def fill_tensor(out: Any, request: Request) -> None:
    if hasattr(out, "_record_fill"):
        out._record_fill(request)
        return
    local, held = writable_part(out)
    require_not_gathered(local)
    numpy_dtype(out.dtype)
    if is_distributed(out):
        request = _narrowed(request, out, held)
    fill_local(local, request)
    tell_autograd(out, local)


def tell_autograd(out: torch.Tensor, local: torch.Tensor) -> None:
    """Kernels write behind its back, so a backward pass would use the new values unawares."""
    torch.autograd.graph.increment_version([out, local] if is_distributed(out) else out)


def numpy_dtype(dtype: torch.dtype, owner: str = "out") -> DType:
    if dtype not in DTYPE_NAMES:
        raise TypeError(
            f"{owner}'s dtype must be one of {', '.join(DTYPES)}, got {dtype}. "
            "Fill a tensor of one of those, and convert it."
        )
    return DTYPES[DTYPE_NAMES[dtype]]


def writable_part(out: torch.Tensor) -> tuple[torch.Tensor, Part]:
    """`local_part`, of a tensor that can be written."""
    _require_no_tracer()
    if torch.nn.parameter.is_lazy(out):
        raise ValueError("out belongs to a lazy module and has no shape yet. Run the module once.")
    if out.layout != torch.strided or out.is_nested or out.is_quantized:
        raise TypeError("out is sparse, nested or quantized. Fill a dense tensor, and convert it.")
    require_not_emptied(out)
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
        raise ValueError(
            "A fill cannot be traced by make_fx, torch.export or torch.jit.trace: the graph would "
            "lack it. Fill the tensor outside the traced function, and pass it in."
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


def fill_local(out: torch.Tensor, request: Request) -> None:
    """Fill a plain, detached tensor."""
    if out.is_cpu and not out.is_neg():
        _advise_huge_pages(out)
        fill_array(as_array(out), request)
    elif out.is_cuda and torch.version.cuda and not out.is_neg():
        imported("fillox._buffers.device").fill_device(out, request)
    else:
        _fill_by_copying(out, request)


def as_array(tensor: torch.Tensor) -> Array:
    """A NumPy view of a detached CPU tensor."""
    dtype = numpy_dtype(tensor.dtype)
    if not tensor.numel():
        return np.empty(tensor.shape, dtype)
    # Tensor.numpy would stop FSDP from resizing the storage, and DLPack is read-only in NumPy 2.0.
    interface = {
        "version": 3,
        "shape": tuple(tensor.shape),
        "typestr": f"|V{dtype.itemsize}",
        "strides": tuple(stride * dtype.itemsize for stride in tensor.stride()),
        "data": (tensor.data_ptr(), False),
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=tensor)).view(dtype)


def as_index(part: Part) -> tuple[Any, ...]:
    """The `index=` that selects a part."""
    return tuple(
        _as_entry(selection) if kept else int(selection[0])
        for selection, kept in zip(part.selections, part.kept, strict=True)
    )


def _as_entry(selection: Selection) -> slice | Array:
    if not isinstance(selection, range):
        return selection
    if not selection:
        return slice(0)
    return slice(selection.start, None if selection.stop < 0 else selection.stop, selection.step)


def _narrowed(request: Request, out: torch.Tensor, held: Part) -> Request:
    """The request for one rank's part of a DTensor, which may itself be a part."""
    outer = part_held_by(tuple(out.shape), request.shape, request.selection)
    if held.whole != out.shape:
        # This rank is outside the mesh. It still checks the rule, and advances a Generator.
        _, _, stream = request.accept(outer.shape, numpy_dtype(out.dtype))
        return request._replace(seed=stream, shape=None, selection=None)
    inner = map(_as_entry, held.selections)
    selections = tuple(
        _select(selection, next(inner)) if kept else selection
        for selection, kept in zip(outer.selections, outer.kept, strict=True)
    )
    index = as_index(Part(outer.whole, selections, outer.kept))
    return request._replace(shape=outer.whole, selection=index)


def _select(selection: Selection, entry: slice | Array) -> Selection:
    if isinstance(entry, slice):
        return selection[entry]
    if isinstance(selection, range):
        return np.asarray(selection.start + selection.step * entry)
    return np.take(selection, entry)


def _fill_by_copying(out: torch.Tensor, request: Request) -> None:
    """For memory that no kernel of fillox can write, such as an mps tensor's."""
    tensor, part, stream = request.accept(tuple(out.shape), numpy_dtype(out.dtype))
    write = tensor.writer(stream, request.threads)
    for where, piece in part.pieces(_STAGED_ELEMENTS):
        staged = torch.empty(piece.shape, dtype=out.dtype, device="cpu")
        write(as_array(staged), piece)
        out[where].copy_(staged)


def _advise_huge_pages(out: torch.Tensor) -> None:
    """As NumPy does for its arrays. Page faults otherwise take most of a fresh tensor's fill."""
    if sys.platform == "linux" and out.nbytes >= _WORTH_HUGE_PAGES and out.is_contiguous():
        skipped = -out.data_ptr() % mmap.PAGESIZE
        start, length = out.data_ptr() + skipped, out.nbytes - skipped
        ctypes.CDLL(None).madvise(
            ctypes.c_void_p(start), ctypes.c_size_t(length), mmap.MADV_HUGEPAGE
        )

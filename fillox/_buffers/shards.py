"""Which elements of a DTensor this rank holds. Nothing here communicates."""

import sys
from typing import Any

import numpy as np
import torch

from fillox.engine.part import Part, Selection, everything


def is_distributed(tensor: torch.Tensor) -> bool:
    # That module is slow to import, and no DTensor exists until it has been.
    return isinstance(tensor, getattr(sys.modules.get("torch.distributed.tensor"), "DTensor", ()))


def local_part(tensor: torch.Tensor) -> tuple[torch.Tensor, Part]:
    """A tensor's memory on this rank, detached, and the part of the tensor that it holds."""
    if not is_distributed(tensor):
        return tensor.detach(), everything(tuple(tensor.shape))
    sharded: Any = tensor
    whole = tuple(tensor.shape)
    with torch.no_grad():
        local = sharded.to_local().detach()
    if sharded.device_mesh.get_coordinate() is None:
        return local.new_empty(0), Part((0,), (range(0),), (True,))
    if not all(p.is_replicate() or hasattr(p, "dim") for p in sharded.placements):
        raise _unlocatable(sharded, "a rank holds no plain part of it")
    selections = tuple(_held_along(sharded, axis) for axis in range(len(whole)))
    part = Part(whole, selections, (True,) * len(whole))
    if not part.size and not local.numel():
        return local.reshape(part.shape), part
    if part.shape != local.shape:
        raise _unlocatable(sharded, f"this rank holds {tuple(local.shape)}, not {part.shape}")
    return local, part


def _held_along(tensor: Any, axis: int) -> Selection:
    from torch.distributed.tensor import Replicate, Shard, distribute_tensor

    mesh, size = tensor.device_mesh, tensor.shape[axis]
    cuts = {
        mesh_axis: placement
        for mesh_axis, placement in enumerate(tensor.placements)
        if not placement.is_replicate() and placement.dim % tensor.ndim == axis
    }
    if all(type(cut) is Shard for cut in cuts.values()):
        held = range(size)
        for mesh_axis in cuts:
            length = -(-len(held) // mesh.size(mesh_axis))
            held = held[length * mesh.get_coordinate()[mesh_axis] :][:length]
        return held
    if any(size % getattr(cut, "split_factor", 1) for cut in cuts.values()):
        # FSDP and DTensor can then disagree about which rows a rank holds.
        raise _unlocatable(tensor, f"the tensor-parallel size does not divide axis {axis}")
    shape = [size if other == axis else 1 for other in range(tensor.ndim)]
    placements = [cuts.get(mesh_axis, Replicate()) for mesh_axis in range(mesh.ndim)]
    numbers = torch.arange(size, device="cpu").view(shape)
    mine = distribute_tensor(numbers, mesh, placements, src_data_rank=None).to_local()
    return np.array(mine.reshape(-1).tolist(), np.int64)


def _unlocatable(tensor: Any, reason: str) -> ValueError:
    return ValueError(
        f"Cannot locate this rank's part of a DTensor of shape {tuple(tensor.shape)} with "
        f"placements {tensor.placements}: {reason}. Use Shard or Replicate placements, with a "
        "tensor-parallel size that divides the axis, or fill the local tensor with shape= and "
        "index=."
    )

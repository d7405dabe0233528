"""Which elements of a DTensor this rank holds. Nothing here communicates."""

import sys
from typing import Any

import numpy as np
import torch

from fillox._buffers.wrappers import inside
from fillox.engine.core.part import Part, Selection, everything

_SHARDS = "Shard", "_StridedShard"


def is_distributed(tensor: torch.Tensor) -> bool:
    # That module is slow to import, and no DTensor exists until it has been.
    return isinstance(tensor, getattr(sys.modules.get("torch.distributed.tensor"), "DTensor", ()))


def local_part(tensor: torch.Tensor) -> tuple[torch.Tensor, Part]:
    """A tensor's memory on this rank, detached, and the part of the tensor that it holds."""
    if not is_distributed(tensor):
        return inside(tensor).detach(), everything(tuple(tensor.shape))
    sharded: Any = tensor
    whole = tuple(tensor.shape)
    with torch.no_grad():
        local = inside(sharded.to_local()).detach()
    if sharded.device_mesh.get_coordinate() is None:
        return local.new_empty(0), Part((0,), (range(0),), (True,))
    if not all(p.is_replicate() or type(p).__name__ in _SHARDS for p in sharded.placements):
        raise _unlocatable(sharded, "a rank holds no plain part of it")
    selections = tuple(_held_along(sharded, axis) for axis in range(len(whole)))
    part = Part(whole, selections, (True,) * len(whole))
    if not part.size and not local.numel():
        return local.reshape(part.shape), part
    if part.shape != local.shape:
        raise _unlocatable(sharded, f"this rank holds {tuple(local.shape)}, not {part.shape}")
    return local, part


def _held_along(tensor: Any, axis: int) -> Selection:
    mesh, size = tensor.device_mesh, tensor.shape[axis]
    held: Selection = range(size)
    for mesh_axis, cut in enumerate(tensor.placements):
        if cut.is_replicate() or cut.dim % tensor.ndim != axis:
            continue
        # Under tensor parallelism, FSDP takes its share of each of the other's shards.
        if size % (shards := getattr(cut, "split_factor", 1)):
            # FSDP and DTensor can then disagree about which rows a rank holds.
            raise _unlocatable(tensor, f"the tensor-parallel size does not divide axis {axis}")
        count, mine = mesh.size(mesh_axis), mesh.get_coordinate()[mesh_axis]
        shares = [_chunk(_chunk(held, shards, i), count, mine) for i in range(shards)]
        held = shares[0] if shards == 1 else np.concatenate([np.array(x, np.int64) for x in shares])
    return held


def _chunk(indices: Selection, count: int, number: int) -> Selection:
    """As torch.chunk cuts them, so the last ones can be short or empty."""
    length = -(-len(indices) // count)
    return indices[length * number :][:length]


def _unlocatable(tensor: Any, reason: str) -> ValueError:
    return ValueError(
        f"Cannot locate this rank's part of a DTensor of shape {tuple(tensor.shape)} with "
        f"placements {tensor.placements}: {reason}. Use Shard or Replicate placements, with a "
        "tensor-parallel size that divides the axis, or fill the local tensor with shape= and "
        "index=."
    )

"""Memory for recorded tensors, laid out and shared as the constructor had it."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import torch

from fillox.torch._graph.region import Region
from fillox.torch._recording.lazy import Lazy
from fillox.torch._recording.recording import Recorded


def allocate(recorded: Recorded, dtype: torch.dtype, device: torch.device) -> torch.Tensor:
    like = recorded.tensor._fillox.meta if isinstance(recorded.tensor, Lazy) else recorded.tensor
    return torch.empty_like(like, dtype=dtype, device=device, requires_grad=False)


def share_memory(tensors: Mapping[Recorded, torch.Tensor]) -> None:
    """Make tensors overlap again if they did, as after `decoder.weight.data = weight.t()`."""
    groups: dict[Any, list[tuple[Region, torch.Tensor]]] = defaultdict(list)
    for recorded, tensor in tensors.items():
        if isinstance(recorded.tensor, Lazy):
            meta, cell, _ = recorded.tensor._fillox
            if (region := Region.of(meta)).size and region.is_nested:
                groups[cell, tensor.dtype, tensor.device].append((region, tensor))
    for (_, dtype, device), group in groups.items():
        spans = sorted((region.span.start, region.span.stop) for region, _ in group)
        overlap = any(start < stop for (_, stop), (start, _) in pairwise(spans))
        if overlap and len({tensor.untyped_storage().data_ptr() for _, tensor in group}) > 1:
            first = spans[0][0]
            storage = torch.zeros(
                max(stop for _, stop in spans) - first, dtype=dtype, device=device
            )
            for region, tensor in group:
                tensor.data = storage.as_strided(
                    region.shape, region.strides, region.offset - first
                )

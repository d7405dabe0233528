"""Memory for recorded tensors, laid out and shared as the constructor had it."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import torch

from fillox.torch._lazy import Lazy
from fillox.torch._recording import Recorded
from fillox.torch._window import Window


def allocate(recorded: Recorded, dtype: torch.dtype, device: torch.device) -> torch.Tensor:
    like = recorded.tensor._fillox.meta if isinstance(recorded.tensor, Lazy) else recorded.tensor
    return torch.empty_like(like, dtype=dtype, device=device, requires_grad=False)


def share_memory(tensors: Mapping[Recorded, torch.Tensor]) -> None:
    """Make tensors overlap again if they did, as after `decoder.weight.data = weight.t()`."""
    groups: dict[Any, list[tuple[Window, torch.Tensor]]] = defaultdict(list)
    for recorded, tensor in tensors.items():
        if isinstance(recorded.tensor, Lazy):
            meta, cell, _ = recorded.tensor._fillox
            if (window := Window.of(meta)).size and window.is_nested:
                groups[cell, tensor.dtype, tensor.device].append((window, tensor))
    for (_, dtype, device), group in groups.items():
        spans = sorted((window.span.start, window.span.stop) for window, _ in group)
        overlap = any(start < stop for (_, stop), (start, _) in pairwise(spans))
        if overlap and len({tensor.untyped_storage().data_ptr() for _, tensor in group}) > 1:
            first = spans[0][0]
            storage = torch.zeros(
                max(stop for _, stop in spans) - first, dtype=dtype, device=device
            )
            for window, tensor in group:
                tensor.data = storage.as_strided(
                    window.shape, window.strides, window.offset - first
                )

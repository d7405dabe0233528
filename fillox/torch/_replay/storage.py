"""Memory for recorded tensors, laid out and shared as the constructor had it."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Any

import torch

from fillox._buffers.wrappers import inside, wrapped_like
from fillox.torch._graph.region import Region
from fillox.torch._private import swap_in
from fillox.torch._recording.recorded import Recorded


def allocate(recorded: Recorded, dtype: torch.dtype, device: torch.device) -> torch.Tensor:
    like = recorded.tensor if (lazy := recorded.lazy) is None else lazy._fillox.meta
    return torch.empty_like(like, dtype=dtype, device=device, requires_grad=False)


def lacks_memory(tensor: torch.Tensor) -> bool:
    """An expanded buffer has too little for each element to be written."""
    is_dense = tensor.layout == torch.strided and not torch.nn.parameter.is_lazy(tensor)
    return tensor.is_meta or (is_dense and any(not x for x, _, _ in Region.of(tensor).axes))


def refill(tensor: torch.Tensor, change: Callable[[Any], object]) -> None:
    """Change in place the tensor that holds the elements. A wrapper takes its dtype and device."""
    inner = inside(tensor)
    change(inner)
    if inner is not tensor:
        with torch.no_grad():
            swap_in(tensor, wrapped_like(tensor, inner))


def share_memory(tensors: Mapping[Recorded, torch.Tensor]) -> None:
    """Make tensors overlap again if they did, as after `decoder.weight.data = weight.t()`."""
    groups: dict[Any, list[tuple[Region, torch.Tensor]]] = defaultdict(list)
    for recorded, tensor in tensors.items():
        if (lazy := recorded.lazy) is not None and inside(tensor) is tensor:
            meta, cell, _ = lazy._fillox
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

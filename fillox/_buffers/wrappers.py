"""Tensor subclasses that wrap one plain tensor, as torchao's float8 weights do."""

from typing import Any

import torch


def inner_name(tensor: Any) -> str | None:
    """The attribute that holds a wrapper's elements. None for any other tensor."""
    if not hasattr(tensor, "__tensor_flatten__") or hasattr(tensor, "device_mesh"):
        return None
    names, _ = tensor.__tensor_flatten__()
    inner = getattr(tensor, names[0]) if len(names) == 1 else None
    is_plain = isinstance(inner, torch.Tensor) and not hasattr(inner, "__tensor_flatten__")
    is_alike = is_plain and (inner.shape, inner.dtype) == (tensor.shape, tensor.dtype)  # type: ignore[union-attr]
    return names[0] if is_alike else None


def inside(tensor: torch.Tensor) -> torch.Tensor:
    """What a wrapper holds, and any other tensor itself."""
    return getattr(tensor, name) if (name := inner_name(tensor)) else tensor


def wrapped_like(wrapper: Any, inner: torch.Tensor) -> torch.Tensor:
    [name], settings = wrapper.__tensor_flatten__()
    return wrapper.__tensor_unflatten__({name: inner}, settings, inner.shape, inner.stride())  # type: ignore[no-any-return]

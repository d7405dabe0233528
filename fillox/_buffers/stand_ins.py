"""Tensors that FSDP and DeepSpeed put in a parameter's place. A fill of one would be lost.

Neither has a public way to ask. The tests with real ranks hold torch to these private names.
"""

import gc
import sys
from collections.abc import Iterator
from typing import Any

import torch
from torch import nn
from torch.utils.weak import WeakIdKeyDictionary

from fillox._buffers.wrappers import inside

_FSDP2 = "torch.distributed.fsdp._fully_shard._fsdp_state"
_unflattened_shapes: Any = WeakIdKeyDictionary()


def dispatch_mode() -> Any:
    """The innermost of this thread, such as fillox's recorder, or None."""
    depth = torch._C._len_torch_dispatch_stack()
    return torch._C._get_dispatch_stack_at(depth - 1) if depth else None


def current_stream(ordinal: int) -> int:
    """As Triton asks for it. `torch.cuda.current_stream` builds two objects first."""
    return torch._C._cuda_getCurrentRawStream(ordinal)


def may_stand_in(tensor: torch.Tensor) -> bool:
    """False if `require_whole` has nothing to look at."""
    return hasattr(tensor, "ds_shape") or hasattr(tensor, "_fsdp_flattened")


def require_whole(tensor: torch.Tensor) -> None:
    if (whole := getattr(tensor, "ds_shape", None)) is not None and tuple(whole) != tensor.shape:
        raise ValueError(
            f"out is a parameter of shape {tuple(whole)} that DeepSpeed's ZeRO-3 has emptied. "
            "Fill it inside deepspeed.zero.GatheredParameters(parameters, modifier_rank=0)."
        )
    if is_flattened(tensor):
        raise ValueError(
            "out is this rank's piece of what FullyShardedDataParallel has flattened. Fill the "
            "model inside its summon_full_params, or before it is wrapped."
        )


def is_flattened(tensor: torch.Tensor) -> bool:
    """FSDP1 gives each rank 1-D pieces, which would pass for whole parameters."""
    if not hasattr(tensor, "_fsdp_flattened") or tensor.ndim != 1:
        return False
    kind = getattr(sys.modules.get("torch.distributed.fsdp._flat_param"), "FlatParameter", ())
    if isinstance(tensor, kind):
        return True
    if tensor not in _unflattened_shapes:
        # Nothing leads from a parameter to its shape, or to the flat one that knows it.
        _unflattened_shapes[tensor] = None
        for flat in (
            x for x in gc.get_objects() if type(x) is nn.Parameter and isinstance(x, kind)
        ):
            _unflattened_shapes.update(zip(flat._params or (), flat._shapes, strict=False))  # type: ignore[attr-defined]
    return _unflattened_shapes[tensor] not in (None, tensor.shape)


def gathered_storages() -> dict[int | None, Any]:
    """For each copy that FSDP2 has gathered, and will discard, the group of its parameter."""
    if not hasattr(sys.modules.get(_FSDP2), "FSDPState"):
        return {}
    groups = (group for group in _parameter_groups() if not group.is_sharded)
    return {at: group for group in groups for at in map(storage_address, _copies(group)) if at}


def require_not_gathered(tensor: torch.Tensor, gathered: dict[int | None, Any]) -> None:
    if gathered and storage_address(tensor) in gathered:
        raise ValueError(
            "out is FSDP's gathered copy of a parameter, which it will discard. Call reshard() on "
            "the sharded module, then take the parameter from it again."
        )


def reshard(model: nn.Module) -> None:
    """Have FSDP2 put its shards back, where a forward pass has left its gathered copies."""
    if gathered := gathered_storages():
        for group in {gathered.get(storage_address(x)) for x in model.parameters()} - {None}:
            group.reshard()  # type: ignore[union-attr]


def _parameter_groups() -> Iterator[Any]:
    """All of FSDP2's in this process, since a tensor does not know its module."""
    states = sys.modules["torch.distributed._composable_state"]._module_state_mapping
    for state in {reference() for reference in list(states.values())} if states else ():
        if isinstance(state, sys.modules[_FSDP2].FSDPState):
            groups = vars(state).get("_fsdp_param_groups") or [state._fsdp_param_group]
            yield from filter(None, groups)


def _copies(group: Any) -> list[torch.Tensor]:
    name = "_unsharded_param" if group.is_unsharded else "_sharded_post_forward_param"
    return [getattr(parameter, name) for parameter in group.fsdp_params]


def storage_address(tensor: torch.Tensor) -> int | None:
    """Its address, which views share."""
    try:
        local = inside(getattr(tensor, "_local_tensor", tensor))
        return int(local.untyped_storage().data_ptr()) or None
    except (RuntimeError, ValueError):
        return None

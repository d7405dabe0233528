"""Tensors that FSDP and DeepSpeed put in a parameter's place. A fill of one would be lost.

Neither has a public way to ask. The tests with real ranks hold torch to these private names.
"""

import sys
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch import nn


def require_not_emptied(tensor: torch.Tensor) -> None:
    if (whole := getattr(tensor, "ds_shape", None)) is not None and tuple(whole) != tensor.shape:
        raise ValueError(
            f"out is a parameter of shape {tuple(whole)} that DeepSpeed's ZeRO-3 has emptied. "
            "Fill it inside deepspeed.zero.GatheredParameters(parameters, modifier_rank=0)."
        )


def require_not_gathered(tensor: torch.Tensor) -> None:
    if _groups_that_gathered([tensor]):
        raise ValueError(
            "out is FSDP's gathered copy of a parameter, which it will discard. Call reshard() on "
            "the sharded module, then take the parameter from it again."
        )


def reshard(model: nn.Module) -> None:
    """Have FSDP2 put its shards back, where a forward pass has left its gathered copies."""
    for group in _groups_that_gathered(model.parameters()):
        group.reshard()


def require_not_flattened(model: nn.Module, tensors: Iterable[torch.Tensor]) -> None:
    """FSDP1 gives each rank 1-D pieces, which would pass for whole parameters."""
    if not any(hasattr(x, "_fsdp_flattened") for x in tensors):
        return
    kind = getattr(sys.modules.get("torch.distributed.fsdp"), "FullyShardedDataParallel", ())
    wrappers: list[Any] = [x for x in model.modules() if isinstance(x, kind)]
    summoned = [wrapper.training_state.name == "SUMMON_FULL_PARAMS" for wrapper in wrappers]
    # A submodule has only its shapes to tell by.
    if not (all(summoned) if wrappers else any(x.ndim > 1 for x in model.parameters())):
        raise ValueError(
            "FullyShardedDataParallel has flattened the model's parameters. Fill the model inside "
            "its summon_full_params, or before it is wrapped."
        )


def _groups_that_gathered(tensors: Iterable[torch.Tensor]) -> list[Any]:
    gathered = [group for group in _parameter_groups() if not group.is_sharded]
    storages = set(map(_storage, tensors)) - {None} if gathered else set()
    return [group for group in gathered if not storages.isdisjoint(map(_storage, _copies(group)))]


def _parameter_groups() -> Iterator[Any]:
    """All of FSDP2's in this process, since a tensor does not know its module."""
    if fsdp := sys.modules.get("torch.distributed.fsdp._fully_shard._fsdp_state"):
        states = sys.modules["torch.distributed._composable_state"]._module_state_mapping
        for state in {reference() for reference in list(states.values())}:
            if isinstance(state, fsdp.FSDPState):
                groups = vars(state).get("_fsdp_param_groups") or [state._fsdp_param_group]
                yield from filter(None, groups)


def _copies(group: Any) -> list[torch.Tensor]:
    name = "_unsharded_param" if group.is_unsharded else "_sharded_post_forward_param"
    return [getattr(parameter, name) for parameter in group.fsdp_params]


def _storage(tensor: torch.Tensor) -> int | None:
    """Its address, which views share."""
    try:
        return int(getattr(tensor, "_local_tensor", tensor).untyped_storage().data_ptr()) or None
    except (RuntimeError, ValueError):
        return None

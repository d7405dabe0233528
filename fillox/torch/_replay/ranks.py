"""Signs that a model is one rank's share of a larger one, and was not declared as such."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import nn

from fillox._buffers.shards import is_distributed
from fillox.torch._names import joined, modules, prefixes, some, warn
from fillox.torch._private import children
from fillox.torch._recording.recording import Recording
from fillox.torch._replay.matching import Places, Request


def check_shares(recording: Recording, model: nn.Module, request: Request, places: Places) -> None:
    _check_numbering(recording, model, request, places)
    warn_of_marked_shards(
        (slot.name, slot.tensor)
        for recorded, group in places.items()
        for slot, _ in group
        if recorded.is_random and not request.rename and request.parts.first(slot.name) is None
    )


def _check_numbering(
    recording: Recording, model: nn.Module, request: Request, places: Places
) -> None:
    """Slicing a ModuleList renumbers it, and experts are often numbered from 0 on each rank."""
    filled, drawn = set[str](), set[str]()
    for recorded, group in places.items():
        for name in (target.slot.name for target in group):
            if request.planned(name) == joined(request.prefix, name):
                filled.update(prefixes(name))
                drawn.update(prefixes(name) if recorded.is_random else ())
    short = []
    for name, module in modules(model):
        planned = joined(request.prefix, name).removesuffix(".")
        if name not in filled or (original := recording.modules.get(planned)) is None:
            continue
        number, wanted = _layer_number(module), _layer_number(original)
        if None not in (number, wanted) and number != wanted:
            raise ValueError(
                f"{planned} is layer {number} of the model, but has the name of layer {wanted}. "
                "A stage must keep the names of the whole model: set other layers to None."
            )
        if name in drawn and not request.rename and _is_cut_short(module, original):
            short.append(f"{name or 'the model'} ({len(module)} of {len(original)})")  # type: ignore[arg-type]
    if short:
        warn(
            f"These lists hold only some of the plan's items: {some(short)}. Each gets the first "
            "ones, so ranks that hold other experts or layers get the same weights. Say which "
            "they are with rename=, or keep the numbers by setting the others to None."
        )


def _layer_number(module: nn.Module) -> int | None:
    return number if isinstance(number := getattr(module, "layer_idx", None), int) else None


def _is_numbered(module: nn.Module) -> bool:
    """As a list of experts is, whose items are alike."""
    items = children(module)
    is_alike = (
        isinstance(module, nn.Sequential | nn.ModuleDict)
        and len(set(map(type, items.values()))) == 1
    )
    return is_alike and list(items) == list(map(str, range(len(items))))


def _is_cut_short(module: Any, original: Any) -> bool:
    """Whether it has the first few of a numbered list of modules, or of tensors."""
    lists = nn.ModuleList | nn.ParameterList
    is_list = isinstance(module, lists) and isinstance(original, lists)
    if not (is_list or (_is_numbered(module) and _is_numbered(original))):
        return False
    # Layers that know their numbers have shown that they are the first ones.
    numbers = {_layer_number(x) for x in original.modules()} - {None}
    return len(module) < len(original) and len(numbers) < 2


def warn_of_marked_shards(wholes: Iterable[tuple[str, torch.Tensor]]) -> None:
    """Megatron and DeepSpeed mark the tensors of which each rank has its own. These are random."""
    ranks = torch.distributed
    if not (ranks.is_available() and ranks.is_initialized() and ranks.get_world_size() > 1):
        return
    marked = [
        name
        for name, x in wholes
        if getattr(x, "tensor_model_parallel", None) is True
        or getattr(x, "allreduce", None) is False
        if not is_distributed(x)
    ]
    if marked:
        warn(
            f"These tensors are marked as one rank's own, but every rank with this seed gives "
            f"them the same weights: {some(marked)}. Record the whole model, and pass parts= or "
            "rename= to Plan.fill."
        )

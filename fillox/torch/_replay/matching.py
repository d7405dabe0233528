"""Which of a plan's tensors, or which part of one, each tensor of a model is to get."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import torch
from torch import nn

from fillox._buffers.shards import local_part
from fillox._buffers.stand_ins import require_whole, storage_address
from fillox._buffers.tensor import writable_part
from fillox.engine.core.checks import brief, within
from fillox.engine.core.part import Part, part_at
from fillox.torch._graph.region import Region, listed
from fillox.torch._graph.values import Known
from fillox.torch._names import Slot, hidden_tensors, joined, slots, some
from fillox.torch._recording.context import RecordingError
from fillox.torch._recording.recorded import Recorded
from fillox.torch._recording.recording import Recording
from fillox.torch._replay.storage import lacks_memory


class Request:
    """The arguments of `Plan.fill` that speak of names. All but `prefix` take the model's own."""

    def __init__(self, prefix: Any, only: Any, parts: Any, rename: Any) -> None:
        if not isinstance(prefix, str):
            raise TypeError(f"prefix must be a str, got {prefix!r}.")
        if not (parts is None or isinstance(parts, Mapping)):
            raise TypeError(f"parts must be a dict of name: index, got {brief(parts)}.")
        if not (rename is None or callable(rename)):
            raise TypeError(f"rename must be a function from name to name, got {brief(rename)}.")
        self.prefix: str = prefix.removesuffix(".")
        self.only = None if only is None else _Patterns("only", only)
        self.parts, self.indices = _Patterns("parts", parts or ()), dict(parts or {})
        self.rename: Callable[[str], str] | None = rename

    def selects(self, name: str) -> bool:
        return self.only is None or self.only.first(name) is not None

    def planned(self, name: str) -> str:
        """The plan's name for one of the model's."""
        if not isinstance(renamed := self.rename(name) if self.rename else name, str):
            raise TypeError(f"rename must return a str, but for {name} it gave {brief(renamed)}.")
        return joined(self.prefix, renamed)


class _Patterns:
    def __init__(self, argument: str, given: Any) -> None:
        self._argument = argument
        entries = list(given) if np.iterable(given) and not isinstance(given, str) else [given]
        if not all(isinstance(x, str) for x in entries):
            raise TypeError(f"{argument} must hold names or patterns, got {brief(given)}.")
        self._all = dict.fromkeys(entries)
        self._wild = [x for x in self._all if set(x) & set("*?[")]

    def first(self, name: str) -> str | None:
        """The name itself, if it is listed, and otherwise the first pattern that matches it."""
        return (
            name
            if name in self._all
            else next((x for x in self._wild if fnmatchcase(name, x)), None)
        )

    def require_used(self, names: Iterable[str], *, exclusive: bool) -> None:
        """If `exclusive`, an entry is not used by a name that another entry takes."""
        known = set(names)
        used = set(map(self.first, known))
        if not exclusive:
            used |= {x for x in self._wild if any(fnmatchcase(name, x) for name in known)}
        if unused := [x for x in self._all if x not in used]:
            raise ValueError(
                f"These entries of {self._argument}= match no tensor"
                f"{', or only those that another entry takes' * exclusive}: "
                f"{some(list(map(repr, unused)))}. Give whole names, or patterns such as 'head.*'."
            )


class Target(NamedTuple):
    slot: Slot
    part: Part | None
    """Of the plan's tensor, if the model's is not all of it."""

    def holds_same_as(self, other: "Target") -> bool:
        if self.part is None or other.part is None:
            return self.part is other.part
        pairs = zip(self.part.selections, other.part.selections, strict=True)
        return all(np.array_equal(listed(x), listed(y)) for x, y in pairs)


Places: TypeAlias = dict[Recorded, list[Target]]


def match(recording: Recording, model: nn.Module, request: Request) -> Places:
    """The places in a model of each recorded tensor that is wanted. All must be fillable."""
    every = slots(model)
    names = {slot.name: request.planned(slot.name) for slot in every}
    found = [s for s in every if s.kind != "attribute" or names[s.name] in recording.by_name]
    if request.only is not None:
        request.only.require_used((slot.name for slot in found), exclusive=False)
    request.parts.require_used((slot.name for slot in found), exclusive=True)
    chosen = [slot for slot in found if request.selects(slot.name)]
    for slot in chosen:
        with within(slot.name):
            require_whole(slot.tensor)
    if unknown := [
        names[slot.name] for slot in chosen if names[slot.name] not in recording.by_name
    ]:
        raise ValueError(
            f"The model has tensors that the plan does not: {some(unknown)}. Record the factory "
            "that built it. For a submodule, pass its name in the whole model as prefix=."
        )
    if request.only is not None:
        _require_untied(found, request, {x: recording.by_name.get(y) for x, y in names.items()})
    elif recording.hidden and any(x.is_meta for x in hidden_tensors(model)):
        raise RecordingError(
            "The model keeps a meta tensor only in a closure or some other object, so it has no "
            "name and cannot be filled. Register it as a buffer."
        )
    # A tie in the model needs a part under only one of its names.
    keys = {id(s.tensor): key for s in chosen if (key := request.parts.first(s.name)) is not None}
    places: Places = defaultdict(list)
    firsts: dict[int, tuple[Recorded, Target]] = {}
    for slot in chosen:
        recorded = recording.by_name[names[slot.name]]
        key = request.parts.first(slot.name) or keys.get(id(slot.tensor))
        with within(slot.name):
            part = None if key is None else part_at(recorded.value.shape, request.indices[key])
        is_whole = part is None or (part.start == 0 and part.shape == part.whole)
        target = Target(slot, None if is_whole else part)
        _require_suited(recorded, target)
        owner, first = firsts.setdefault(id(slot.tensor), (recorded, target))
        if owner is not recorded:
            raise ValueError(
                f"{slot.name} is tied to {first.slot.name} in the model, but not in the plan. Tie "
                "them in the factory too."
            )
        if not target.holds_same_as(first):
            raise ValueError(f"{slot.name} is tied to {first.slot.name}, but has another part.")
        for other in places[recorded]:
            is_twice = names[other.slot.name] == names[slot.name] and target.holds_same_as(other)
            if is_twice and other.slot.tensor is not slot.tensor:
                raise ValueError(
                    f"rename gives {other.slot.name} and {slot.name} the same weights, those of "
                    f"{names[slot.name]}. They need other names, or other parts."
                )
        places[recorded].append(target)
    return places


def without_outside(places: Places) -> Places:
    """Those that have to be written."""
    left = {x: [y for y in group if not _is_as_recorded(x, y)] for x, group in places.items()}
    return {recorded: group for recorded, group in left.items() if group}


def _is_as_recorded(recorded: Recorded, target: Target) -> bool:
    """Whether the model holds the very tensor, and memory, that the plan refers to."""
    tensor, value = target.slot.tensor, recorded.value
    if recorded.version is None or tensor is not recorded.tensor or not isinstance(value, Known):
        return False
    return storage_address(tensor) == storage_address(value.data)


def _require_suited(recorded: Recorded, target: Target) -> None:
    if _is_as_recorded(recorded, target):
        return
    name, tensor, planned = target.slot.name, target.slot.tensor, recorded.value
    with within(name):
        local_part(tensor) if lacks_memory(tensor) else writable_part(tensor)
    if target.part and tensor.shape != target.part.shape:
        raise ValueError(
            f"{name} has shape {tuple(tensor.shape)}, but parts selects {target.part.shape} from "
            f"the plan's {planned.shape}."
        )
    if not target.part and tensor.shape != planned.shape:
        raise ValueError(
            f"{name} has shape {tuple(tensor.shape)}, but {planned.shape} in the plan. Record the "
            "factory that built the model. For a shard, use a DTensor or give its index in parts=."
        )
    kinds = {(x.is_floating_point, x.is_complex) for x in (tensor.dtype, planned.dtype)}
    if tensor.dtype != planned.dtype and (len(kinds) > 1 or kinds == {(False, False)}):
        raise TypeError(
            f"{name} is {tensor.dtype}, but {planned.dtype} in the plan. Only floating tensors "
            "can change dtype, and complex ones among themselves."
        )


def _require_untied(
    found: list[Slot], request: Request, recorded: dict[str, Recorded | None]
) -> None:
    """To fill one of two tensors that are tied, or share memory, would change or part them."""
    groups: dict[Any, list[Slot]] = defaultdict(list)
    for slot in found:
        groups[storage_address(slot.tensor) or id(slot.tensor)].append(slot)
        if planned := recorded[slot.name]:
            groups[planned].append(slot)
    for key, group in groups.items():
        left = [slot for slot in group if not request.selects(slot.name)]
        for slot in (slot for slot in group if left and request.selects(slot.name)):
            for other in left:
                is_tied = request.planned(slot.name) != request.planned(other.name)
                if is_tied if isinstance(key, Recorded) else _overlap(slot.tensor, other.tensor):
                    raise ValueError(
                        f"{slot.name} is tied to {other.name}, which only= leaves out. Select "
                        "both of them or neither."
                    )


def _overlap(first: torch.Tensor, second: torch.Tensor) -> bool:
    if first is second or first.dtype != second.dtype:
        return True
    mine, other = (Region.of(local_part(x)[0]) for x in (first, second))
    return bool(mine.size and other.size) and mine.overlaps(other)

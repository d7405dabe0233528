"""`init_module`: a rule for each parameter, chosen by its name or by its module's type."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any, TypeAlias

import torch
from torch import nn

from fillox._buffers.request import Request, as_threads
from fillox._buffers.stand_ins import require_not_flattened, reshard
from fillox._buffers.tensor import fill_tensor, numpy_dtype, writable_part
from fillox._parse.messages import within
from fillox._untraced import untraced
from fillox.engine.distributions.base import Rule
from fillox.engine.stream import Seed, as_stream
from fillox.engine.tensor import resolve
from fillox.torch._lazy import Lazy
from fillox.torch._names import Slot, require_module, slots, some
from fillox.torch._window import listed

Key: TypeAlias = str | tuple[Any, str]


@untraced
def init_module(
    module: nn.Module, rules: Mapping[Any, Rule | None], *, seed: Seed, threads: int | None = None
) -> dict[str, Rule | None]:
    """Fill each parameter from the stream of its name, by the first rule whose key matches it.

    A key is a pattern for the whole name, such as "layers.*.bias", or a module type with a pattern
    for the parameter's own name, such as `(nn.Linear, "weight")`. The rule None leaves a parameter
    alone. A tied parameter matches under any of its names, and is filled under the first. Padding
    rows of embeddings are set to zero. Nothing is written unless every parameter has a rule and
    every key has a parameter.

    Returns the rule that each parameter got, by name.
    """
    require_module("module", module)
    _require_rules(rules)
    threads = as_threads(threads)
    reshard(module)
    ties: dict[int, list[Slot]] = {}
    for slot in slots(module):
        if slot.kind == "parameter":
            ties.setdefault(id(slot.tensor), []).append(slot)
    groups = {group[0].name: group for group in ties.values()}
    keys = _choose_keys(groups, list(rules))
    chosen = {name: rules[key] for name, key in keys.items()}
    wanted = {name: rule for name, rule in chosen.items() if rule is not None}
    require_not_flattened(module, (groups[name][0].tensor for name in wanted))
    for name, rule in wanted.items():
        _check(name, groups[name][0].tensor, rule)

    root = as_stream(seed)
    for name, rule in wanted.items():
        fill_tensor(groups[name][0].tensor, Request(rule, root, name, threads=threads))
        for slot in groups[name]:
            _zero_padding_row(slot)
    return chosen


def _require_rules(rules: object) -> None:
    if not isinstance(rules, Mapping):
        raise TypeError(f"rules must be a dict, such as {{'*': fillox.Normal()}}, got {rules!r}.")
    for key in rules:
        is_pair = isinstance(key, tuple) and len(key) == 2 and isinstance(key[1], str)
        if not (isinstance(key, str) or (is_pair and _is_class_info(key[0]))):
            raise TypeError(
                "Each key of rules must be a name pattern or a (module type, parameter name) pair, "
                f"such as (nn.Linear, 'weight'), got {key!r}."
            )


def _is_class_info(kinds: Any) -> bool:
    try:
        isinstance(None, kinds)
    except TypeError:
        return False
    return True


def _matches(key: Key, slot: Slot) -> bool:
    if isinstance(key, str):
        return fnmatchcase(slot.name, key)
    return isinstance(slot.module, key[0]) and fnmatchcase(slot.key, key[1])


def _choose_keys(groups: dict[str, list[Slot]], keys: list[Key]) -> dict[str, Key]:
    matching = {
        name: [key for key in keys if any(_matches(key, slot) for slot in group)]
        for name, group in groups.items()
    }
    if unmatched := [name for name, found in matching.items() if not found]:
        raise ValueError(
            f"No key of rules matches these parameters: {some(unmatched)}. Give them a rule, or "
            "None to leave them alone."
        )
    # A key that loses only on a tied parameter, as a head's does to its embedding's, is in use.
    every = (slot for group in groups.values() for slot in group)
    used = {next((key for key in keys if _matches(key, slot)), None) for slot in every}
    if unused := [repr(key) for key in keys if key not in used]:
        raise ValueError(
            f"These keys of rules are unused: {some(unused)}. Each matches no parameter, or only "
            "ones that an earlier key takes. Correct, move or remove them."
        )
    return {name: found[0] for name, found in matching.items()}


def _check(name: str, tensor: torch.Tensor, rule: Rule) -> None:
    with within(name):
        if not isinstance(tensor, Lazy):
            writable_part(tensor)
        resolve(rule, tuple(tensor.shape), numpy_dtype(tensor.dtype))


def _zero_padding_row(slot: Slot) -> None:
    module, tensor = slot.module, slot.tensor
    is_table = isinstance(module, nn.Embedding | nn.EmbeddingBag) and slot.key == "weight"
    if not is_table or (row := module.padding_idx) is None:
        return
    if isinstance(tensor, Lazy):
        tensor.detach()[row].zero_()
        return
    local, part = writable_part(tensor)
    for held in (listed(part.selections[0]) == row).nonzero()[0]:
        local[int(held)].zero_()

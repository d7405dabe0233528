"""`init_module`: a rule for each parameter, chosen by its name or by its module's type."""

from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from itertools import chain
from typing import Any, TypeAlias

import torch
from torch import nn

from fillox._buffers.shards import local_part
from fillox._buffers.stand_ins import reshard
from fillox._fill import fill_each
from fillox._untraced import untraced
from fillox.engine.core.checks import as_threads
from fillox.engine.core.stream import Seed, as_stream
from fillox.engine.elementwise.constant import Constant
from fillox.engine.rules import Rule
from fillox.torch._graph.region import listed
from fillox.torch._names import Slot, require_module, slots, some
from fillox.torch._recording.undo import undone_on_error

Matcher: TypeAlias = str | tuple[Any, str]


@untraced
def init_module(
    module: nn.Module, rules: Mapping[Any, Rule | None], *, seed: Seed, threads: int | None = None
) -> dict[str, Rule | None]:
    """Fill each parameter from the stream of its name, by the first rule whose key matches it.

    A tied parameter matches under any of its names, and is filled under the first. Padding rows of
    embeddings are set to zero. Nothing is written unless every parameter has a rule and every key
    has a parameter.

    Parameters
    ----------
    module : torch.nn.Module
        Its parameters can be whole or sharded. Its buffers are left alone.
    rules : dict
        A key is a pattern for the whole name, such as "layers.*.bias", or a module type with a
        pattern for the parameter's own name, such as `(nn.Linear, "weight")`. The rule None leaves
        a parameter alone.
    seed : int, Stream, numpy.random.SeedSequence or numpy.random.Generator
        As in `fillox.fill`.
    threads : int, optional
        The most CPU threads to use. It never changes a value.

    Returns
    -------
    dict
        The rule that each parameter got, by name.

    Examples
    --------
    >>> from torch import nn
    >>> model = nn.Sequential(nn.Linear(4, 2))
    >>> rules = {(nn.Linear, "weight"): fx.Normal(std=0.02), "*.bias": fx.Constant(0)}
    >>> fx.torch.init_module(model, rules, seed=0)["0.weight"]
    Normal(mean=0.0, std=0.02)
    >>> model[0].bias.tolist()
    [0.0, 0.0]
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
    fills = (
        (name, pair)
        for name, rule in chosen.items()
        if rule is not None
        for pair in chain([(groups[name][0].tensor, rule)], *map(_padding, groups[name]))
    )
    with undone_on_error(seed=seed):
        fill_each(fills, as_stream(seed), threads)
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


def _matches(key: Matcher, slot: Slot) -> bool:
    if isinstance(key, str):
        return fnmatchcase(slot.name, key)
    return isinstance(slot.module, key[0]) and fnmatchcase(slot.key, key[1])


def _choose_keys(groups: dict[str, list[Slot]], keys: list[Matcher]) -> dict[str, Matcher]:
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


def _padding(slot: Slot) -> Iterator[tuple[torch.Tensor, Rule]]:
    """The padding row of an embedding, if this rank holds one, and the rule that zeroes it."""
    module = slot.module
    is_table = isinstance(module, nn.Embedding | nn.EmbeddingBag) and slot.key == "weight"
    if is_table and module.padding_idx is not None:
        local, part = local_part(slot.tensor)
        for row in (listed(part.selections[0]) == module.padding_idx).nonzero()[0]:
            yield local[int(row)], Constant(0)

"""What survives in a recorded value, once everything overwritten is left out."""

from hashlib import blake2b
from typing import Any

import torch

from fillox.torch._graph.evaluate import PIECE
from fillox.torch._graph.region import Positions
from fillox.torch._graph.values import (
    Cast,
    Draw,
    Filled,
    Known,
    Patch,
    Result,
    Seeded,
    Unset,
    Value,
    View,
    converted,
    layers,
    walk,
)

MOVES = View | Patch | Cast
"""Steps that only pass elements on."""


def survivors(value: Value) -> list[Value]:
    """The draws, data, unset memory and steps of torch's on which some element depends.

    A step that torch evaluates counts as depending on every element of its operands.
    """
    found: dict[Value, None] = {}
    wanted, seen = [value], set()
    while wanted:
        if (whole := wanted.pop()) not in seen:
            seen.add(whole)
            for origin in _origins(whole):
                found[origin] = None
                wanted.extend(origin.sources)
    return list(found)


def ticket_of(value: Value) -> int | None:
    if isinstance(value, Result):
        return value.call.ticket
    return value.ticket if isinstance(value, Draw) else None


def is_readable(value: Value) -> bool:
    """Whether a value is the same for every seed, and wholly initialised."""
    return value.is_fixed or not any(
        isinstance(x, Unset) or ticket_of(x) is not None for x in survivors(value)
    )


def _origins(value: Value) -> list[Value]:
    steps = walk(value, through=MOVES)
    plain = (x for x in steps if not isinstance(x, MOVES))
    candidates = [x for x in plain if not isinstance(x, Filled) or x.by_torch]
    if not any(isinstance(x, Patch) for x in steps):
        return candidates
    missing = set(candidates)
    for start in range(0, value.size, PIECE):
        if not missing:
            break
        _strike_off(value, range(start, min(start + PIECE, value.size)), missing)
    return [x for x in candidates if x not in missing]


def _strike_off(value: Value, positions: Positions, missing: set[Value]) -> None:
    if isinstance(value, View):
        _strike_off(value.base, value.region.place(positions), missing)
    elif isinstance(value, Cast):
        _strike_off(value.base, positions, missing)
    elif isinstance(value, Patch):
        for _, source, inner in layers(value, positions):
            _strike_off(source, inner, missing)
    else:
        missing.discard(value)


def fingerprint(value: Value, streams: dict[int, str]) -> bytes:
    """Equal for two recordings of a tensor, if the constructor did the same both times."""
    alive = set(survivors(value))
    prints: dict[Value, bytes] = {}
    for step in walk(value):
        digest = blake2b(repr((type(step), step.shape, step.dtype)).encode(), digest_size=16)
        if step in alive or isinstance(step, MOVES | Filled):
            digest.update(repr((_details(step), streams.get(ticket_of(step) or 0))).encode())
            digest.update(b"".join(prints[source] for source in step.sources))
            if isinstance(step, Known) and step.size:
                digest.update(step.data.reshape(-1).view(torch.uint8).numpy().data)
        prints[step] = digest.digest()
    return prints[value]


def _details(step: Value) -> Any:
    match step:
        case Filled():
            return step.number
        case Draw():
            return step.rule
        case Seeded():
            selections = [x if isinstance(x, range) else x.tobytes() for x in step.part.selections]
            return step.rule, step.stream, step.part.whole, selections, step.scale
        case View() | Patch():
            return step.region
        case Result():
            rest = [converted(x, Value, type) for x in step.call.arguments.values()]
            return step.call.operator, step.number, rest
    return None

"""What a plan says of its tensors, to programs and as text."""

from typing import NamedTuple

import torch

from fillox.engine.core.part import Shape
from fillox.engine.elementwise.constant import Constant
from fillox.engine.rules import Rule
from fillox.torch._graph.draws import retyped
from fillox.torch._graph.values import Draw, Filled, Patch, Result, Seeded, Unset, Value
from fillox.torch._recording.recorded import Recorded, Status
from fillox.torch._recording.recording import Recording

_MOST_LISTED = 4


class Planned(NamedTuple):
    shape: Shape
    dtype: torch.dtype
    rule: Rule | None
    status: Status


def planned(recording: Recording) -> dict[str, Planned]:
    return {
        name: row
        for x in recording.tensors
        for row in [Planned(x.value.shape, x.value.dtype, _rule(x.value), x.status)]
        for name in x.names
    }


def _rule(value: Value) -> Rule | None:
    match value := retyped(value, value.dtype):
        case Draw() | Seeded(onto=None):
            return value.rule
        # A Constant cannot be NaN.
        case Filled(number=number) if number == number:
            return Constant(int(number) if isinstance(number, bool) else number)
    return None


def table(recording: Recording) -> str:
    rows = [("tensor", "shape", "dtype", "rule", "status")]
    for name, (shape, dtype, _, status) in planned(recording).items():
        recorded = recording.by_name[name]
        rule = (
            _text(recorded, recording.streams)
            if name == recorded.name
            else f"tied to {recorded.name}"
        )
        rows.append((name, str(shape), str(dtype).removeprefix("torch."), rule, status))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return "\n".join(lines + [recording.foreign_use] * bool(recording.foreign_use))


def _text(recorded: Recorded, streams: dict[int, str]) -> str:
    value = retyped(recorded.value, recorded.value.dtype)
    if isinstance(value, Draw):
        stream = streams[value.ticket]
        return repr(value.rule) + f", as {stream}" * (stream != recorded.name)
    if isinstance(value, Filled):
        return f"Constant(value={value.number!r})"
    steps = list(dict.fromkeys(map(_step, reversed(recorded.origins)))) or ["constants"]
    shown = ", ".join(steps[:_MOST_LISTED]) + ", ..." * (len(steps) > _MOST_LISTED)
    return f"partly {shown}" if isinstance(value, Patch) else f"from {shown}"


def _step(origin: Value) -> str:
    if isinstance(origin, Draw | Seeded):
        return repr(origin.rule) + " with its own seed" * isinstance(origin, Seeded)
    if isinstance(origin, Result):
        return str(origin.call.operator.overloadpacket.__name__)
    return "empty memory" if isinstance(origin, Unset) else "fixed values"

"""A plan as text."""

from fillox.torch._graph.draws import retyped
from fillox.torch._graph.values import Draw, Filled, Patch, Result, Unset, Value
from fillox.torch._recording.recording import Recorded, Recording

_MOST_LISTED = 4


def table(recording: Recording) -> str:
    rows = [("tensor", "shape", "dtype", "rule", "status")]
    for recorded in recording.tensors:
        shape, dtype = str(recorded.value.shape), str(recorded.value.dtype).removeprefix("torch.")
        rule = _rule(recorded, recording.streams)
        rows.append((recorded.name, shape, dtype, rule, recorded.status))
        rows += [
            (name, shape, dtype, f"tied to {recorded.name}", recorded.status)
            for name in recorded.names[1:]
        ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return "\n".join(lines + [recording.foreign_use] * bool(recording.foreign_use))


def _rule(recorded: Recorded, streams: dict[int, str]) -> str:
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
    if isinstance(origin, Draw):
        return repr(origin.rule)
    if isinstance(origin, Result):
        return str(origin.call.operator.overloadpacket.__name__)
    return "empty memory" if isinstance(origin, Unset) else "fixed values"

"""Computes any elements of a recorded value, in memory that follows their number."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np
import torch

from fillox._fill import add, fill
from fillox.engine.core.part import Part
from fillox.engine.core.stream import Stream
from fillox.engine.elementwise.base import Elementwise
from fillox.engine.process.float_mode import in_default_mode
from fillox.torch._graph.region import (
    Positions,
    Region,
    common,
    listed,
    positions_of,
    shifted,
    span_of_part,
)
from fillox.torch._graph.values import (
    Call,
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
    as_subscript,
    converted,
    flattened,
    layers,
    viewed,
    walk,
)
from fillox.torch._private import aten, invoke, signature

PIECE = 1 << 20
STRETCH = 1 << 16
"""torch's pow, sigmoid and others give other bits at other lengths. So a pointwise step always
runs on the same stretches of a tensor, whichever of their elements are wanted."""

_ANY_LENGTH = {
    getattr(aten, name + suffix)
    for name in ("add", "sub", "mul", "div", "neg", "abs", "clamp")
    for suffix in ("", "_")
}


@contextmanager
def one_thread() -> Iterator[None]:
    """torch's sums and products vary with its thread count, which torchrun changes."""
    count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(count)


def broadcast(value: Value, shape: tuple[int, ...]) -> Value:
    if value.shape == shape:
        return value
    return viewed(value, Region.of(torch.empty(value.shape, device="meta").expand(shape)))


@in_default_mode
def made_by(operator: Any, arguments: dict[str, Any], written: tuple[str, ...]) -> Any:
    """Call an operator. Returns its result, and the tensors that it wrote and then made."""
    result = invoke(operator, arguments)
    returned = signature(operator).returned
    results = result if len(returned) > 1 else [result] * len(returned)
    fresh = [x for x, alias in zip(results, returned, strict=True) if not alias]
    tensors = flattened([*(arguments[name] for name in written), *fresh])
    return result, [x for x in tensors if isinstance(x, torch.Tensor)]


class _MilestoneNeededError(Exception):
    """Unwinds the stack, so that an earlier milestone is computed first."""


class Evaluator:
    """Keeps what it had to compute whole, so use one for a tensor and then drop it."""

    def __init__(self, streams: Mapping[int, Stream], threads: int | None = None) -> None:
        self._streams, self._threads = streams, threads
        self._wholes: dict[Value | Call, list[torch.Tensor]] = {}
        self._latest: dict[Value, tuple[Positions, torch.Tensor]] = {}
        self._milestones: dict[Value, torch.Tensor] = {}
        self._pending: list[Value] = []

    def write(self, value: Value, out: torch.Tensor, part: Part) -> None:
        """Write a part of a value into a detached tensor on any device."""
        if isinstance(value, Draw):
            self._draw(value, out, value.shape, part.index())
        elif isinstance(value, Seeded) and not value.onto:
            self._seeded(value, out, value.part.whole, value.part.narrowed(part).index())
        elif isinstance(value, Filled | Unset):
            out.fill_(getattr(value, "number", 0))
        else:
            for where, piece in part.pieces(PIECE):
                draw = _bare_draw(value, piece)
                if draw:
                    self.write(draw, out[where], piece)
                else:
                    out[where].copy_(self.take(value, positions_of(piece)).view(piece.shape))

    def whole(self, value: Value) -> torch.Tensor:
        """A new CPU tensor."""
        out = torch.empty(value.size, dtype=value.dtype, device="cpu")
        for start in range(0, value.size, PIECE):
            piece = range(start, min(start + PIECE, value.size))
            out[as_subscript(piece)] = self.take(value, piece)
        return out.view(value.shape)

    def take(self, value: Value, positions: Positions) -> torch.Tensor:
        """Some elements, at least one, as a flat CPU tensor that must not be written to."""
        if value.is_milestone and self._pending[-1:] != [value]:
            return self._milestone(value)[as_subscript(positions)]
        match value:
            case Known():
                return value.data.reshape(-1)[as_subscript(positions)]
            case View():
                return self.take(value.base, value.region.place(positions))
            case Cast():
                return self.take(value.base, positions).to(value.dtype)
            case Result() if _is_piecewise(value):
                return self._take_pointwise(value, positions)
            case Result():
                elements = self._results(value)[value.number]
                if len(elements) != value.size:
                    raise RuntimeError(f"The shape from {value.call.operator} depends on the seed.")
                return elements[as_subscript(positions)]
            case Draw() | Seeded() if not _is_flat(value):
                return self._structured(value)[as_subscript(positions)]
        out = torch.empty(len(positions), dtype=value.dtype, device="cpu")
        if isinstance(value, Draw):
            self._draw(value, out, value.size, positions)
        elif isinstance(value, Seeded):
            if value.onto:
                out.copy_(self.take(value.onto, positions))
            places = shifted(positions, value.part.start or 0)
            self._seeded(value, out, math.prod(value.part.whole), places)
        elif isinstance(value, Patch):
            for which, source, inner in layers(value, positions):
                out[as_subscript(which)] = self.take(source, inner)
        else:
            out.fill_(getattr(value, "number", 0))
        return out

    def answer(self, question: Call) -> bool:
        """The result of a call that gives a bool."""
        return bool(self._call(question, self.whole)[0])

    def _draw(self, draw: Draw, out: torch.Tensor, shape: Any = None, index: Any = None) -> None:
        stream = self._streams[draw.ticket]
        fill(out, draw.rule, seed=stream, shape=shape, index=index, threads=self._threads)

    def _seeded(self, value: Seeded, out: torch.Tensor, shape: Any, index: Any) -> None:
        write: Any = partial(add, scale=value.scale) if value.onto else fill
        write(out, value.rule, seed=value.stream, shape=shape, index=index, threads=self._threads)

    def _milestone(self, value: Value) -> torch.Tensor:
        if value not in self._milestones:
            self._pending.append(value)
            if len(self._pending) > 1:
                raise _MilestoneNeededError
            while self._pending:
                with suppress(_MilestoneNeededError):
                    elements = self.whole(self._pending[-1]).view(-1)
                    self._milestones[self._pending.pop()] = elements
                    self._latest.clear()
        return self._milestones[value]

    def _structured(self, draw: Draw | Seeded) -> torch.Tensor:
        if draw not in self._wholes:
            out = torch.empty(draw.shape, dtype=draw.dtype, device="cpu")
            if isinstance(draw, Draw):
                self._draw(draw, out)
            else:
                out = self.whole(draw.onto) if draw.onto else out
                self._seeded(draw, out, draw.part.whole, draw.part.index())
            self._wholes[draw] = [out.view(-1)]
        return self._wholes[draw][0]

    def _results(self, result: Result) -> list[torch.Tensor]:
        if result.call not in self._wholes:
            # Sources first, so that a long chain of steps needs no deep recursion.
            for step in walk(result, through=Result | View | Cast):
                if isinstance(step, Result) and not _is_piecewise(step):
                    self._run_whole(step.call)
        return self._wholes[result.call]

    def _run_whole(self, call: Call) -> None:
        if call not in self._wholes:
            results = self._run(call, self.whole)
            self._wholes[call] = [x.resolve_conj().resolve_neg().reshape(-1) for x in results]

    def _take_pointwise(self, result: Result, positions: Positions) -> torch.Tensor:
        if _ignores_length(result.call):
            return self._apply(result, positions)
        if isinstance(positions, range):
            starts: Any = range(positions.start // STRETCH * STRETCH, positions.stop, STRETCH)
            stretches = torch.cat([self._stretch(result, start) for start in starts])
            return stretches[as_subscript(shifted(positions, -starts[0]))]
        out = torch.empty(len(positions), dtype=result.dtype, device="cpu")
        order = np.argsort(positions, kind="stable")
        for which in np.split(order, np.flatnonzero(np.diff(positions[order] // STRETCH)) + 1):
            start = int(positions[which[0]]) // STRETCH * STRETCH
            out[as_subscript(which)] = self._stretch(result, start)[
                as_subscript(positions[which] - start)
            ]
        return out

    def _stretch(self, result: Result, start: int) -> torch.Tensor:
        return self._apply(result, range(start, min(start + STRETCH, result.size)))

    def _apply(self, result: Result, positions: Positions) -> torch.Tensor:
        # A value that is used twice, as in x * x, would otherwise double the work at each step.
        if result in self._latest and _are_same(self._latest[result][0], positions):
            return self._latest[result][1]

        def operand(value: Value) -> torch.Tensor:
            if not value.shape:
                return self.whole(value)
            taken = self.take(broadcast(value, result.shape), positions)
            return taken.clone() if result.call.written else taken

        values = self._run(result.call, operand)[result.number]
        self._latest[result] = positions, values
        return values

    def _run(self, call: Call, operand: Any) -> list[torch.Tensor]:
        return list(self._call(call, operand)[1])

    def _call(self, call: Call, operand: Any) -> Any:
        arguments = {name: converted(x, Value, operand) for name, x in call.arguments.items()}
        with one_thread(), torch.autocast("cpu", enabled=False), _default_dtype(call.default_dtype):
            if call.ticket is None:
                return made_by(call.operator, arguments, call.written)
            with torch.random.fork_rng(devices=[]):
                torch.default_generator.manual_seed(self._streams[call.ticket].seed % (1 << 64))
                return made_by(call.operator, arguments, call.written)


def _is_flat(value: Draw | Seeded) -> bool:
    """Whether its positions are all that any of its elements need."""
    is_run = isinstance(value, Draw) or value.part.start is not None
    return is_run and isinstance(value.rule, Elementwise)


def _is_piecewise(result: Result) -> bool:
    return result.call.is_pointwise and result.size > STRETCH


def _ignores_length(call: Call) -> bool:
    """Whether each element is one IEEE operation, and so the same at any length.

    Released bytes depend on this list. That of exact.py, which is stricter, only sets a status.
    """
    return (
        call.operator.overloadpacket in _ANY_LENGTH
        and call.arguments.get("alpha", 1) == 1
        and call.arguments.get("rounding_mode") is None
        and all(x.dtype in (torch.float32, torch.float64) for x in call.operands)
    )


def _are_same(first: Positions, second: Positions) -> bool:
    if isinstance(first, range) and isinstance(second, range):
        return first == second
    return np.array_equal(listed(first), listed(second))


def _bare_draw(value: Value, piece: Part) -> Draw | None:
    """The draw under a value's patches, such as a padding row, if none of them is in this piece."""
    span = span_of_part(piece)
    while isinstance(value, Patch) and not common(value.region.span, span):
        value = value.base
    if isinstance(value, Draw) and isinstance(value.rule, Elementwise):
        return Draw(piece.whole, value.dtype, value.rule, value.ticket)
    return None


@contextmanager
def _default_dtype(dtype: torch.dtype) -> Iterator[None]:
    before = torch.get_default_dtype()
    torch.set_default_dtype(dtype)
    try:
        yield
    finally:
        torch.set_default_dtype(before)

"""Checks recorded tensors, and writes their values into real ones."""

from collections.abc import Iterable
from typing import Any

import torch

from fillox._buffers.stand_ins import storage_address
from fillox._buffers.tensor import numpy_dtype, tell_autograd, writable_part
from fillox._fill import fill_each
from fillox.engine.core.checks import within
from fillox.engine.core.stream import Seed, Stream, as_stream
from fillox.engine.process.forks import lockless_property
from fillox.engine.tensor import resolve
from fillox.torch._graph.draws import DRAWN_FLOATS, retyped
from fillox.torch._graph.evaluate import Evaluator
from fillox.torch._graph.survey import survivors
from fillox.torch._graph.values import Draw, Value, cast
from fillox.torch._names import some
from fillox.torch._recording.recording import FOREIGN, UNSET, Recorded, Recording

_FLOATS = {str(t).removeprefix("torch."): t for t in DRAWN_FLOATS}


def as_float_dtype(dtype: Any) -> torch.dtype | None:
    found = _FLOATS.get(dtype) if isinstance(dtype, str) else dtype
    if dtype is not None and found not in _FLOATS.values():
        raise TypeError(
            f"dtype must be one of torch.{', torch.'.join(_FLOATS)}, or its name, got {dtype!r}."
        )
    return found


def require_sound(
    recording: Recording,
    tensors: Iterable[Recorded],
    allow_uninitialized: bool,
    allow_foreign: bool,
) -> None:
    tensors = list(tensors)
    if (reused := [x.name for x in tensors if x.is_reused]) and not allow_foreign:
        raise ValueError(
            f"These parameters have the values of ones made outside the factory: {some(reused)}. "
            "The seed does not reach them. Build them inside the factory, or pass "
            "allow_foreign=True to keep them, as for a pretrained part."
        )
    faults = [(fault, recorded.name) for recorded in tensors for fault in recorded.faults]
    if (unset := [name for fault, name in faults if fault == UNSET]) and not allow_uninitialized:
        raise ValueError(
            f"The constructor leaves all or part of these tensors uninitialised: {some(unset)}. "
            "Initialise them in the factory, off the meta device, or pass "
            "allow_uninitialized=True to get zeros."
        )
    foreign = [name for fault, name in faults if fault == FOREIGN]
    if (foreign or recording.foreign_use) and not allow_foreign:
        found = recording.foreign_use or f"These tensors are {FOREIGN}: {some(foreign)}."
        raise ValueError(
            f"{found} The seed does not reach that, and ranks could disagree. Draw from torch's "
            "global generator, or pass allow_foreign=True to keep the values as recorded."
        )


def checked_value(name: str, value: Value, dtype: torch.dtype) -> Value:
    """A value in the dtype in which it will be stored, once each of its draws is known to fit."""
    value = retyped(value, dtype)
    for draw in (x for x in survivors(value) if isinstance(x, Draw)):
        with within(name):
            resolve(draw.rule, draw.shape, numpy_dtype(draw.dtype))
    return value


class Replay:
    """A recording under one seed."""

    def __init__(self, recording: Recording, seed: Seed, threads: int | None) -> None:
        self.root: Stream = as_stream(seed)
        self._names, self._threads = recording.streams, threads

    @lockless_property
    def _streams(self) -> dict[int, Stream]:
        return {ticket: self.root.child(name) for ticket, name in self._names.items()}

    def evaluator(self) -> Evaluator:
        return Evaluator(self._streams, self._threads)

    def write(self, *pairs: tuple[Value, torch.Tensor]) -> None:
        """Give each tensor its value. The plain draws are made together."""
        drawn = {storage_address(out) for x, out in pairs if isinstance(x, Draw)} - {None}
        if any(storage_address(out) in drawn for x, out in pairs if not isinstance(x, Draw)):
            # Where tensors share memory, the last one's value is what stays.
            for pair in pairs:
                self.write(pair)
            return
        draws = [(self._names[x.ticket], (out, x.rule)) for x, out in pairs if isinstance(x, Draw)]
        fill_each(draws, self.root, self._threads)
        for value, tensor in pairs:
            if not isinstance(value, Draw):
                local, part = writable_part(tensor)
                if part.size:
                    self.evaluator().write(value, local, part)
                tell_autograd(tensor, local)

    def write_grad(self, recorded: Recorded, tensor: torch.Tensor) -> None:
        """Give a tensor the .grad that the constructor gave it, if any."""
        if recorded.grad is not None:
            tensor.grad = torch.empty_like(tensor)
            self.write((cast(recorded.grad, tensor.dtype), tensor.grad))

"""Checks recorded tensors, and writes their values into real ones."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import torch

from fillox._buffers.stand_ins import storage_address
from fillox._buffers.tensor import is_nvidias, numpy_dtype, tell_autograd, writable_part
from fillox._fill import fill_each
from fillox.engine.core.checks import within
from fillox.engine.core.part import Part
from fillox.engine.core.stream import Seed, Stream, as_stream
from fillox.engine.elementwise.constant import Constant
from fillox.engine.process.forks import lockless_property
from fillox.engine.rules import Rule
from fillox.engine.tensor import resolve
from fillox.torch._graph.draws import DRAWN_FLOATS, retyped
from fillox.torch._graph.evaluate import Evaluator
from fillox.torch._graph.survey import survivors
from fillox.torch._graph.values import Draw, Filled, Value, cast
from fillox.torch._names import some
from fillox.torch._recording.limits import seed_dependent
from fillox.torch._recording.recorded import Recorded
from fillox.torch._recording.recording import Recording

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
    if (unset := [x.name for x in tensors if x.is_unset]) and not allow_uninitialized:
        raise ValueError(
            f"The constructor leaves all or part of these tensors uninitialised: {some(unset)}. "
            "Initialise them in the factory, off the meta device, or pass "
            "allow_uninitialized=True to get zeros."
        )
    foreign = [x.name for x in tensors if x.is_foreign]
    if (foreign or recording.foreign_use) and not allow_foreign:
        found = (
            recording.foreign_use
            or f"These tensors are drawn from a foreign generator: {some(foreign)}."
        )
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


class Output(NamedTuple):
    value: Value
    tensor: torch.Tensor
    part: Part | None = None
    """Of the value, if the tensor is not all of it."""


class Replay:
    """A recording under one seed, for which the constructor must take the same branches."""

    def __init__(self, recording: Recording, seed: Seed, threads: int | None) -> None:
        self.root: Stream = as_stream(seed)
        self._names, self._threads = recording.streams, threads
        branches = recording.branches
        if branches.taken and branches.confirmed != self.root:
            if not branches.hold_under(self.evaluator()):
                raise seed_dependent()
            branches.confirmed = self.root

    @lockless_property
    def _streams(self) -> dict[int, Stream]:
        return {ticket: self.root.child(name) for ticket, name in self._names.items()}

    def evaluator(self) -> Evaluator:
        return Evaluator(self._streams, self._threads)

    def _as_fill(
        self, output: Output, with_constants: bool
    ) -> tuple[str, tuple[torch.Tensor, Rule]] | None:
        value, out, part = output
        if isinstance(value, Draw) and not part:
            return self._names[value.ticket], (out, value.rule)
        if (
            with_constants
            and isinstance(value, Filled)
            and out.is_cuda
            and out.dtype in DRAWN_FLOATS
        ):
            return ("", (out, Constant(value.number))) if value.number == value.number else None
        return None

    def write(self, *outputs: Output) -> None:
        """Give each tensor its value. Those that one `fill` can make are made together."""
        # torch takes a launch for each constant, but needs no numba-cuda, which draws do.
        on_gpu = any(isinstance(value, Draw) and is_nvidias(out) for value, out, _ in outputs)
        fills = [self._as_fill(output, with_constants=on_gpu) for output in outputs]
        others = [x for x, fill in zip(outputs, fills, strict=True) if not fill]
        drawn = {storage_address(out) for _, (out, _) in filter(None, fills)} - {None}
        if any(storage_address(x.tensor) in drawn for x in others):
            # Where tensors share memory, the last one's value is what stays.
            for output in outputs:
                self.write(output)
            return
        fill_each(filter(None, fills), self.root, self._threads)
        for value, tensor, part in others:
            local, held = writable_part(tensor)
            if held.size:
                self.evaluator().write(value, local, part.narrowed(held) if part else held)
            tell_autograd([tensor, local])

    def write_grad(
        self, recorded: Recorded, tensor: torch.Tensor, part: Part | None = None
    ) -> None:
        """Give a tensor the .grad that the constructor gave it, if any."""
        if recorded.grad is not None:
            tensor.grad = torch.empty_like(tensor)
            self.write(Output(cast(recorded.grad, tensor.dtype), tensor.grad, part))

"""Runs a factory without storage, and gives each draw that survives the name of its stream."""

import pickle
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext

import torch
from torch import nn
from torch.nn.modules.module import register_module_buffer_registration_hook

from fillox.torch._graph.branches import Branches
from fillox.torch._graph.draws import retyped
from fillox.torch._graph.evaluate import one_thread
from fillox.torch._graph.survey import fingerprint, ticket_of
from fillox.torch._graph.values import Draw
from fillox.torch._names import hidden_tensors, modules, require_module, slots, some, warn
from fillox.torch._private import buffers, is_subclass_refusal
from fillox.torch._recording.context import Notes, RecordingError, current
from fillox.torch._recording.lazy import Lazy
from fillox.torch._recording.limits import (
    extends_outside,
    require_replayable,
    require_steady,
    require_undone,
)
from fillox.torch._recording.proof import require_working_hooks
from fillox.torch._recording.recorded import Recorded, gather
from fillox.torch._recording.recorder import DataGuard, Recorder
from fillox.torch._recording.undo import GLOBAL_GENERATORS, Snapshot


class Recording:
    def __init__(
        self, factory: Callable[[], nn.Module], before: Snapshot, answers: Iterable[bool] = ()
    ) -> None:
        self.branches = Branches(answers)
        self.declared: set[tuple[type, str]] = set()
        """Buffers that began as None and then got a tensor, by class. On meta they can stay so."""
        with (
            register_module_buffer_registration_hook(self._note_buffer),
            torch.random.fork_rng(devices=[]),
            DataGuard(),
            Recorder() as recorder,
        ):
            self.model = _build(factory, Notes(self.branches, before.objects))
        self.branches.close()
        require_module("What the factory returns", self.model)
        self.recorder = recorder
        require_replayable(found := slots(self.model))
        self.modules = dict(modules(self.model))
        self.holders = {id(x): x for x in [*self.modules.values(), *(s.holder for s in found)]}
        self.tensors = gather(found, before.objects)
        self.by_name = {name: recorded for recorded in self.tensors for name in recorded.names}
        self.streams = _name_streams(self.tensors)
        unnamed = set(recorder.made) - {id(recorded.lazy) for recorded in self.tensors}
        self.hidden = [x for x in hidden_tensors(self.model) if id(x) in unnamed] if unnamed else []
        """The recorded tensors that the model keeps without a name."""
        self.outside: set[int] = set()
        """The ids of the modules and containers that the factory did not make."""
        self.planted: list[Lazy] = []
        """The recorded tensors that the factory left in modules from outside."""
        self.is_extension = False
        """Whether the model has such a module."""
        self.foreign_use = ""
        """How the factory used a foreign generator, if no one tensor shows it."""

    def _note_buffer(self, module: nn.Module, key: str, tensor: torch.Tensor | None) -> None:
        if tensor is not None and buffers(module).get(key, tensor) is None:
            self.declared.add((type(module), key))


def _build(factory: Callable[[], nn.Module], notes: Notes) -> nn.Module:
    token = current.set(notes)
    try:
        model = factory()
    except RuntimeError as error:
        if not is_subclass_refusal(error):
            raise
        raise RecordingError(
            "The factory makes a tensor subclass that is no wrapper, which cannot be recorded. "
            "Convert the tensor after the model is filled."
        ) from error
    finally:
        current.reset(token)
    if notes.refusals:
        raise notes.refusals[0]
    return model


def record_checked(factory: Callable[[], nn.Module], before: Snapshot) -> Recording:
    """Record twice: nothing else can show a generator that fillox does not see.

    Both calls find the caller's modules as they were. They are left as the first one left them.
    """
    if isinstance(factory, nn.Module) or not callable(factory):
        raise TypeError(
            f"factory must be a function that builds the model, got {type(factory).__name__}. "
            "Pass lambda: Model(config)."
        )
    # Constructors skip their initialisation when the default device is meta. In torch 2.6,
    # get_default_device does not see `with torch.device(...)`.
    on_cpu = nullcontext() if torch.empty(0).is_cpu else torch.device("cpu")
    with on_cpu, one_thread(), torch.inference_mode(False):
        require_working_hooks()
        first = Recording(factory, before)
        after = Snapshot(before.objects.values())
        before.restore()
        with _watching_generators() as used:
            second = Recording(factory, before, first.branches.taken.values())
        after.restore()
    first.outside = first.holders.keys() & second.holders.keys()
    first.is_extension = extends_outside(first.model, first.outside, before.objects)
    first.planted = [
        x for at, x in after.objects.items() if isinstance(x, Lazy) and at not in before.objects
    ]
    if first.is_extension:
        require_undone(first.model, second.recorder.made)
    require_steady(first.branches, first.streams)
    if len(set(first.recorder.reseeds)) < len(first.recorder.reseeds):
        warn(
            "The factory gives torch's generator the same seed twice, but each tensor is drawn "
            "from the stream of its name. For equal tensors, use copy_ or copy.deepcopy.",
        )
    for recorded in first.tensors:
        other = second.by_name.get(recorded.name)
        if not (other and recorded.is_outside and other.tensor is recorded.tensor):
            recorded.varies = not other or (
                fingerprint(recorded.contents(), first.streams)
                != fingerprint(other.contents(), second.streams)
            )
    if not any(recorded.is_foreign for recorded in first.tensors):
        if used:
            first.foreign_use = f"The factory draws from {' and '.join(used)}."
        elif first.by_name.keys() != second.by_name.keys():
            first.foreign_use = "The factory builds another model each time."
    return first


def record_apart(factory: Callable[[], nn.Module], before: Snapshot) -> Recording:
    """A recording that will outlive the call, and so leaves no placeholder in a caller's module."""
    recording = record_checked(factory, before)
    if recording.planted:
        before.restore()
    for recorded in recording.tensors:
        # A plan that only wraps them puts these back at each fill, even after training.
        if recorded.is_outside and not recording.is_extension:
            recorded.keep_copy()
    return recording


@contextmanager
def _watching_generators() -> Iterator[list[str]]:
    """Lists the global generators that were advanced, and puts them back."""
    before = {name: get() for name, (get, _) in GLOBAL_GENERATORS.items()}
    used: list[str] = []
    yield used
    for name, (get, put) in GLOBAL_GENERATORS.items():
        if pickle.dumps(get()) != pickle.dumps(before[name]):
            used.append(name)
            put(before[name])


def _name_streams(tensors: list[Recorded]) -> dict[int, str]:
    """The stream of each ticket. Stored data: docs/torch.md defines it."""
    streams: dict[int, str] = {}
    for recorded in tensors:
        if isinstance(value := retyped(recorded.value, recorded.value.dtype), Draw):
            streams.setdefault(value.ticket, recorded.name)
    for recorded in tensors:
        tickets = {ticket for x in recorded.origins if (ticket := ticket_of(x))}
        for number, ticket in enumerate(sorted(t for t in tickets if t not in streams)):
            streams[ticket] = f"{recorded.name}#{number}" if number else recorded.name
    if clashes := [name for name, uses in Counter(streams.values()).items() if uses > 1]:
        raise RecordingError(
            f"Two draws would share the stream {some(clashes)}. Rename the tensor of that name."
        )
    return streams

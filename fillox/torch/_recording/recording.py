"""Runs a factory without storage, and gives each draw that survives the name of its stream."""

import pickle
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass

import torch
from torch import nn
from torch.nn.modules.module import register_module_buffer_registration_hook

from fillox.torch._graph.draws import retyped
from fillox.torch._graph.evaluate import one_thread
from fillox.torch._graph.survey import fingerprint, survivors, ticket_of
from fillox.torch._graph.values import Draw, Known, Result, Unset, Value
from fillox.torch._names import hidden_tensors, require_module, slots, some, warn
from fillox.torch._private import buffers, is_subclass_refusal
from fillox.torch._recording.lazy import Lazy, RecordingError, outside_memory, refusals, value_of
from fillox.torch._recording.limits import outside_parts, require_replayable
from fillox.torch._recording.proof import require_working_hooks
from fillox.torch._recording.recorder import DataGuard, Recorder
from fillox.torch._recording.undo import GLOBAL_GENERATORS

LAW = "under the law"
BY_TORCH = "evaluated by torch"
UNSET = "never initialised"
FOREIGN = "drawn from a foreign generator"


@dataclass(eq=False)
class Recorded:
    """One tensor of the model."""

    names: list[str]
    """Several if it is tied."""
    kind: str
    tensor: torch.Tensor
    value: Value
    origins: list[Value]
    varies: bool = False
    """Whether a second recording gave it another value."""
    grad: Value | None = None

    @property
    def name(self) -> str:
        return self.names[0]

    @property
    def is_reused(self) -> bool:
        """Whether it is to be trained, and has the values of a Parameter from outside."""
        is_trained = self.kind == "parameter" and self.tensor.requires_grad
        return is_trained and any(isinstance(x, Known) and x.is_reused for x in self.origins)

    @property
    def faults(self) -> list[str]:
        is_foreign = self.varies or any(isinstance(x, Known) and x.is_foreign for x in self.origins)
        is_unset = any(isinstance(x, Unset) for x in self.origins)
        return [UNSET] * is_unset + [FOREIGN] * (is_foreign or self.is_reused)

    @property
    def status(self) -> str:
        by_torch = any(isinstance(x, Known | Result) for x in self.origins)
        return ", ".join(self.faults) or (BY_TORCH if by_torch else LAW)

    def dtype_under(self, dtype: torch.dtype | None) -> torch.dtype:
        """`dtype=` applies to floating parameters only."""
        applies = self.kind == "parameter" and self.value.dtype.is_floating_point
        return dtype if dtype and applies else self.value.dtype


class Recording:
    def __init__(self, factory: Callable[[], nn.Module]) -> None:
        self.declared: set[tuple[type, str]] = set()
        """Buffers that began as None and then got a tensor, by class. On meta they can stay so."""
        with (
            register_module_buffer_registration_hook(self._note_buffer),
            torch.random.fork_rng(devices=[]),
            DataGuard(),
            Recorder() as recorder,
        ):
            self.model = _build(factory)
        require_module("What the factory returns", self.model)
        self.recorder = recorder
        self.tensors = _gather(self.model)
        self.by_name = {name: recorded for recorded in self.tensors for name in recorded.names}
        self.streams = _name_streams(self.tensors)
        unnamed = set(recorder.made) - {id(recorded.tensor) for recorded in self.tensors}
        self.hidden = [x for x in hidden_tensors(self.model) if id(x) in unnamed] if unnamed else []
        """The recorded tensors that the model keeps without a name."""
        self.outside: set[int] = set()
        """The ids of the modules and containers that the factory did not make."""
        self.foreign_use = ""
        """How the factory used a foreign generator, if no one tensor shows it."""

    def _note_buffer(self, module: nn.Module, key: str, tensor: torch.Tensor | None) -> None:
        if tensor is not None and buffers(module).get(key, tensor) is None:
            self.declared.add((type(module), key))


def _build(factory: Callable[[], nn.Module]) -> nn.Module:
    caught: list[RecordingError] = []
    token, memory_token = refusals.set(caught), outside_memory.set(set())
    try:
        model = factory()
    except RuntimeError as error:
        if not is_subclass_refusal(error):
            raise
        raise RecordingError(
            "The factory makes a tensor subclass, as lazy modules do, which cannot be recorded. "
            "Give lazy modules their sizes, and convert other tensors after the model is filled."
        ) from error
    finally:
        refusals.reset(token)
        outside_memory.reset(memory_token)
    if caught:
        raise caught[0]
    return model


def record_checked(factory: Callable[[], nn.Module]) -> Recording:
    """Record twice: nothing else can show a generator that fillox does not see."""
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
        first = Recording(factory)
        with _watching_generators() as used:
            second = Recording(factory)
    first.outside = outside_parts(first.model, second.model)
    if len(set(first.recorder.reseeds)) < len(first.recorder.reseeds):
        warn(
            "The factory gives torch's generator the same seed twice, but each tensor is drawn "
            "from the stream of its name. For equal tensors, use copy_ or copy.deepcopy.",
        )
    for recorded in first.tensors:
        other = second.by_name.get(recorded.name)
        recorded.varies = not other or (
            fingerprint(recorded.value, first.streams) != fingerprint(other.value, second.streams)
        )
    if not any(FOREIGN in recorded.faults for recorded in first.tensors):
        if used:
            first.foreign_use = f"The factory draws from {' and '.join(used)}."
        elif first.by_name.keys() != second.by_name.keys():
            first.foreign_use = "The factory builds another model each time."
    return first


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


def _gather(model: nn.Module) -> list[Recorded]:
    found: dict[int, Recorded] = {}
    require_replayable(every := slots(model))
    for slot in every:
        tensor = slot.tensor
        if id(tensor) in found:
            found[id(tensor)].names.append(slot.name)
            continue
        value = Unset(tuple(tensor.shape), tensor.dtype) if tensor.is_meta else value_of(tensor)
        origins = survivors(value) if value.size else []
        grad = tensor.grad if isinstance(tensor, Lazy) and tensor.is_leaf else None
        found[id(tensor)] = Recorded(
            [slot.name],
            slot.kind,
            tensor,
            value,
            origins,
            grad=None if grad is None else value_of(grad),
        )
    return list(found.values())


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

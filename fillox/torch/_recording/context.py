"""What the recording that is under way has noted, beside its tensors."""

from collections.abc import Container
from contextvars import ContextVar
from dataclasses import dataclass, field

import torch

from fillox.torch._graph.branches import Branches


class RecordingError(RuntimeError):
    """A constructor did something that cannot be replayed.

    Examples
    --------
    >>> import torch
    >>> def build():
    ...     return torch.nn.Dropout(torch.rand(()).item())  # Python reads a random value.
    >>> fx.torch.record(build)
    Traceback (most recent call last):
        ...
    fillox.torch.RecordingError: ...
    """


@dataclass
class Notes:
    branches: Branches | None = None
    outside: Container[int] = ()
    """The ids of the caller's modules and tensors."""
    refusals: list[RecordingError] = field(default_factory=list)
    """A constructor that catches one would go on to other values."""
    outside_memory: set[torch.UntypedStorage] = field(default_factory=set)
    """That of the Parameters from outside that it has touched."""


current: ContextVar[Notes] = ContextVar("current")


def notes() -> Notes:
    """Blank ones, outside a recording."""
    return current.get(None) or Notes()


def refusal(message: str) -> RecordingError:
    notes().refusals.append(error := RecordingError(message))
    return error

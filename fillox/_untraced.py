"""Keeps torch.compile out of fillox, whose NumPy calls it would turn into torch's."""

import sys
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from fillox.engine.process.float_mode import in_default_mode, is_default

P = ParamSpec("P")
R = TypeVar("R")

_disabled: dict[Any, Any] = {}


class TracedError(ValueError):
    """A tracer is making a graph, which holds only torch's operators."""


class _Tracing:
    emit: Callable[..., bool] | None = None
    """Puts a fill into the graph, if it can. Importing `fillox.torch` sets it."""


tracing = _Tracing()


def _hidden(function: Callable[P, R]) -> Callable[P, R]:
    """`torch.compiler.disable`, which would import the compiler, only once that has been."""
    # It has this name only once another thread's import of it is all but over.
    if function not in _disabled and hasattr(sys.modules.get("torch._dynamo"), "disable"):
        _disabled[function] = sys.modules["torch"].compiler.disable(function)
    return _disabled.get(function, function)  # type: ignore[no-any-return]


def untraced(function: Callable[P, R]) -> Callable[P, R]:
    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        return _hidden(function)(*args, **kwargs)

    return call


def shielded(function: Callable[P, R], compiled: Callable[..., R] | None = None) -> Callable[P, R]:
    """For one call: untraced, and in default float mode. Quicker than those two decorators.

    torch.compile traces `compiled` in its place, if there are operators for that to emit.
    """
    if "torch._dynamo" in sys.modules:
        if compiled and tracing.emit and sys.modules["torch"].compiler.is_dynamo_compiling():
            return compiled
        function = _hidden(function)
    return function if is_default() else in_default_mode(function)

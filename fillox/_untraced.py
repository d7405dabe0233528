"""Keeps torch.compile out of fillox, whose NumPy calls it would turn into torch's."""

import sys
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from fillox.engine.process.float_mode import in_default_mode, is_default

P = ParamSpec("P")
R = TypeVar("R")

_disabled: dict[Any, Any] = {}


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


def shielded(function: Callable[P, R]) -> Callable[P, R]:
    """For one call: untraced, and in default float mode. Quicker than those two decorators."""
    if "torch._dynamo" in sys.modules:
        function = _hidden(function)
    return function if is_default() else in_default_mode(function)

"""Whole PyTorch models: one seed, and the same weights on any number of ranks."""

from importlib.util import find_spec

if find_spec("torch") is None:
    raise ModuleNotFoundError(
        "fillox.torch needs PyTorch. Install it with: pip install 'fillox[torch]'", name="torch"
    )

from fillox import _pickles
from fillox.torch import _operators, init  # noqa: F401
from fillox.torch._plan import Plan, materialize, record
from fillox.torch._recording.context import RecordingError
from fillox.torch._rules import init_module

__all__ = ["Plan", "RecordingError", "init", "init_module", "materialize", "record"]

_pickles.publish(__name__)

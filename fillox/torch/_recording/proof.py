"""Shows, once in a process, that this release of torch calls each of the recorder's hooks.

They rest on private behaviour, and one that was never called would silently change the values.
"""

import copy
from collections.abc import Callable
from functools import cache
from typing import Any

import torch

from fillox.engine.elementwise.normal import Normal
from fillox.engine.elementwise.truncated_normal import TruncatedNormal
from fillox.engine.rules import Rule
from fillox.schemes.structured import orthogonal, sparse
from fillox.torch import _private
from fillox.torch._graph.values import Draw
from fillox.torch._recording.context import RecordingError
from fillox.torch._recording.lazy import Lazy, value_of
from fillox.torch._recording.recorder import DataGuard, Recorder

_STD = 3.0000000000000004
"""Without the hook, the earlier trunc_normal_'s steps are folded into a draw with a std of 3."""


class _Marked(torch.nn.Parameter):
    pass


def _draws(rule: Rule, initialise: Any, *args: Any, **kwargs: Any) -> Callable[[Any], bool]:
    def check(_: torch.Tensor) -> bool:
        initialise(tensor := torch.empty(2, 2, dtype=torch.float32), *args, **kwargs)
        return isinstance(value := value_of(tensor), Draw) and value.rule == rule

    return check


def _guards_data(real: torch.Tensor) -> bool:
    try:
        real.data = torch.empty_like(real)
    except RecordingError:
        return True
    return False


def _becomes_its_class(real: torch.Tensor) -> bool:
    parameter: Any = _Marked(torch.empty(2))
    with _private.unrecorded():
        parameter.make_real(real.clone())
        return type(parameter) is _Marked and torch.equal(parameter, real)


_CHECKS: dict[str, Callable[[torch.Tensor], bool]] = {
    "normal_": _draws(Normal(1, 2), torch.Tensor.normal_, 1, 2, generator=torch.default_generator),
    "trunc_normal_": _draws(TruncatedNormal(1, _STD, low=0, high=5), _private.trunc, 1, _STD, 0, 5),
    "orthogonal_": _draws(orthogonal(2), _private.orthogonal, 2),
    "sparse_": _draws(sparse(0.5, 2), _private.sparse, 0.5, 2),
    "an assignment to .data": _guards_data,
    "copy.deepcopy": lambda real: isinstance(copy.deepcopy(real), Lazy),
    "a Parameter": _becomes_its_class,
}
"""Each runs while recording, and is given a real tensor."""


@cache
def require_working_hooks() -> None:
    for what, check in _CHECKS.items():
        real, cause = torch.ones(2), None
        try:
            with torch.random.fork_rng(devices=[]), DataGuard(), Recorder():
                if check(real):
                    continue
        except Exception as error:
            cause = error
        raise RecordingError(_private.unsupported(f"record {what}")) from cause

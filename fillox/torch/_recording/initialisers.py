"""Turns `trunc_normal_`, `orthogonal_` and `sparse_` into one draw each, on any release of torch.

They offer no hook, and their steps differ between releases. So a recorded tensor looks at who is
calling it. To one of these it makes the draw, and gives answers that leave nothing more to do.
That patches nothing. proof.py checks that it works.
"""

from collections.abc import Callable
from typing import Any

import torch

from fillox.engine.elementwise.truncated_normal import TruncatedNormal
from fillox.engine.rules import Rule
from fillox.schemes.structured import orthogonal, sparse
from fillox.torch import _private
from fillox.torch._graph.draws import DRAWN_DTYPES

_RULES: dict[Any, Callable[[dict[str, Any]], Rule]] = {
    _private.TRUNC_NORMAL: lambda x: TruncatedNormal(x["mean"], x["std"], low=x["a"], high=x["b"]),
    _private.ORTHOGONAL: lambda x: orthogonal(x["gain"]),
    _private.SPARSE: lambda x: sparse(x["sparsity"], x["std"]),
}


def is_foreign(generator: torch.Generator | None) -> bool:
    return generator is not None and not _private.is_default_generator(generator)


def _hook(usual: Any, answer: Callable[[Any], Any] = lambda x: x, *, draws: bool = False) -> Any:
    def hook(tensor: "DrawnAtOnce", *args: Any, **kwargs: Any) -> Any:
        code, given = _private.caller()
        is_target = code in _RULES and given["tensor"] is tensor and tensor.dtype in DRAWN_DTYPES
        if not is_target or is_foreign(given["generator"]):
            return usual(tensor, *args, **kwargs)
        if draws:
            tensor._draw(_RULES[code](given))
        return answer(tensor)

    return hook


class DrawnAtOnce(_private.Storageless):
    _draw: Callable[[Rule], None]

    # orthogonal_ skips an empty tensor. In later releases, the other two skip a meta one.
    numel = _hook(torch.Tensor.numel, lambda _: 0, draws=True)
    is_meta: Any = property(_hook(lambda _: False, lambda _: True, draws=True))

    # The earlier trunc_normal_ transforms a uniform draw.
    uniform_ = _hook(torch.Tensor.uniform_, draws=True)
    erfinv_ = _hook(torch.Tensor.erfinv_)
    mul_ = _hook(torch.Tensor.mul_)
    add_ = _hook(torch.Tensor.add_)
    clamp_ = _hook(torch.Tensor.clamp_)

    # The earlier sparse_ makes a normal draw, then goes through the columns.
    normal_ = _hook(torch.Tensor.normal_, draws=True)
    shape: Any = property(_hook(torch.Tensor.size, lambda tensor: (tensor.size(0), 0)))

"""The modes that intercept a constructor's calls to torch."""

import weakref
from typing import Any

import torch
from torch.nn.parameter import is_lazy

from fillox._buffers.wrappers import inside
from fillox.torch import _private
from fillox.torch._graph.values import flattened
from fillox.torch._private import signature
from fillox.torch._recording.context import notes, refusal
from fillox.torch._recording.lazy import Lazy
from fillox.torch._recording.operators import deep_copy, record_operator


class DataGuard(torch.overrides.TorchFunctionMode):
    """Steps on a real tensor that go round the operators, to reach its memory."""

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function is torch.Tensor.__deepcopy__ and _is_plain(args[0]):
            with self:
                return deep_copy(*args)
        # A lazy module's tensor is real, and empty, until it is given a shape.
        is_shapeless = bool(args) and is_lazy(args[0]) and id(args[0]) not in notes().outside
        if is_shapeless and function == _private.SET_DATA and _private.is_giving_shape():
            return args[1].take_over(args[0])
        if is_shapeless or (function is torch.empty and _private.is_making_shapeless()):
            with _private.unrecorded():
                return function(*args, **(kwargs or {}))
        # This would leave the real tensor without memory.
        if (
            function == _private.SET_DATA
            and isinstance(args[1], Lazy)
            and not isinstance(args[0], Lazy)
        ):
            raise refusal(
                "The factory converts or replaces the data of a tensor that it did not make. Use "
                "copy.deepcopy on a module from outside, with allow_foreign=True."
            )
        return function(*args, **(kwargs or {}))


def _is_plain(tensor: torch.Tensor) -> bool:
    is_dense = tensor.layout == torch.strided and not (tensor.is_quantized or tensor.is_nested)
    return type(tensor) is torch.Tensor and tensor.is_leaf and is_dense and not tensor.is_meta


def _wraps_recorded(argument: Any) -> bool:
    is_other = isinstance(argument, torch.Tensor) and not isinstance(argument, Lazy)
    return is_other and isinstance(inside(argument), Lazy)


class Recorder(_private.DispatchMode):  # type: ignore[no-untyped-call]
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.made: weakref.WeakValueDictionary[int, Lazy] = weakref.WeakValueDictionary()
        """The recorded tensors that are still alive."""
        self.reseeds: list[int] = []
        """What the constructor passed to torch.manual_seed, each time that a draw followed."""
        self._mark = torch.default_generator.seed()

    def before_add(self, out: torch.Tensor) -> None:
        if not isinstance(inside(out), Lazy):
            raise refusal(
                "The factory, which is called twice, adds to a tensor that it did not make."
            )

    def __torch_dispatch__(
        self, operator: Any, kinds: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs, traits = kwargs or {}, signature(operator)
        if _private.is_copy_check(operator):
            return True
        if traits.name == "is_pinned":
            # Wrappers ask, and to pass the question on raises a warning about its device.
            return False
        if set(kinds) - {Lazy} and any(map(_wraps_recorded, flattened([*args, *kwargs.values()]))):
            # Its own class then calls the operator on what it wraps.
            return NotImplemented
        if traits.is_composite:
            with self:
                return operator.decompose(*args, **kwargs)
        if traits.is_random and torch.initial_seed() != self._mark:
            self.reseeds.append(torch.initial_seed())
            self._mark = torch.default_generator.seed()
        result = record_operator(
            operator, dict(zip(traits.positional, args, strict=False)) | kwargs
        )
        for tensor in flattened([result]):
            if type(tensor) is Lazy:
                self.made[id(tensor)] = tensor
        return result

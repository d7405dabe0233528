"""Every use of torch that its public API does not cover. test_private.py holds torch to each."""

import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from traceback import walk_stack
from types import CodeType, FunctionType
from typing import Any, NamedTuple, Self

import torch
from torch.utils import _python_dispatch


def unsupported(action: str) -> str:
    return (
        f"fillox cannot {action} on torch {torch.__version__}, whose workings it does not know. "
        "Use torch 2.6 to 2.14, or a later fillox."
    )


try:
    unrecorded: Any = _python_dispatch._disable_current_modes
    """A context in which operators run as usual."""
    SET_DATA: Any = torch._C.TensorBase.data.__set__  # type: ignore[attr-defined]
    calculate_fans = torch.nn.init._calculate_fan_in_and_fan_out
    calculate_fan = torch.nn.init._calculate_correct_fan
    # Taken now, since transformers replaces them while it builds a model.
    trunc = inspect.unwrap(torch.nn.init._no_grad_trunc_normal_)
    orthogonal = inspect.unwrap(torch.nn.init.orthogonal_)
    sparse = inspect.unwrap(torch.nn.init.sparse_)
    _SHAPELESS = torch.nn.UninitializedParameter, torch.nn.UninitializedBuffer
except AttributeError as error:
    raise ImportError(unsupported("work")) from error

aten: Any = torch.ops.aten

WRAPPER_CHILDREN = frozenset({"_orig_mod", "_checkpoint_wrapped_module", "_fsdp_wrapped_module"})
"""Where torch.compile, activation checkpointing and FSDP keep the module that they wrap."""

MODULE_INTERNALS = frozenset({*vars(torch.nn.Module()), "_flat_weights"})
"""Attributes that torch keeps up to date itself."""


class DispatchMode(_python_dispatch.TorchDispatchMode):  # type: ignore[no-untyped-call]
    """Inside it, every operator that this thread calls goes to `__torch_dispatch__`."""

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        # Otherwise the first operator imports the compiler, which takes seconds.
        return False


class Storageless(torch.Tensor):
    """A CPU tensor with a layout and no memory."""

    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]

    @classmethod
    def like(cls, meta: torch.Tensor) -> Self:
        layout = meta.shape, meta.stride(), meta.storage_offset()
        tensor = torch.Tensor._make_wrapper_subclass(
            cls, *layout, dtype=meta.dtype, device=torch.device("cpu")
        )
        # Native code that asks for the memory then raises, and does not follow a null pointer.
        torch._C._set_throw_on_mutable_data_ptr(tensor)
        return tensor

    def take_layout(self, other: torch.Tensor) -> None:
        SET_DATA(self, other)

    def take_place_of(self, shapeless: torch.Tensor) -> None:
        """Have a lazy module's tensor become one like this, as it is given its shape."""
        with torch._C.DisableTorchFunction():
            swap_in(shapeless, self)
        vars(shapeless)["cls_to_become"] = type(self)
        if isinstance(shapeless, torch.nn.Parameter):
            vars(shapeless)["_is_param"] = True

    def turn_into(self, real: torch.Tensor, kind: type[torch.Tensor]) -> None:
        """Become a real tensor in place, so that every reference to this object stays good."""
        swap_in(self, real)
        self.__class__ = kind  # type: ignore[assignment]
        for mark in "_is_param", "cls_to_become":
            self.__dict__.pop(mark, None)


def swap_in(tensor: torch.Tensor, real: torch.Tensor) -> None:
    """Give a tensor object the contents of another. It keeps its attributes and hooks."""
    # torch.utils.swap_tensors refuses tensors that have weak references, as an LSTM's do.
    hooks = hooks_of(tensor)
    real.requires_grad_(tensor.requires_grad)
    torch._C._swap_tensor_impl(tensor, real)
    set_hooks(tensor, hooks)


def hooks_of(tensor: torch.Tensor) -> dict[str, Any]:
    names = "_backward_hooks", "_post_accumulate_grad_hooks"
    return {name: hooks for name in names if (hooks := getattr(tensor, name)) is not None}


def set_hooks(tensor: torch.Tensor, hooks: dict[str, Any]) -> None:
    """Assigning a table, even the tensor's own, is what tells autograd of it."""
    for name, table in hooks.items():
        setattr(tensor, name, table)


def version(tensor: torch.Tensor) -> int:
    """It rises at each write that autograd sees."""
    return 0 if tensor.is_inference() else int(tensor._version)


def is_recomputed(module: torch.nn.Module, key: object) -> bool:
    """Whether a hook sets an attribute before each call, as weight_norm's and prune's do."""
    hooks = module._forward_pre_hooks.values()
    return any(key == getattr(x, "name", getattr(x, "_tensor_name", None)) for x in hooks)


class Signature(NamedTuple):
    positional: tuple[str, ...]
    defaults: dict[str, Any]
    written: tuple[str, ...]
    outputs: frozenset[str]
    """Of those written, the ones that are not read."""
    returned: tuple[str | None, ...]
    """For each result, the written argument that it is, if any."""
    is_composite: bool
    name: str
    is_random: bool
    is_view: bool
    changes_layout: bool


@cache
def signature(operator: Any) -> Signature:
    arguments = operator._schema.arguments
    written = [x for x in arguments if x.alias_info and x.alias_info.is_write]
    by_alias = {frozenset(x.alias_info.before_set): x.name for x in written}
    return Signature(
        tuple(x.name for x in arguments if not x.kwarg_only),
        {x.name: x.default_value for x in arguments},
        tuple(x.name for x in written),
        frozenset(x.name for x in written if x.is_out),
        tuple(
            x.alias_info and by_alias.get(frozenset(x.alias_info.before_set))
            for x in operator._schema.returns
        ),
        operator.has_kernel_for_dispatch_key(torch._C.DispatchKey.CompositeImplicitAutograd),
        name := operator.overloadpacket.__name__,
        torch.Tag.nondeterministic_seeded in operator.tags,
        bool(operator.is_view) or operator is aten._unsafe_view.default,
        torch.Tag.inplace_view in operator.tags or name in ("set_", "resize_", "resize_as_"),
    )


def invoke(operator: Any, arguments: dict[str, Any]) -> Any:
    """Call an operator with arguments that are all named."""
    rest = dict(arguments)
    leading = [rest.pop(name) for name in signature(operator).positional if name in rest]
    return operator(*leading, **rest)


def is_copy_check(operator: Any) -> bool:
    """Whether torch is asking if `a.data = b` is allowed."""
    return operator is aten._has_compatible_shallow_copy_type.default


def caller() -> tuple[CodeType, dict[str, Any]]:
    """The code that called the current function and, if it is one of those below, its variables."""
    frame = sys._getframe(2)
    return frame.f_code, frame.f_locals if frame.f_code in _WATCHED else {}


TRUNC_NORMAL, ORTHOGONAL, SPARSE, NEW_PARAMETER = _WATCHED = tuple(
    function.__code__ for function in (trunc, orthogonal, sparse, torch.nn.Parameter.__new__)
)


_NEW_SHAPELESS = [kind.__new__.__code__ for kind in _SHAPELESS]
_GIVE_SHAPE = _SHAPELESS[0].materialize.__code__


def _is_called_from(codes: Sequence[CodeType]) -> bool:
    """Other function modes, such as that of `torch.device`, can lie between."""
    frames = (frame for frame, _ in walk_stack(sys._getframe(2)))
    called = next(x.f_code for x in frames if x.f_code.co_name != "__torch_function__")
    return called in codes


def is_making_shapeless() -> bool:
    """Whether a function mode was called to make the empty tensor of a lazy module."""
    return _is_called_from(_NEW_SHAPELESS)


def is_giving_shape() -> bool:
    """Whether a function mode was called by a lazy module's tensor that is taking its shape."""
    return _is_called_from([_GIVE_SHAPE])


@contextmanager
def parameters_as_made() -> Iterator[None]:
    """Suspend accelerate's `init_empty_weights`, which moves each new parameter to meta."""
    patched = original = torch.nn.Module.register_parameter
    while isinstance(original, FunctionType):
        if not (inner := inspect.getclosurevars(original).nonlocals.get("old_register_parameter")):
            break
        original = inner
    with ExitStack() as restore:
        if original is not patched:
            restore.callback(setattr, torch.nn.Module, "register_parameter", patched)
            torch.nn.Module.register_parameter = original  # type: ignore[method-assign]
        yield


def children(module: torch.nn.Module) -> dict[str, torch.nn.Module]:
    """Unlike `named_children`, with a child that is held twice under both its names."""
    return {name: child for name, child in module._modules.items() if child is not None}


def parameters(module: torch.nn.Module) -> dict[str, Any]:
    """The module's own table, in which a parameter can be replaced without running hooks."""
    return module._parameters


def buffers(module: torch.nn.Module) -> dict[str, Any]:
    return module._buffers


def convert_tensors(module: torch.nn.Module, convert: Callable[[Any], torch.Tensor]) -> None:
    """What `to_empty` does, with any conversion. FSDP and RNNs update their own references."""
    module._apply(convert)  # type: ignore[no-untyped-call]


def is_exporting_strictly() -> bool:
    """Up to torch 2.10, the public `is_exporting` is true under torch.compile as well."""
    is_exporting = getattr(torch.compiler, "_is_exporting_flag", False)
    return is_exporting and torch.compiler.is_dynamo_compiling()


def is_default_generator(generator: torch.Generator) -> bool:
    """An operator gets a new Python object for the generator that it was given."""
    return bool(generator._cdata == torch.default_generator._cdata)  # type: ignore[attr-defined]


def is_subclass_refusal(error: RuntimeError) -> bool:
    """Whether `Tensor._make_subclass` was given a recorded tensor."""
    return str(error).startswith("Creating a new Tensor subclass")

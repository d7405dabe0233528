"""The tensors that a constructor gets while it is recorded."""

import weakref
from copy import deepcopy
from functools import partial
from itertools import count
from typing import Any, ClassVar, NamedTuple, NoReturn

import torch

from fillox._buffers.tensor import as_tensor, numpy_dtype
from fillox._buffers.wrappers import inside
from fillox.engine.core.buffer import OpaqueBuffer
from fillox.engine.core.checks import real as as_real
from fillox.engine.core.dtypes import Array
from fillox.engine.core.part import Part
from fillox.engine.core.stream import Key, stream_of
from fillox.engine.rules import Rule
from fillox.torch import _private
from fillox.torch._graph.evaluate import Evaluator
from fillox.torch._graph.region import Region
from fillox.torch._graph.survey import is_readable, survivors
from fillox.torch._graph.values import (
    Call,
    Draw,
    Filled,
    Known,
    Seeded,
    Unset,
    Value,
    cast,
    converted,
    patched,
    viewed,
)
from fillox.torch._recording.cells import Cell, WrittenBack, reinterpreted
from fillox.torch._recording.context import notes, refusal
from fillox.torch._recording.initialisers import DrawnAtOnce

tickets = count(1)


def _needs_memory(method: str) -> Any:
    def refuse(*_: Any, **__: Any) -> NoReturn:
        raise refusal(
            f"{method} needs a tensor's memory, which a recorded tensor does not have. Move this "
            "step to after the model is filled."
        )

    return refuse


def _on_values(method: str) -> Any:
    """torch.tensor([x, y]) converts its items with dispatch to Python turned off."""

    def convert(tensor: torch.Tensor) -> Any:
        with _private.unrecorded():
            return getattr(read(tensor), method)()

    return convert


class State(NamedTuple):
    meta: torch.Tensor
    cell: Cell
    kind: type[torch.Tensor] = torch.nn.Parameter
    """The class that it stands in for, if it is a parameter."""


class Lazy(DrawnAtOnce):
    """A tensor whose elements are an expression."""

    # Not in the tensor's __dict__, which constructors copy from one parameter to another.
    # By id, since WeakIdKeyDictionary would take a twentieth of a recording's time.
    _states: ClassVar[dict[int, tuple[State, weakref.ref[Any]]]] = {}

    share_memory_ = _needs_memory("share_memory_")
    untyped_storage = _needs_memory("Access to the storage")
    apply_ = _needs_memory("apply_")
    map_ = _needs_memory("map_")
    map2_ = _needs_memory("map2_")
    __dlpack__ = _needs_memory("DLPack")

    __complex__ = _on_values("__complex__")
    __float__ = _on_values("__float__")
    __index__ = _on_values("__index__")
    __int__ = _on_values("__int__")

    def __new__(cls, data: torch.Tensor, requires_grad: bool = True, **attributes: Any) -> Any:
        """For `type(parameter)(data, **vars(parameter))`, by which libraries move a parameter."""
        return torch.nn.Parameter(data, requires_grad)

    def __bool__(self) -> bool:
        with _private.unrecorded():
            return answer(_private.aten.is_nonzero.default, {"self": self})

    @property
    def _fillox(self) -> State:
        return self._states[id(self)][0]

    @_fillox.setter
    def _fillox(self, state: State) -> None:
        self._keep(self, state)

    @classmethod
    def _keep(cls, tensor: torch.Tensor, state: State) -> None:
        # When the tensor dies, its reference is passed as the default of pop.
        cls._states[id(tensor)] = state, weakref.ref(tensor, partial(cls._states.pop, id(tensor)))

    def make_real(self, real: torch.Tensor) -> None:
        kind = self._states.pop(id(self))[0].kind
        self.turn_into(real, kind if isinstance(self, torch.nn.Parameter) else torch.Tensor)

    @classmethod
    def on(cls, meta: torch.Tensor, cell: Cell) -> "Lazy":
        tensor = cls.like(meta)
        tensor._fillox = State(meta, cell)
        return tensor

    @classmethod
    def holding(cls, value: Value) -> "Lazy":
        return cls.on(torch.empty(value.shape, dtype=value.dtype, device="meta"), Cell(value))

    @classmethod
    def __torch_dispatch__(cls, operator: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:  # type: ignore[override]
        """Reached only outside the recording, as from a cache that the constructor filled."""
        if _private.is_copy_check(operator):
            return True
        if _private.signature(operator).written and isinstance(args[0], Lazy):
            raise refusal(
                "A tensor that was made under fillox.torch.record cannot be changed afterwards, "
                "or from another thread. Change the model that materialize returns."
            )
        named = {name: converted(x, Lazy, read) for name, x in (kwargs or {}).items()}
        return operator(*converted(args, Lazy, read), **named)

    def __repr__(self) -> str:  # type: ignore[override]
        return f"<recorded tensor of shape {tuple(self.shape)}, {self.dtype}>"

    def __format__(self, spec: str) -> str:
        if self.ndim == 0 and (spec or is_readable(value_of(self))):
            return format(self.item(), spec)
        return object.__format__(self, spec)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Lazy":
        meta, cell, kind = self._fillox
        if isinstance(self, torch.nn.Parameter):
            copy: Any = torch.nn.Parameter(self.detach().clone(), self.requires_grad)
            copy._fillox = copy._fillox._replace(kind=kind)
        else:
            # Views of one storage stay views of one storage.
            copy = Lazy.on(meta, memo.setdefault(id(cell), Cell(_contents(cell))))
            copy.requires_grad_(self.requires_grad)
            vars(copy).update(deepcopy(vars(self), memo))
        memo[id(self)] = copy
        return copy  # type: ignore[no-any-return]

    def __reduce_ex__(self, protocol: Any) -> Any:
        return read(self).__reduce_ex__(protocol)  # type: ignore[no-untyped-call]

    def tolist(self) -> Any:
        return read(self).tolist()

    def numpy(self, *, force: bool = False) -> Any:
        with _private.unrecorded():
            array = read(self).numpy()
        # It is a copy, so a write to it would be lost.
        array.flags.writeable = False
        self._fillox.cell.arrays.append(weakref.ref(array))
        return array

    def data_ptr(self) -> int:
        """Equal for views that start at one element, as a check for ties needs. Not an address."""
        return (id(self._fillox.cell) << 64) + int(self.storage_offset()) * self.element_size()

    def detach(self) -> Any:
        detached: Any = super().detach()
        code, variables = _private.caller()
        if code is _private.NEW_PARAMETER:
            kind = variables["cls"]
            if kind.__init__ is not torch.nn.Parameter.__init__:
                raise refusal(
                    f"{kind.__name__} is a Parameter subclass with its own __init__, which torch "
                    "skips for a recorded tensor. Set its attributes in __new__."
                )
            detached._fillox = detached._fillox._replace(kind=kind)
        return detached

    @property
    def data(self) -> Any:
        return self.detach()

    @data.setter
    def data(self, other: torch.Tensor) -> None:
        self.become(other if isinstance(other, Lazy) else Lazy.holding(value_of(other)))

    def become(self, other: "Lazy") -> None:
        self.take_layout(other)
        self._fillox = other._fillox._replace(kind=self._fillox.kind)

    def take_over(self, shapeless: torch.Tensor) -> None:
        self.take_place_of(shapeless)
        self._keep(shapeless, self._fillox)

    def _draw(self, rule: Rule) -> None:
        draw(self, rule)

    def _as_output(self, rule: Rule, *scale: float) -> OpaqueBuffer:
        """For `fillox.fill` or, with a scale, `fillox.add`."""
        return _output(self, rule, scale)


def _output(tensor: Lazy, rule: Rule, scale: tuple[float, ...]) -> OpaqueBuffer:
    shape, dtype = tuple(tensor.shape), tensor.dtype

    def defer(key: Key, part: Part) -> None:
        # A scheme means something else for a complex dtype than its distribution does.
        is_kept = dtype.is_complex and getattr(type(rule), "_is_ours", False)
        fixed = rule if is_kept else rule.resolve(part.whole)
        added: Any = (value_of(tensor), as_real("scale", *scale)) if scale else ()
        write(tensor, Seeded(shape, dtype, fixed, stream_of(key), part, *added))

    # A rule that reads arrays is computed now, in one piece, since they may change.
    def copy_in(_: object, values: Array) -> None:
        with _private.unrecorded():
            write(tensor, Known(shape, dtype, as_tensor(values, dtype)))

    def copy_out(_: object, values: Array) -> None:
        with _private.unrecorded():
            as_tensor(values, dtype).copy_(read(tensor))

    return OpaqueBuffer(0, shape, None, numpy_dtype(dtype), tensor, copy_in, copy_out, defer)


def known(
    real: torch.Tensor,
    from_generator: bool = False,
    from_parameter: bool = False,
    is_exact: bool | None = None,
) -> Value:
    """The present contents of a real tensor. `is_exact` is for the result of a step."""
    if real.layout != torch.strided or real.is_quantized or real.is_nested:
        raise refusal("Sparse, nested and quantized tensors cannot be recorded.")
    with _private.unrecorded():
        from_parameter = from_parameter or is_reused(real)
        if real.numel() == 1 and not (from_generator or from_parameter):
            return Filled(tuple(real.shape), real.dtype, real.item(), is_exact is False)
        data = torch.empty(real.shape, dtype=real.dtype, device="cpu").copy_(real.detach())
    return Known(tuple(real.shape), real.dtype, data, from_generator, from_parameter, not is_exact)


def is_reused(tensor: torch.Tensor) -> bool:
    """Whether a tensor's values come from a Parameter that was made outside the factory."""
    if isinstance(tensor, Lazy):
        return tensor._fillox.cell.value.is_reused
    touched = notes().outside_memory
    return isinstance(tensor, torch.nn.Parameter) or tensor.untyped_storage() in touched


def value_of(tensor: torch.Tensor) -> Value:
    """What a tensor holds now."""
    if not isinstance(held := inside(tensor), Lazy):
        return known(tensor)
    meta, cell, _ = held._fillox
    region = Region.of(meta)
    if cell.borrowed is None:
        return viewed(cell.value, region)
    with _private.unrecorded():
        return known(cell.borrowed.as_strided(region.shape, region.strides, region.offset))


def _contents(cell: Cell) -> Value:
    return cell.value if cell.borrowed is None else known(cell.borrowed)


def read(tensor: torch.Tensor) -> torch.Tensor:
    """A real copy of a tensor that is the same for every seed."""
    with _private.unrecorded():
        value = value_of(tensor)
        if not is_readable(value):
            raise refusal(
                f"Python code reads the values of a recorded tensor of shape {value.shape} that "
                "is random or not initialised. They do not exist until there is a seed. Use "
                "tensor operations in place of item() and the like, or move this step to "
                "after the model is filled."
            )
        return Evaluator({}).whole(value)


def answer(operator: Any, given: dict[str, Any]) -> bool:
    """The result of an operator that gives Python a bool."""
    arguments = {name: converted(x, torch.Tensor, value_of) for name, x in given.items()}
    question = Call(operator, arguments, (), torch.get_default_dtype())
    unknown = [x for x in question.operands if not is_readable(x)]
    is_unset = any(isinstance(origin, Unset) for x in unknown for origin in survivors(x))
    if unknown and not is_unset and (branches := notes().branches):
        return branches.take(question)
    reals = {name: converted(x, Lazy, read) for name, x in given.items()}
    return bool(_private.invoke(operator, reals))


def write(tensor: torch.Tensor, content: Value) -> None:
    """Overwrite every element of a tensor, with a value of its shape."""
    if not isinstance(tensor, Lazy):
        raise refusal(
            f"The factory writes to a tensor of shape {tuple(tensor.shape)} that it did not "
            "make. Build the whole model inside the factory."
        )
    meta, cell, _ = tensor._fillox
    _write(cell, Region.of(meta), cast(content, tensor.dtype))


def _write(cell: Cell, region: Region, content: Value, came_from: Cell | None = None) -> None:
    if cell.frozen_because:
        raise refusal(f"Cannot record a write to a tensor that {cell.frozen_because}.")
    if any(array() is not None for array in cell.arrays):
        raise refusal(
            "Cannot record a write to a tensor whose numpy() array is still in use. Call "
            "numpy().copy() instead."
        )
    if not region.size:
        return
    if not region.is_nested:
        raise refusal(
            f"Cannot record a write to a view whose elements overlap or interleave (shape "
            f"{region.shape}, strides {region.strides}). Clone it first."
        )
    cell.value = patched(_contents(cell), region, content)
    cell.borrowed = None
    for twin in cell.twins:
        if (other := twin.cell()) not in (None, came_from) and twin.region.overlaps(region):
            seen = reinterpreted(viewed(cell.value, twin.region), WrittenBack)
            _write(other, twin.there, seen, cell)


def draw(tensor: torch.Tensor, rule: Rule) -> None:
    write(tensor, Draw(tuple(tensor.shape), tensor.dtype, rule, next(tickets)))

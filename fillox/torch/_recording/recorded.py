"""One tensor of a recorded model, and what can be said of it."""

from collections.abc import Container
from dataclasses import dataclass
from typing import Literal, TypeAlias

import torch

from fillox._buffers.wrappers import inside
from fillox.torch._graph.exact import is_reproducible
from fillox.torch._graph.survey import survivors, ticket_of
from fillox.torch._graph.values import Known, Unset, Value
from fillox.torch._names import Slot
from fillox.torch._private import version
from fillox.torch._recording.lazy import Lazy, known, value_of

Status: TypeAlias = Literal[
    "reproducible",
    "evaluated by torch",
    "from outside the factory",
    "never initialised",
    "drawn from a foreign generator",
]


@dataclass(eq=False)
class Recorded:
    names: list[str]
    """Several if it is tied."""
    kind: str
    tensor: torch.Tensor
    value: Value
    origins: list[Value]
    varies: bool = False
    """Whether a second recording gave it another value."""
    grad: Value | None = None
    is_outside: bool = False
    """Whether it existed before the factory ran."""
    version: int | None = None
    """Set while `value` refers to such a tensor, and so can be read only through `contents`."""

    def __post_init__(self) -> None:
        self.is_frozen = self.kind == "parameter" and not self.tensor.requires_grad
        """As the factory left it, which `record` may since have undone."""

    @property
    def name(self) -> str:
        return self.names[0]

    @property
    def lazy(self) -> Lazy | None:
        return held if isinstance(held := inside(self.tensor), Lazy) else None

    @property
    def is_reused(self) -> bool:
        """Whether it is to be trained, and has the values of a Parameter from outside."""
        is_trained = self.kind == "parameter" and self.tensor.requires_grad and not self.is_frozen
        return is_trained and any(isinstance(x, Known) and x.is_reused for x in self.origins)

    @property
    def is_unset(self) -> bool:
        return any(isinstance(x, Unset) for x in self.origins)

    @property
    def is_foreign(self) -> bool:
        is_drawn = self.varies or any(isinstance(x, Known) and x.is_foreign for x in self.origins)
        return is_drawn or self.is_reused

    @property
    def is_random(self) -> bool:
        return any(map(ticket_of, self.origins))

    @property
    def status(self) -> Status:
        if self.is_unset:
            return "never initialised"
        if self.is_outside:
            return "from outside the factory"
        if self.is_foreign:
            return "drawn from a foreign generator"
        return "reproducible" if is_reproducible(self.origins) else "evaluated by torch"

    def dtype_under(self, dtype: torch.dtype | None) -> torch.dtype:
        """`dtype=` applies to floating parameters only."""
        applies = self.kind == "parameter" and self.value.dtype.is_floating_point
        return dtype if dtype and applies else self.value.dtype

    def contents(self) -> Value:
        """Its value, ready to be computed. That of a tensor from outside is copied only now."""
        if self.version is None or not isinstance(self.value, Known):
            return self.value
        if version(self.value.data) != self.version:
            raise ValueError(
                f"{self.name} has changed since it was recorded, and the plan has no copy of it. "
                "Record the factory again."
            )
        return known(self.value.data, from_parameter=self.value.from_parameter)

    def keep_copy(self) -> None:
        self.value, self.version = self.contents(), None
        self.origins = survivors(self.value) if self.value.size else []


def gather(slots: list[Slot], outside: Container[int]) -> list[Recorded]:
    found: dict[int, Recorded] = {}
    for slot in slots:
        if id(slot.tensor) in found:
            found[id(slot.tensor)].names.append(slot.name)
        else:
            found[id(slot.tensor)] = _recorded(slot, id(slot.tensor) in outside)
    return list(found.values())


def _recorded(slot: Slot, existed: bool) -> Recorded:
    tensor, name = slot.tensor, [slot.name]
    shape, is_lazy = tuple(tensor.shape), isinstance(inside(tensor), Lazy)
    if existed and not (is_lazy or tensor.is_meta):
        is_parameter = isinstance(tensor, torch.nn.Parameter)
        held = Known(shape, tensor.dtype, tensor.detach(), from_parameter=is_parameter)
        origins: list[Value] = [held] if held.size else []
        return Recorded(
            name, slot.kind, tensor, held, origins, is_outside=True, version=version(tensor)
        )
    value = Unset(shape, tensor.dtype) if tensor.is_meta else value_of(tensor)
    grad = value_of(tensor.grad) if is_lazy and tensor.is_leaf and tensor.grad is not None else None
    return Recorded(
        name, slot.kind, tensor, value, survivors(value) if value.size else [], grad=grad
    )

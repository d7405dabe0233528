"""Which axes of a weight are its inputs, its outputs and its kernel."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from fillox.engine.core.checks import Immutable
from fillox.engine.core.part import Shape
from fillox.engine.structured.axes import AxisGroup, as_group, partition, sizes


@dataclass(frozen=True, repr=False, init=False)
class Axes(Immutable):
    """A layout given axis by axis. Any axis that it does not name is a kernel axis.

    Parameters
    ----------
    in_axes, out_axes : int or sequence of int
        The axes of the inputs, and of the outputs. Negatives count back.
    batch_axes : int or sequence of int
        They stack independent weights, such as experts.

    Examples
    --------
    >>> fx.fans((8, 64, 32), fx.Axes(in_axes=1, out_axes=2, batch_axes=0))
    (64, 32)
    """

    in_axes: AxisGroup
    out_axes: AxisGroup
    batch_axes: AxisGroup

    def __init__(
        self,
        in_axes: int | Sequence[int],
        out_axes: int | Sequence[int],
        batch_axes: int | Sequence[int] = (),
    ) -> None:
        self._set(in_axes=as_group("in_axes", in_axes), out_axes=as_group("out_axes", out_axes))
        self._set(batch_axes=as_group("batch_axes", batch_axes))
        named = self.in_axes + self.out_axes + self.batch_axes
        if len(set(named)) < len(named):
            raise ValueError(f"{self!r} names an axis twice. Give each one role.")


LayoutName: TypeAlias = Literal["out_in", "in_out", "transposed"]
Layout: TypeAlias = LayoutName | Axes

_NAMED: dict[LayoutName, Axes] = {
    "out_in": Axes(1, 0),
    "in_out": Axes(-2, -1),
    "transposed": Axes(0, 1),
}


def check_layout(layout: object) -> None:
    if not (isinstance(layout, Axes) or (isinstance(layout, str) and layout in _NAMED)):
        raise ValueError(
            f"layout must be one of {', '.join(map(repr, _NAMED))} or an Axes, got {layout!r}."
        )


class Roles(NamedTuple):
    inputs: AxisGroup
    outputs: AxisGroup
    batch: AxisGroup
    kernel: AxisGroup


def roles(layout: Layout, shape: Shape) -> Roles:
    axes = layout if isinstance(layout, Axes) else _NAMED[layout]
    return Roles(*partition(axes, shape, axes.in_axes, axes.out_axes, axes.batch_axes))


def holds_inputs_of_all_groups(layout: Layout) -> bool:
    """A grouped weight holds all the channels of one side, and one group's of the other."""
    return layout == "transposed"


def channels_per_group(caller: str, layout: Layout, shape: Shape, groups: int) -> tuple[int, int]:
    """How many input and output channels one group has."""
    axes = roles(layout, shape)
    inputs, outputs = math.prod(sizes(shape, axes.inputs)), math.prod(sizes(shape, axes.outputs))
    on_inputs = holds_inputs_of_all_groups(layout)
    side, shared = ("input", inputs) if on_inputs else ("output", outputs)
    if shared % groups:
        raise ValueError(
            f"{caller} needs groups to divide the {shared} {side} channels that shape {shape} has "
            f"in layout {layout!r}, got groups={groups}. Check groups and layout."
        )
    return (inputs // groups, outputs) if on_inputs else (inputs, outputs // groups)

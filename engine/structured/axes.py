"""Groups of a tensor's axes, which structured distributions treat as one."""

from collections.abc import Iterable
from typing import Any, TypeAlias

from fillox.engine.core.checks import brief, integer
from fillox.engine.core.part import Shape

AxisGroup: TypeAlias = tuple[int, ...]


def as_group(argument: str, axes: Any) -> AxisGroup:
    """A group from an int or a sequence of ints."""
    is_many = (
        isinstance(axes, Iterable) and getattr(axes, "ndim", True) and not isinstance(axes, str)
    )
    listed: Iterable[Any] = axes if is_many else [axes]
    return tuple(integer(f"each of {argument}", axis) for axis in listed)


def partition(rule: object, shape: Shape, *groups: AxisGroup) -> list[AxisGroup]:
    """The groups, each ascending and with no negative axis, and last the axes in none of them."""
    rank = len(shape)
    named = [axis for group in groups for axis in group]
    for axis in named:
        if not -rank <= axis < rank:
            raise ValueError(f"{brief(rule)} names axis {axis}, which shape {shape} does not have.")
    taken = {axis % rank for axis in named}
    if len(taken) < len(named):
        raise ValueError(f"{brief(rule)} names an axis of shape {shape} twice. Give each one role.")
    rest = tuple(axis for axis in range(rank) if axis not in taken)
    return [*(tuple(sorted(axis % rank for axis in group)) for group in groups), rest]


def sizes(shape: Shape, axes: AxisGroup) -> Shape:
    return tuple(shape[axis] for axis in axes)

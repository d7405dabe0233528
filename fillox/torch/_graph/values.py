"""What a recorded tensor holds: an immutable expression, which takes no storage."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
import torch

from fillox.engine.core.part import Part, Shape
from fillox.engine.core.stream import Stream
from fillox.engine.elementwise.base import Elementwise
from fillox.engine.rules import Rule
from fillox.torch._graph.region import Positions, Region, common, listed, span_of

_LISTS = list, tuple

_MOST_TILES = 32
"""It changes no value. Past it, finding what was overwritten takes time by the element."""

_DEEPEST = 32
"""It changes no value. Evaluating a step takes about ten frames of Python's stack."""


@dataclass(eq=False, repr=False)
class Value:
    shape: Shape
    dtype: torch.dtype

    def __post_init__(self) -> None:
        self.size = math.prod(self.shape)
        self.is_fixed: bool = True
        """Whether it can be computed without a seed, from initialised elements only."""
        self.is_exact: bool = True
        """Whether no step of it, even one that was overwritten, can vary with torch or the CPU."""
        self.is_foreign: bool = False
        self.is_reused: bool = False
        self.depth: int = 1
        for source in self.sources:
            self.is_fixed &= source.is_fixed
            self.is_exact &= source.is_exact
            self.is_foreign |= source.is_foreign
            self.is_reused |= source.is_reused
            self.depth = max(self.depth, 1 if source.is_milestone else 1 + source.depth)
        self.is_milestone: bool = False
        """Whether it is computed whole and kept, to cut a long chain of steps."""

    @property
    def sources(self) -> tuple["Value", ...]:
        return ()


@dataclass(eq=False, repr=False)
class Unset(Value):
    """Memory that nothing wrote."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.is_fixed = False


@dataclass(eq=False, repr=False)
class Filled(Value):
    number: complex
    """Exact in the dtype."""
    by_torch: bool = False
    """Whether it is the result of a step that is not exact."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.is_exact = not self.by_torch


@dataclass(eq=False, repr=False)
class Known(Value):
    """Data, or a small result that was computed while recording."""

    data: torch.Tensor
    from_generator: bool = False
    """Whether it depends on a torch.Generator of the constructor's own."""
    from_parameter: bool = False
    """Whether it depends on a Parameter that was made outside the factory."""
    by_torch: bool = True
    """False only for the result of exact steps. Nothing tells how data was computed."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.is_foreign, self.is_reused = self.from_generator, self.from_parameter
        self.is_exact = not self.by_torch


@dataclass(eq=False, repr=False)
class Seeded(Value):
    """What the constructor's own call of `fill` or `add` stores. No seed alters it."""

    rule: Rule
    stream: Stream
    part: Part
    onto: Value | None = None
    """What `add` adds to."""
    scale: float = 1.0

    @property
    def sources(self) -> tuple[Value, ...]:
        return (self.onto,) if self.onto else ()

    def __post_init__(self) -> None:
        super().__post_init__()
        self.is_milestone = self.depth >= _DEEPEST


@dataclass(eq=False, repr=False)
class Draw(Value):
    rule: Rule
    ticket: int
    """Tells draws apart, and rises in the order in which they were made."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.is_fixed = False


@dataclass(eq=False, repr=False)
class View(Value):
    """A region on the C-order elements of `base`."""

    base: Value
    region: Region

    @property
    def sources(self) -> tuple[Value, ...]:
        return (self.base,)


@dataclass(eq=False, repr=False)
class Patch(Value):
    """`base`, with a region of it overwritten by `content`."""

    base: Value
    region: Region
    content: Value

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.base, Patch):
            # `layers` goes through these in a loop.
            self.depth = max(self.base.depth, 1 + self.content.depth)

    @property
    def sources(self) -> tuple[Value, ...]:
        return self.base, self.content


@dataclass(eq=False, repr=False)
class Cast(Value):
    base: Value

    @property
    def sources(self) -> tuple[Value, ...]:
        return (self.base,)


@dataclass(eq=False, repr=False)
class Call:
    """One call of a torch operator, with Values where it had tensors."""

    operator: Any
    arguments: dict[str, Any]
    """By the names in its schema."""
    written: tuple[str, ...]
    default_dtype: torch.dtype
    is_pointwise: bool = False
    ticket: int | None = None
    """As a Draw's, if the operator is random."""
    is_exact: bool = False

    @property
    def operands(self) -> tuple[Value, ...]:
        return tuple(x for x in flattened(self.arguments.values()) if isinstance(x, Value))


@dataclass(eq=False, repr=False)
class Result(Value):
    """One tensor of those that a call wrote and then those that it made."""

    call: Call
    number: int

    def __post_init__(self) -> None:
        super().__post_init__()
        self.is_fixed &= self.call.ticket is None
        self.is_exact &= self.call.is_exact
        self.is_milestone = self.depth >= _DEEPEST

    @property
    def sources(self) -> tuple[Value, ...]:
        return self.call.operands


def flattened(arguments: Any) -> list[Any]:
    """An operator's arguments, with lists opened."""
    return [x for item in arguments for x in (item if isinstance(item, _LISTS) else (item,))]


def converted(argument: Any, kind: type, convert: Any) -> Any:
    """An operator's argument, with whatever is of `kind` in it converted."""
    if isinstance(argument, _LISTS):
        items = [converted(item, kind, convert) for item in argument]
        return items if isinstance(argument, list) else tuple(items)
    return convert(argument) if isinstance(argument, kind) else argument


def walk(value: Value, through: type | Any = Value) -> list[Value]:
    """Each value once, after its sources. Iterative, since loops of writes make long chains."""
    done: dict[Value, None] = {}
    stack = [(value, False)]
    while stack:
        top, is_ready = stack.pop()
        if is_ready:
            done[top] = None
        elif top not in done:
            stack.append((top, True))
            if isinstance(top, through):
                stack.extend((source, False) for source in top.sources)
    return list(done)


def viewed(value: Value, region: Region) -> Value:
    """A region on a value, in its simplest form."""
    if not region.size:
        return Filled(region.shape, value.dtype, 0)
    while isinstance(value, Patch):
        patched = value.region
        if (patched.axes, patched.offset) == (region.axes, region.offset):
            return viewed(value.content, Region.whole(region.shape))
        shared = common(patched.span, region.span)
        if not shared:
            value = value.base
        elif patched.is_contiguous and shared == region.span:
            value, region = value.content, region.moved(-patched.offset)
        else:
            break
    if isinstance(value, View) and value.region.is_contiguous:
        return viewed(value.base, region.moved(value.region.offset))
    if isinstance(value, Unset | Filled):
        return replace(value, shape=region.shape)
    if region.is_contiguous and region.size == value.size:
        if region.shape == value.shape:
            return value
        is_elementwise = isinstance(value, Draw) and isinstance(value.rule, Elementwise)
        if is_elementwise or isinstance(value, Patch):
            return replace(value, shape=region.shape)
    return View(region.shape, value.dtype, value, region)


def patched(base: Value, region: Region, content: Value) -> Value:
    """`base` after a write. If the last few writes tile it, what was under them is dropped."""
    if region.size == base.size and region.is_contiguous:
        return content
    latest = [Patch(base.shape, base.dtype, base, region, content)]
    covered = region.size
    while covered < base.size and len(latest) < _MOST_TILES:
        if not isinstance(earlier := latest[-1].base, Patch):
            break
        latest.append(earlier)
        covered += earlier.region.size
    if covered != base.size or any(a.region.overlaps(b.region) for a, b in combinations(latest, 2)):
        return latest[0]
    tiled: Value = Filled(base.shape, base.dtype, 0)
    for patch in latest:
        tiled = replace(patch, base=tiled)
    return tiled


def cast(value: Value, dtype: torch.dtype) -> Value:
    """A value converted as torch converts it."""
    if value.dtype == dtype:
        return value
    if isinstance(value, Unset):
        return Unset(value.shape, dtype)
    if isinstance(value, Filled):
        number = torch.tensor(value.number, dtype=value.dtype, device="cpu").to(dtype).item()
        return Filled(value.shape, dtype, number, value.by_torch)
    return Cast(value.shape, dtype, value)


def layers(patch: Patch, positions: Positions) -> Iterator[tuple[Positions, Value, Positions]]:
    """Shares positions out among the last writes to them: which of them, to what, and where."""
    pending, span = np.ones(len(positions), bool), span_of(positions)
    left = len(positions)
    value: Value = patch
    while left and isinstance(value, Patch):
        if common(value.region.span, span):
            which, inner = value.region.find(positions)
            visible = pending[as_subscript(which)]
            if not visible.all():
                which, inner = listed(which)[visible], listed(inner)[visible]
            if len(which):
                yield which, value.content, inner
                pending[as_subscript(which)] = False
                left -= len(which)
        value = value.base
    if left == len(positions):
        yield range(left), value, positions
    elif left:
        yield np.flatnonzero(pending), value, listed(positions)[pending]


def as_subscript(positions: Positions) -> Any:
    """Positions as an index that both NumPy and torch take."""
    return slice(positions.start, positions.stop) if isinstance(positions, range) else positions

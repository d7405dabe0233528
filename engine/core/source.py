"""Arrays as kernels read them: in place, and with the shape of the output."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np

from fillox.engine.core.buffer import Buffer
from fillox.engine.core.dtypes import Array
from fillox.engine.core.part import Part, Shape, everything

Stride: TypeAlias = "int | Array"
"""The bytes from one entry of an axis to the next, or if that varies, each entry's offset."""


class Source(NamedTuple):
    buffer: Buffer
    """All of the array."""
    address: int
    shape: Shape
    strides: tuple[Stride, ...]
    """0 along any axis on which it does not vary."""

    @classmethod
    def of(cls, buffer: Buffer, shape: Shape | None = None) -> "Source":
        """The buffer, broadcast to a shape that it is known to fit."""
        shape = buffer.shape if shape is None else shape
        own = (stride * (n > 1) for stride, n in zip(buffer.strides, buffer.shape, strict=True))
        return cls(buffer, buffer.address, shape, (*[0] * (len(shape) - len(buffer.shape)), *own))

    def at(self, part: Part) -> "Source":
        """A part of it, which is not empty."""
        address, strides = self.address, list[Stride]()
        for stride, chosen, kept in zip(self.strides, part.selections, part.kept, strict=True):
            if not isinstance(stride, int):
                stride = stride[chosen]
            elif isinstance(chosen, range):
                address += chosen.start * stride
                stride *= chosen.step * (len(chosen) > 1)
            elif stride:
                stride = chosen * stride
            if not isinstance(stride, int) and len(chosen) == 1:
                address, stride = address + int(stride[0]), 0
            strides += [stride] * kept
        return Source(self.buffer, address, part.shape, tuple(strides))

    def varies(self) -> list[bool]:
        return [not isinstance(stride, int) or stride != 0 for stride in self.strides]

    def is_just(self, out: Buffer) -> bool:
        """Whether each element lies where the output's does, so is read before it is written."""
        own = Source.of(out)
        return (
            (self.address, self.shape) == (own.address, own.shape)
            and self.buffer.dtype.itemsize == out.dtype.itemsize
            and all(map(np.array_equal, self.strides, own.strides))
        )


def view_of(buffer: Buffer, part: Part) -> Buffer:
    """For a part whose selections are all ranges."""
    _, address, shape, strides = Source.of(buffer).at(part)
    return replace(buffer, address=address, shape=shape, gaps=tuple(map(int, strides)))


def distinct_shape(sources: Sequence[Source]) -> Shape:
    """Their shape, but with 1 along the axes on which none varies."""
    varying = zip(*(source.varies() for source in sources), strict=True)
    return tuple(n if any(on) else 1 for n, on in zip(sources[0].shape, varying, strict=True))


def without_repeats(sources: Sequence[Source]) -> list[Source]:
    """Their first corner, of that shape."""
    shape = sources[0].shape
    corner = Part(shape, tuple(map(range, distinct_shape(sources))), (True,) * len(shape))
    return [source.at(corner) for source in sources]


def corner_pieces(shape: Shape, corner: Shape, limit: int) -> Iterator[Part]:
    """Parts of the shape, each of at most `limit` elements, that cover its first corner."""
    return (Part(shape, x.selections, x.kept) for _, x in everything(corner).pieces(limit))

"""The tensors that a file is to hold."""

import math
from dataclasses import dataclass
from typing import TypeAlias

from fillox.engine.core.dtypes import DType
from fillox.engine.core.part import Shape
from fillox.engine.core.stream import Stream, as_key
from fillox.engine.dispatch import writer
from fillox.engine.rules import Rule
from fillox.engine.structured.base import Writer
from fillox.engine.tensor import Tensor, resolve


@dataclass(frozen=True)
class Outline:
    """A tensor as a file's header knows it."""

    key: str
    shape: Shape
    dtype: DType

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


@dataclass(frozen=True)
class Drawn(Outline):
    """Equal to `sample(shape, rule, seed=seed, name=name, dtype=dtype)`."""

    rule: Rule
    name: str

    def resolve(self) -> Tensor:
        return resolve(self.rule, self.shape, self.dtype)

    def writer(self, root: Stream, threads: int | None) -> Writer:
        return writer(self.resolve().work, as_key(root, self.name), threads)


@dataclass(frozen=True)
class Computed(Outline):
    """Not one plain draw, so a recipe can hold only its digest.

    `write(out, part)` fills a contiguous NumPy array of `part.shape`. It is called in the caller's
    thread, in C order, with parts of a few MiB whose selections are all ranges.
    """

    write: Writer

    def writer(self, root: Stream, threads: int | None) -> Writer:
        return self.write


Entry: TypeAlias = Drawn | Computed

"""Distributions that take several kernels, or read arrays, on whichever back end has the output."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Protocol

from fillox.engine.core.buffer import Buffer
from fillox.engine.core.dtypes import Array, DType
from fillox.engine.core.part import Part, Shape, everything
from fillox.engine.core.source import Source, without_repeats
from fillox.engine.ir.program import Program
from fillox.engine.rules import Distribution


class BackEnd(Protocol):
    """The CPU or a GPU, on one stream. Its memory lasts for the work given inside the `with`."""

    def run(self, program: Program, out: Buffer, part: Part, *reads: Source) -> None: ...

    def store(self, program: Program, out: Buffer, part: Part, *reads: Source) -> None:
        """As `run`, for the values themselves, which it may add to the output."""

    def first_true(self, program: Program, *reads: Source) -> list[int] | None:
        """The first place in the sources at which a program of bools gives True."""

    def scratch(self, shape: Shape, dtype: DType) -> AbstractContextManager[Buffer]: ...

    def holding(self, array: Array) -> AbstractContextManager[Buffer]:
        """A contiguous array of the host's, where kernels can read it."""

    def fetch(self, scratch: Buffer) -> Array: ...


@contextmanager
def copy_of(back_end: BackEnd, source: Source) -> Iterator[Buffer]:
    with back_end.scratch(source.shape, dtype := source.buffer.dtype) as copy:
        back_end.run(Program.copying(dtype), copy, everything(source.shape), source)
        yield copy


@contextmanager
def apart_from(back_end: BackEnd, out: Buffer, source: Source) -> Iterator[Source]:
    """The source, or a copy if to write the output could change an element before it is read."""
    if source.is_just(out) or not out.meets(source.buffer):
        yield source
        return
    with copy_of(back_end, *without_repeats([source])) as copy:
        yield Source.of(copy, source.shape)


def fetched(back_end: BackEnd, source: Source) -> Array:
    with copy_of(back_end, source) as copy:
        return back_end.fetch(copy)


class BadElementError(Exception):
    """Says where in the sources a fault lies. Only their caller knows the arrays' own indices."""

    def __init__(self, place: Sequence[int], fields: Sequence[str], error: Exception) -> None:
        self.place, self.fields, self.error = place, fields, error


class Staged(Distribution):
    """`reads` has a source for each of `_arrays`, with the shape of `_part_read`."""

    def _part_read(self, part: Part) -> Part:
        """Of the shape that arrays broadcast against, the part that an output needs."""
        return part

    @abstractmethod
    def _require_valid(self, back_end: BackEnd, dtype: DType, reads: Sequence[Source]) -> None:
        """Raise `BadElementError` for the first element that would be refused as a scalar."""

    @abstractmethod
    def _write(
        self, back_end: BackEnd, dtype: DType, out: Buffer, part: Part, reads: Sequence[Source]
    ) -> None:
        """The output is not empty. Its own dtype can be narrower, if the values are added."""

"""Turns tensors into jobs, and picks the back end that runs them. Nothing else does."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fillox.engine.core.buffer import Buffer, OpaqueBuffer, array_buffer, overlapping
from fillox.engine.core.dtypes import COMPONENTS, Array
from fillox.engine.core.part import Part
from fillox.engine.core.stream import Key
from fillox.engine.cpu import fill as cpu
from fillox.engine.cpu.householder import orthonormalise
from fillox.engine.generators import spec_of
from fillox.engine.ir.program import Job, Program
from fillox.engine.process.float_mode import in_default_mode
from fillox.engine.process.forks import imported
from fillox.engine.structured.base import Structured, Tools, Writer
from fillox.engine.tensor import Work

PIECE_BYTES = 32 << 20
"""Of what the CPU computes, at a time, for memory that it cannot write."""


class _Piecework(NamedTuple):
    """What the CPU puts together in NumPy arrays, which may then be copied to the output."""

    work: Work
    key: Key
    out: Buffer
    part: Part


Step: TypeAlias = Job | _Piecework


def _cuda() -> Any:
    return imported("fillox.engine.cuda.fill")


def cuda_queue(address: int, current_stream: Callable[[], int]) -> Callable[[], Any]:
    """The `queue` of a `CudaBuffer`. Raises unless the address is on a GPU that fillox can use."""
    queue: Callable[[], Any] = _cuda().queue_for(address, current_stream)
    return queue


def _components(out: Buffer, part: Part) -> tuple[Buffer, Part]:
    """A complex output as a real one, with a last axis of 2. No back end sees a complex dtype."""
    real = COMPONENTS[out.dtype]
    gaps = None if out.gaps is None else (*out.gaps, real.itemsize)
    part = Part((*part.whole, 2), (*part.selections, range(2)), (*part.kept, True))
    return replace(out, shape=(*out.shape, 2), gaps=gaps, dtype=real), part


def prepare(work: Work, key: Key, out: Buffer, part: Part, arrays: tuple[Buffer, ...] = ()) -> Step:
    """The step that writes a part of a tensor, from the stream of that key, into the buffer."""
    if type(work) is not Program or type(out) is OpaqueBuffer or 0 in out.shape:
        return _Piecework(work, key, out, part)
    if out.dtype.kind == "c":
        out, part = _components(out, part)
    (rounds, seed), formula = key, work.formula
    reads = (*arrays, out) if formula.adds else arrays
    return Job(spec_of(formula, rounds), seed + work.scalars, out, part, reads)


def run(step: Step, threads: int | None) -> None:
    """The thread must be in default float mode."""
    out = step.out
    if not isinstance(step, Job):
        if 0 not in out.shape:
            _put_together(writer(step.work, step.key, threads), out, step.part)
    elif type(out) is Buffer:
        cpu.run(step, threads)
    else:
        _cuda().run(step)


def _put_together(write: Writer, out: Buffer, part: Part) -> None:
    if type(out) is Buffer:
        write(out.as_array(), part)
        return
    copy_in = out.copy_in if isinstance(out, OpaqueBuffer) else partial(_cuda().copy_in, out)
    for where, piece in part.pieces(PIECE_BYTES // out.dtype.itemsize):
        write(values := np.empty(piece.shape, out.dtype), piece)
        copy_in(where, values)


def run_all(steps: Sequence[Step], threads: int | None) -> None:
    """`run` for each in order, but with the CPU's jobs together where the order cannot show."""
    in_order, together = overlapping([step.out for step in steps]), []
    for i, step in enumerate(steps):
        if type(step) is Job and type(step.out) is Buffer and i not in in_order:
            together.append(step)
        else:
            run(step, threads)
    cpu.run_all(together, threads)


@in_default_mode
def writer(work: Work, key: Key, threads: int | None = None) -> Writer:
    """Use one writer for all the parts of a tensor: it keeps any work that they share."""

    def run_program(program: Program, out: Array, part: Part) -> None:
        run(prepare(program, key, array_buffer(out), part), threads)

    if isinstance(work, Program):
        return in_default_mode(partial(run_program, work))
    assert isinstance(work.distribution, Structured)
    tools = Tools(run_program, partial(orthonormalise, threads=threads))
    return in_default_mode(work.distribution._writer(work.shape, work.dtype, tools))

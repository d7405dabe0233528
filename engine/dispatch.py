"""Turns tensors into jobs, and picks the back end that runs them. Nothing else does."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fillox.engine.binding import explained, require_broadcast, sources
from fillox.engine.core.buffer import Buffer, CudaBuffer, OpaqueBuffer, array_buffer, overlapping
from fillox.engine.core.dtypes import COMPONENTS, FLOATS, Array, DType
from fillox.engine.core.part import Part, Shape, everything
from fillox.engine.core.source import Source
from fillox.engine.core.stream import Key, as_key
from fillox.engine.cpu import fill as cpu
from fillox.engine.cpu.householder import orthonormalise
from fillox.engine.cpu.lines import add_up, thresholds
from fillox.engine.generators import spec_of
from fillox.engine.ir.program import Job, Program
from fillox.engine.process.float_mode import in_default_mode
from fillox.engine.process.forks import imported
from fillox.engine.staging import BadElementError, Staged, apart_from
from fillox.engine.structured.base import Structured, Tools, Writer
from fillox.engine.tensor import Tensor, Work

PIECE_BYTES = 32 << 20
"""Of what the CPU computes, at a time, for memory that it cannot write."""
_MOST_FLAGS = 1 << 22


class _Piecework(NamedTuple):
    """What takes several jobs, or is put together in NumPy arrays and copied to the output."""

    work: Work
    key: Key
    out: Buffer
    part: Part


Step: TypeAlias = Job | _Piecework


def _cuda() -> Any:
    return imported("fillox.engine.cuda.fill")


def queue_for(address: int, stream: int, current_stream: Callable[[], int]) -> Any:
    """The `queue` of a `CudaBuffer`. Raises unless the address is on a GPU that fillox can use."""
    return _cuda().queue_for(address, stream, current_stream)


def queue_on(ordinal: int, stream: int) -> Any:
    """The same, where the device is known."""
    return _cuda().queue_on(ordinal, stream)


def _components(out: Buffer, part: Part) -> tuple[Buffer, Part]:
    """A complex output as a real one, with a last axis of 2. No back end sees a complex dtype."""
    real = COMPONENTS[out.dtype]
    gaps = None if out.gaps is None else (*out.gaps, real.itemsize)
    return replace(out, shape=(*out.shape, 2), gaps=gaps, dtype=real), part.with_last_axis(2)


def _in_words(out: Buffer, part: Part) -> tuple[Buffer, Part] | None:
    """The same bytes as uint32, if they are one run of whole words."""
    each = 4 // out.dtype.itemsize
    if out.gaps is not None or part.start is None or (part.start | part.size) % each:
        return None
    run = range(part.start // each, (part.start + part.size) // each)
    words = replace(out, shape=(len(run),), dtype=np.dtype(np.uint32))
    return None if out.address % 4 else (words, Part((run.stop,), (run,), (True,)))


def prepare(work: Work, key: Key, out: Buffer, part: Part, reads: tuple[Source, ...] = ()) -> Step:
    """The step that writes a part of a tensor, from the stream of that key, into the buffer."""
    if type(work) is not Program or type(out) is OpaqueBuffer or 0 in out.shape:
        return _Piecework(work, key, out, part)
    if out.dtype.kind == "c":
        out, part = _components(out, part)
    elif work.in_words and (words := _in_words(out, part)):
        return prepare(work.in_words, key, *words)
    algorithm, seed = key
    return Job(spec_of(work.formula, algorithm), seed + work.scalars, out, part, reads)


class _BackEnd(NamedTuple):
    """A `staging.BackEnd`: the one that owns this buffer."""

    beside: Buffer
    key: Key
    threads: int | None
    scale: float | None = None

    def run(self, program: Program, out: Buffer, part: Part, *reads: Source) -> None:
        run(prepare(program, self.key, out, part, reads), self.threads)

    def store(self, program: Program, out: Buffer, part: Part, *reads: Source) -> None:
        if self.scale is not None:
            program = program.added(FLOATS[out.dtype], self.scale)
        self.run(program, out, part, *reads)

    def first_true(self, program: Program, *reads: Source) -> list[int] | None:
        shape, flags = reads[0].shape, np.dtype(bool)
        if type(self.beside) is CudaBuffer:
            nowhere = CudaBuffer(0, shape, None, flags, None, self.beside.queue)
            at = _cuda().first_true(prepare(program, self.key, nowhere, everything(shape), reads))
            return None if at is None else list(map(int, np.unravel_index(at, shape)))
        for _, piece in everything(shape).pieces(_MOST_FLAGS):
            out = np.empty(piece.shape, flags)
            pieces = (x.at(piece) for x in reads)
            self.run(program, array_buffer(out), everything(piece.shape), *pieces)
            if out.flat[first := out.argmax()]:
                place = np.unravel_index(first, out.shape)
                return [int(chosen[i]) for chosen, i in zip(piece.selections, place, strict=True)]
        return None

    def scratch(self, shape: Shape, dtype: DType) -> Any:
        if type(self.beside) is CudaBuffer:
            return _cuda().scratch(self.beside, shape, dtype)
        return self.holding(np.empty(shape, dtype))

    def holding(self, array: Array) -> Any:
        if type(self.beside) is CudaBuffer:
            return _cuda().holding(self.beside, array)
        return nullcontext(array_buffer(array))

    def fetch(self, scratch: Buffer) -> Any:
        return _cuda().fetch(scratch) if type(scratch) is CudaBuffer else scratch.as_array()


def require_valid(tensor: Tensor, out: Buffer, part: Part, threads: int | None) -> None:
    """Check the elements of a tensor's arrays that a part reads."""
    require_broadcast(distribution := tensor.staged, part, local=True)
    if 0 in out.shape:
        return
    if type(out) is CudaBuffer:
        _cuda().wait_for(out, tensor.arrays)
    reads = sources(distribution, tensor.arrays, part)
    try:
        distribution._require_valid(_BackEnd(out, as_key(0), threads), tensor.real_dtype, reads)
    except BadElementError as fault:
        raise explained(fault, distribution, part) from None


def _write_staged(tensor: Tensor, key: Key, threads: int | None, out: Buffer, part: Part) -> None:
    distribution, back_end = tensor.staged, _BackEnd(out, key, threads, tensor.scale)
    with ExitStack() as stack:
        reads = [
            stack.enter_context(apart_from(back_end, out, source))
            for source in sources(distribution, tensor.arrays, part)
        ]
        if out.dtype.kind == "c":
            out, part = _components(out, part)
            reads = [x._replace(shape=out.shape, strides=(*x.strides, 0)) for x in reads]
        distribution._write(back_end, tensor.real_dtype, out, part, reads)


def run(step: Step, threads: int | None) -> None:
    """The thread must be in default float mode."""
    out = step.out
    if not isinstance(step, Job):
        if 0 not in out.shape:
            _run_piecework(*step, threads)
    elif type(out) is Buffer:
        cpu.run(step, threads)
    else:
        _cuda().run(step)


def _run_piecework(work: Work, key: Key, out: Buffer, part: Part, threads: int | None) -> None:
    is_staged = isinstance(work, Tensor) and isinstance(work.distribution, Staged)
    if isinstance(work, Tensor) and is_staged and not isinstance(out, OpaqueBuffer):
        _write_staged(work, key, threads, out, part)
        return
    has_arrays = isinstance(work, Tensor) and work.arrays
    if isinstance(out, OpaqueBuffer) and out.defer and not has_arrays:
        out.defer(key, part)
        return
    write = writer(work, key, threads)
    if type(out) is Buffer:
        write(out.as_array(), part)
        return
    copy_in = out.copy_in if isinstance(out, OpaqueBuffer) else partial(_cuda().copy_in, out)
    adds = work.formula.adds if isinstance(work, Program) else work.scale is not None
    # A `Local` array lines up only with the whole part.
    for where, piece in part.pieces(part.size if has_arrays else PIECE_BYTES // out.dtype.itemsize):
        values = np.empty(piece.shape, out.dtype)
        if adds and isinstance(out, OpaqueBuffer):
            out.copy_out(where, values)
        write(values, piece)
        copy_in(where, values)


def run_all(steps: Sequence[Step], threads: int | None) -> None:
    """`run` for each in order, but with a back end's jobs together where order cannot show."""
    in_order, on_cpu, on_gpu = overlapping([step.out for step in steps]), list[Job](), list[Job]()
    for i, step in enumerate(steps):
        if type(step) is Job and i not in in_order:
            (on_cpu if type(step.out) is Buffer else on_gpu).append(step)
        else:
            run(step, threads)
    if on_gpu:
        _cuda().run_all(on_gpu)
    cpu.run_all(on_cpu, threads)


@in_default_mode
def writer(work: Work, key: Key, threads: int | None = None) -> Writer:
    """Use one writer for all the parts of a tensor: it keeps any work that they share."""

    def run_program(program: Program, out: Array, part: Part, *arrays: Array) -> None:
        reads = tuple(Source.of(array_buffer(x), out.shape) for x in arrays)
        run(prepare(program, key, array_buffer(out), part, reads), threads)

    if isinstance(work, Program):
        return in_default_mode(partial(run_program, work))
    if not isinstance(work.distribution, Structured):
        return in_default_mode(
            lambda out, part: run(prepare(work, key, array_buffer(out), part), threads)
        )
    tasks: Any = orthonormalise, add_up, thresholds
    tools = Tools(run_program, *(partial(task, threads=threads) for task in tasks))
    return in_default_mode(work.distribution._writer(work.shape, work.dtype, tools))

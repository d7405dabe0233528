"""Queues jobs on an NVIDIA GPU."""

import math
import struct
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from itertools import accumulate
from typing import Any

import numpy as np

from fillox.engine.core.buffer import CudaBuffer
from fillox.engine.core.dtypes import Array, DType
from fillox.engine.core.part import Shape, everything, part_at
from fillox.engine.core.placement import place
from fillox.engine.core.source import Source, view_of
from fillox.engine.core.stream import as_key
from fillox.engine.cuda import runtime
from fillox.engine.cuda.geometry import Grid, Launch, launches, one_run, tables_of
from fillox.engine.cuda.kernel import Kernel
from fillox.engine.cuda.runtime import Queue
from fillox.engine.generators import spec_of
from fillox.engine.ir.program import Job, Program
from fillox.engine.ir.spec import KernelSpec

GRID = Grid()
_NONE_FOUND = (1 << 64) - 1


def queue_on(ordinal: int, stream: int) -> Queue:
    return Queue(runtime.device(ordinal), stream)


def queue_for(address: int, stream: int, current_stream: Callable[[], int]) -> Queue:
    """CuPy names the current device's stream, so it is asked again if that is the wrong device."""
    device = runtime.device_holding(address)
    if device.is_current():
        return Queue(device, stream)
    with device.selected():
        return Queue(device, current_stream())


def _as_one_run(job: Job) -> Launch | None:
    out, part = job.out, job.part
    if out.gaps is None and part.start is not None and not job.reads:
        return one_run(
            out.address, part.start, part.size, out.dtype.itemsize, job.spec.formula.adds
        )
    return None


def _launch(job: Job, launch: Launch, *verdict: int) -> None:
    out: Any = job.out
    queue, leading = out.queue, (*launch.arguments, *verdict)
    queue.launch(
        Kernel(job.spec, launch.strided, False, bool(verdict)),
        GRID.blocks(launch.groups, queue.device.multiprocessors),
        GRID.threads,
        struct.pack(f"{len(leading)}Q", *leading) + job.arguments,
    )


def run(job: Job, *verdict: int) -> None:
    """Given the address of a verdict, it searches instead of storing."""
    if launch := _as_one_run(job):
        _launch(job, launch, *verdict)
        return
    assert isinstance(job.out, CudaBuffer)
    tables = tables_of(placement := place(job.part, job.out, job.arrays))
    with job.out.queue.uploaded(np.concatenate(tables)) if tables else nullcontext(0) as address:
        for launch in launches(placement, job.out.dtype.itemsize, address):
            _launch(job, launch, *verdict)


def run_all(jobs: Iterable[Job]) -> None:
    """In any order. Those that are one run each share a launch with all others of their spec."""
    batches: dict[tuple[Queue, KernelSpec], list[tuple[Job, Launch]]] = defaultdict(list)
    for job in jobs:
        assert isinstance(job.out, CudaBuffer)
        if launch := _as_one_run(job):
            batches[job.out.queue, job.spec].append((job, launch))
        else:
            run(job)
    for (queue, spec), batch in batches.items():
        # Launches of their own need no memory, and can be captured.
        if len(batch) > 1 and queue.uploads_freely():
            with suppress(MemoryError):
                _launch_batch(queue, spec, batch)
                continue
        for job, launch in batch:
            _launch(job, launch)


def _launch_batch(queue: Queue, spec: KernelSpec, batch: list[tuple[Job, Launch]]) -> None:
    shares = GRID.shares([launch.groups for _, launch in batch], queue.device.multiprocessors)
    starts = list(accumulate(shares, initial=0))
    row = struct.Struct(f"{len(batch[0][1].arguments)}Q").pack
    rows = (row(*launch.arguments) + job.arguments for job, launch in batch)
    table = np.frombuffer(b"".join([struct.pack(f"{len(starts)}Q", *starts), *rows]), np.uint8)
    with queue.uploaded(table) as address:
        arguments = struct.pack("2Q", address, len(batch))
        queue.launch(Kernel(spec, batched=True), starts[-1], GRID.threads, arguments)


def first_true(job: Job) -> int | None:
    """The least position at which a job gives True. Its output is never touched."""
    assert isinstance(job.out, CudaBuffer)
    with job.out.queue.uploaded(verdict := np.array([_NONE_FOUND], np.uint64)) as address:
        run(job, address)
        job.out.queue.read(address, verdict)
    return None if verdict[0] == _NONE_FOUND else int(verdict[0])


@contextmanager
def scratch(beside: CudaBuffer, shape: Shape, dtype: DType) -> Iterator[CudaBuffer]:
    with beside.queue.allocated(math.prod(shape) * dtype.itemsize) as address:
        yield CudaBuffer(address, shape, None, dtype, None, beside.queue)


@contextmanager
def holding(beside: CudaBuffer, array: Array) -> Iterator[CudaBuffer]:
    with beside.queue.uploaded(array) as address:
        yield CudaBuffer(address, array.shape, None, array.dtype, None, beside.queue)


def wait_for(out: CudaBuffer, arrays: Iterable[CudaBuffer]) -> None:
    """Let the work that other streams have queued on the arrays end first."""
    for queue in (array.queue for array in arrays):
        if queue.device != out.queue.device:
            raise ValueError(f"a parameter is on GPU {queue.device.ordinal}, but out is not.")
        if queue != out.queue:
            queue.wait()


def fetch(contiguous: CudaBuffer) -> Array:
    contiguous.queue.read(contiguous.address, array := np.empty(contiguous.shape, contiguous.dtype))
    return array


def copy_in(out: CudaBuffer, where: tuple[slice, ...], values: Array) -> None:
    """Store a contiguous array of the host's at those slices."""
    piece, part = view_of(out, part_at(out.shape, where)), everything(values.shape)
    if [axis.stride for axis in place(part, piece).axes] == [values.itemsize]:
        out.queue.write(piece.address, values)
        return
    algorithm, seed = as_key(0)
    spec = spec_of(Program.copying(values.dtype).formula, algorithm)
    with holding(out, values) as source:
        run(Job(spec, seed, piece, part, (Source.of(source),)))

"""Queues jobs on an NVIDIA GPU."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import numpy as np

from fillox.engine.core.buffer import CudaBuffer
from fillox.engine.core.dtypes import Array, DType
from fillox.engine.core.part import Shape, everything, part_at
from fillox.engine.core.placement import place
from fillox.engine.core.source import Source, view_of
from fillox.engine.core.stream import as_key
from fillox.engine.cuda import runtime
from fillox.engine.cuda.geometry import launches, tables_of
from fillox.engine.cuda.kernel import Kernel
from fillox.engine.cuda.runtime import Queue
from fillox.engine.generators import spec_of
from fillox.engine.ir.program import Job, Program


def queue_for(
    address: int, current_stream: Callable[[], int]
) -> Callable[[], AbstractContextManager[Queue]]:
    """`current_stream` is called with the address's device selected, as CuPy's must be."""
    device = runtime.device_holding(address)

    @contextmanager
    def queue() -> Iterator[Queue]:
        with runtime.selected(device):
            yield Queue(device, current_stream())

    return queue


def run(job: Job) -> None:
    assert isinstance(job.out, CudaBuffer)
    with job.out.queue() as queue:
        _launch(queue, job)


def _launch(queue: Queue, job: Job) -> None:
    placement = place(job.part, job.out, job.arrays)
    arguments = np.frombuffer(job.arguments, np.uint64).tolist()
    tables = tables_of(placement)
    with queue.uploaded(np.concatenate(tables)) if tables else nullcontext(0) as address:
        for strided, groups, leading in launches(placement, job.out.dtype.itemsize, address):
            queue.launch(Kernel(job.spec, strided), groups, leading + arguments)


@contextmanager
def scratch(beside: CudaBuffer, shape: Shape, dtype: DType) -> Iterator[CudaBuffer]:
    with beside.queue() as queue, queue.allocated(math.prod(shape) * dtype.itemsize) as address:
        yield CudaBuffer(address, shape, None, dtype, None, beside.queue)


@contextmanager
def holding(beside: CudaBuffer, array: Array) -> Iterator[CudaBuffer]:
    with beside.queue() as queue, queue.uploaded(array) as address:
        yield CudaBuffer(address, array.shape, None, array.dtype, None, beside.queue)


def wait_for(out: CudaBuffer, arrays: Iterable[CudaBuffer]) -> None:
    """Let the work that other streams have queued on the arrays end first."""
    with out.queue() as own:
        for array in arrays:
            with array.queue() as queue:
                if queue.device != own.device:
                    raise ValueError(
                        f"a parameter is on GPU {queue.device.ordinal}, but out is not."
                    )
                if queue != own:
                    queue.wait()


def fetch(contiguous: CudaBuffer) -> Array:
    with contiguous.queue() as queue:
        queue.read(contiguous.address, array := np.empty(contiguous.shape, contiguous.dtype))
    return array


def copy_in(out: CudaBuffer, where: tuple[slice, ...], values: Array) -> None:
    """Store a contiguous array of the host's at those slices."""
    piece, part = view_of(out, part_at(out.shape, where)), everything(values.shape)
    if [axis.stride for axis in place(part, piece).axes] == [values.itemsize]:
        with out.queue() as queue:
            queue.write(piece.address, values)
        return
    algorithm, seed = as_key(0)
    spec = spec_of(Program.copying(values.dtype).formula, algorithm)
    with holding(out, values) as source:
        run(Job(spec, seed, piece, part, (Source.of(source),)))

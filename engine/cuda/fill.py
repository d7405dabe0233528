"""Queues jobs on an NVIDIA GPU."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace

import numpy as np

from fillox.engine.core.buffer import CudaBuffer, array_buffer
from fillox.engine.core.dtypes import Array
from fillox.engine.core.formats import BITS
from fillox.engine.core.part import everything
from fillox.engine.core.placement import place
from fillox.engine.core.stream import as_key
from fillox.engine.cuda import runtime
from fillox.engine.cuda.geometry import launches
from fillox.engine.cuda.kernel import Kernel
from fillox.engine.cuda.runtime import Queue
from fillox.engine.generators import spec_of
from fillox.engine.ir.lanes import Lanes
from fillox.engine.ir.program import Job
from fillox.engine.ir.spec import Block, Formula, Input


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
    placement = place(job.part, job.out, job.reads)
    arguments = np.frombuffer(job.arguments, np.uint64).tolist()
    tables = [axis.table for axis in placement.axes if axis.table is not None]
    with queue.uploaded(np.concatenate(tables)) if tables else nullcontext(0) as address:
        for strided, groups, leading in launches(placement, job.out.dtype.itemsize, address):
            queue.launch(Kernel(job.spec, strided), groups, leading + arguments)


def copied(block: Block, source: list[Lanes]) -> list[Lanes]:
    return source


def copy_in(out: CudaBuffer, where: tuple[slice, ...], values: Array) -> None:
    """Store a contiguous array of the host's at those slices."""
    offset = sum(cut.start * stride for cut, stride in zip(where, out.strides, strict=True))
    piece = replace(out, address=out.address + offset, shape=values.shape, gaps=out.strides)
    part, bits, (rounds, seed) = everything(values.shape), BITS[values.itemsize], as_key(0)
    with out.queue() as queue:
        if [axis.stride for axis in place(part, piece).axes] == [values.itemsize]:
            queue.write(piece.address, values)
            return
        spec = spec_of(Formula(copied, (Input(bits, is_array=True),), bits), rounds)
        with queue.uploaded(values) as address:
            source = replace(array_buffer(values), address=address)
            _launch(queue, Job(spec, seed, piece, part, (source,)))

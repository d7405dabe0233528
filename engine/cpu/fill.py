"""Runs jobs on the CPU. The thread must be in default float mode."""

import struct
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import accumulate

import numpy as np

from fillox.engine.core.buffer import address_of
from fillox.engine.core.placement import place
from fillox.engine.cpu import bricks
from fillox.engine.cpu.bricks import Route
from fillox.engine.cpu.kernels import block_kernel, crosswise_kernel, run_kernel
from fillox.engine.cpu.memory import PREFETCH_BYTES, aligned, call, int64s_at
from fillox.engine.cpu.parallel import WORTH_A_THREAD, count_workers, spread
from fillox.engine.cpu.walkers import walker
from fillox.engine.ir.program import Job
from fillox.engine.ir.spec import KernelSpec
from fillox.engine.process.jit import Native, native

_LARGER_THAN_CACHES = 64 << 20
_WORTH_SHARING = 2 * WORTH_A_THREAD
_KERNELS: dict[Route, Callable[[KernelSpec], Native]] = {
    Route.CROSSWISE: crosswise_kernel,
    Route.SKEWED: partial(crosswise_kernel, is_skewed=True),
    Route.LISTED: block_kernel,
    Route.READING: block_kernel,
}
_CALL = struct.Struct("=4Q")
"""A kernel, and its `to`, `position` and `count`. Its arguments follow."""


def _is_one_call(job: Job) -> bool:
    """Whether a job is one run that is not worth a second thread."""
    part = job.part
    return (
        job.out.gaps is None
        and part.start is not None
        and part.size < _WORTH_SHARING
        and not job.reads
    )


def run(job: Job, threads: int | None) -> None:
    out, part = job.out, job.part
    if _is_one_call(job):
        kernel = run_kernel(job.spec).call
        kernel(out.address, part.start, part.size, job.arguments, 0, PREFETCH_BYTES)
        return

    itemsize, reads, adds = out.dtype.itemsize, job.reads, job.spec.formula.adds
    chosen = bricks.choose(placement := place(part, out, reads), itemsize)
    # A kernel that writes in place finds the old values there.
    if adds and chosen.route not in bricks.IN_PLACE:
        chosen = bricks.choose(placement := place(part, out, reads := job.arrays), itemsize)
    itemsizes = [itemsize, *(x.buffer.dtype.itemsize for x in reads)]
    workers = count_workers(part.size, threads)
    scratch_size = chosen.scratch_size(itemsize, len(itemsizes))
    scratch = aligned(workers * scratch_size)
    is_huge = part.size * itemsize >= _LARGER_THAN_CACHES

    sheet = bricks.as_sheet(chosen, placement, itemsizes, job.arguments)
    sheet[bricks.KERNEL] = _KERNELS.get(chosen.route, run_kernel)(job.spec).address
    sheet[bricks.SCRATCH] = address_of(scratch)
    sheet[bricks.SCRATCH_SIZE] = scratch_size
    sheet[bricks.STREAMING] = is_huge and chosen.has_long_rows(itemsize) and not adds
    sheet[bricks.AHEAD] = chosen.ahead(itemsize)
    task = walker(chosen.route, itemsize)
    spread(task, sheet, chosen.total, chosen.brick_size, workers, (job, scratch))


@cache
def _caller() -> Native:
    def make_calls(address: int, worker: int, start: int, stop: int) -> None:
        """The sheet starts with where each call lies, in bytes from that start."""
        for unit in range(start, stop):
            at = address + int64s_at(address)[unit]
            given = int64s_at(at)
            call(given[0], given[1], given[2], given[3], at + 32, 0, PREFETCH_BYTES)

    return native(make_calls, "make_calls")


def run_all(jobs: Sequence[Job], threads: int | None) -> None:
    """In any order. Those that are too small to share among threads go to them whole."""
    calls, cost = [], 0
    for job in jobs:
        if _is_one_call(job):
            part, kernel = job.part, run_kernel(job.spec).address
            calls.append(_CALL.pack(kernel, job.out.address, part.start, part.size) + job.arguments)
            cost += part.size
        else:
            run(job, threads)
    if calls:
        starts = np.fromiter(accumulate(map(len, calls[:-1]), initial=8 * len(calls)), np.int64)
        sheet = np.concatenate([starts, np.frombuffer(b"".join(calls), np.int64)])
        spread(_caller(), sheet, len(calls), cost // len(calls), count_workers(cost, threads), jobs)

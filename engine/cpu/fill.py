"""Runs a program over a NumPy array."""

import numpy as np

from fillox.engine.cpu import plan
from fillox.engine.cpu.kernels import block_kernel, crosswise_kernel, run_kernel
from fillox.engine.cpu.memory import CACHE_LINE
from fillox.engine.cpu.parallel import WORTH_A_THREAD, count_workers, spread
from fillox.engine.cpu.walkers import walker
from fillox.engine.dtypes import Array
from fillox.engine.layout import arrange
from fillox.engine.part import Part
from fillox.engine.program import Program
from fillox.engine.stream import Stream

_LARGER_THAN_CACHES = 64 << 20
_KERNELS = {plan.Route.CROSSWISE: crosswise_kernel, plan.Route.LISTED: block_kernel}


def _arguments(program: Program, stream: Stream) -> bytes:
    return stream.seed.to_bytes(16, "little") + program.packed


def is_small(out: Array) -> bool:
    """Whether an array is one run that is not worth a second thread."""
    return 0 < out.size < 2 * WORTH_A_THREAD and out.flags.c_contiguous


def run_small(program: Program, stream: Stream, out: Array) -> None:
    """`run` for a whole tensor that `is_small`: one call of the kernel."""
    kernel, arguments = run_kernel(program.formula, stream.rounds), _arguments(program, stream)
    kernel.call(out.ctypes.data, 0, out.size, arguments, 0, plan.PREFETCH_BYTES)


def run(program: Program, stream: Stream, threads: int | None, out: Array, part: Part) -> None:
    """Write `part` into `out`, which has been checked. The thread must be in default float mode."""
    size, itemsize = out.size, out.itemsize
    if not size:
        return
    if part.is_whole and is_small(out):
        run_small(program, stream, out)
        return

    layout = arrange(part, out.strides, itemsize)
    chosen = plan.choose(layout, itemsize)
    kernel = _KERNELS.get(chosen.route, run_kernel)
    workers, scratch_size = count_workers(size, threads), chosen.scratch_size(itemsize)
    scratch = np.empty(workers * scratch_size + CACHE_LINE, np.uint8)

    job = plan.job_record(chosen, layout, out.ctypes.data, _arguments(program, stream))
    job[plan.KERNEL] = kernel(program.formula, stream.rounds).address
    job[plan.SCRATCH] = scratch.ctypes.data + -scratch.ctypes.data % CACHE_LINE
    job[plan.SCRATCH_SIZE] = scratch_size
    job[plan.STREAMING] = out.nbytes >= _LARGER_THAN_CACHES and chosen.has_long_rows(itemsize)
    job[plan.AHEAD] = chosen.ahead(itemsize)
    task = walker(chosen.route, itemsize)
    spread(task, job, chosen.bricks, chosen.brick_size, workers, (out, scratch))

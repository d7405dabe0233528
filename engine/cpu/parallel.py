"""Spreads a task's units of work over cores.

A task is a `jit.Native` task(sheet, worker, start, stop), which does units start to stop of the
sheet at that address. `worker` numbers the threads from 0, so that each can have scratch space.
"""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache

import numba
import numpy as np

from fillox.engine.core.dtypes import Array
from fillox.engine.cpu import pool
from fillox.engine.cpu.memory import call, fetch_and_add, int64s_at
from fillox.engine.process.float_mode import DEFAULT, swap_mode
from fillox.engine.process.jit import Native, native, parallel

Task = Callable[[int, int, int, int], None]

# Costs are in the time that one element of a plain fill takes, about a nanosecond.
WORTH_A_THREAD = 1 << 16
_WORTH_A_FRESH_THREAD = 1 << 19
_CLAIM = 1 << 20
"""Large enough that two threads seldom fault in the same huge page."""
_SLICE = 1 << 25
"""What each thread does between two chances for Python to see Ctrl-C."""

_TASK, _SHEET, _NEXT, _STOP, _GRAIN = range(5)


def count_workers(cost: int, threads: int | None) -> int:
    """How many threads to use for work of this cost."""
    worthwhile = cost // WORTH_A_THREAD
    if worthwhile < 2:
        return 1
    if threads is None:
        return min(worthwhile, pool.default_threads())
    return min(worthwhile, threads, max(pool.available_cores(), 64))


@cache
def _worker() -> Native:
    def work(queue_address: int, worker: int) -> None:
        # Claiming units as they go lets fast cores make up for slow or busy ones.
        queue, mode = int64s_at(queue_address), swap_mode(DEFAULT)
        grain, stop = queue[_GRAIN], queue[_STOP]
        start = fetch_and_add(queue_address + 8 * _NEXT, grain)
        while start < stop:
            call(queue[_TASK], queue[_SHEET], worker, start, min(start + grain, stop))
            start = fetch_and_add(queue_address + 8 * _NEXT, grain)
        swap_mode(mode)

    return native(work, "work")


@cache
def _driver() -> Callable[[int, int, int], None]:
    @parallel
    def drive(work: int, queue: int, workers: int) -> None:
        for worker in numba.prange(workers):
            call(work, queue, worker)

    return drive


def _on_pool(queue: int, workers: int) -> None:
    drive, work = _driver(), _worker().address
    with pool.limited_to(workers):
        drive(work, queue, workers)


def _on_fresh_threads(queue: Array, workers: int, owners: object) -> None:
    work = _worker().call
    # Events, because a join that Ctrl-C has interrupted cannot be repeated before Python 3.13.
    helpers: dict[threading.Thread, threading.Event] = {}

    def help_out(worker: int, _: object) -> None:
        """Holds the owners of the memory, in case a second interrupt cuts the wait short."""
        work(queue.ctypes.data, worker)
        helpers[threading.current_thread()].set()

    def wait() -> None:
        for thread, done in helpers.items():
            if thread.ident:
                done.wait()

    try:
        # With no thread to be had, as at interpreter shutdown, the others claim its share.
        with suppress(RuntimeError):
            for worker in range(1, workers):
                thread = threading.Thread(target=help_out, args=(worker, owners), name="fillox")
                helpers[thread] = threading.Event()
                thread.start()
        work(queue.ctypes.data, 0)
        wait()
        for thread in filter(threading.Thread.is_alive, helpers):
            thread.join()
    except BaseException:
        queue[_NEXT] = queue[_STOP]
        wait()
        raise


def spread(
    task: Native, sheet: Array, units: int, unit_cost: int, workers: int, owners: object
) -> None:
    """Do all the units. `owners` holds every array whose address is in the sheet."""
    grain = max(1, min(_CLAIM // unit_cost, units // (8 * workers)))
    per_slice = workers * max(1, _SLICE // unit_cost)
    use_pool = workers > 1 and pool.has_room_for(workers) and pool.is_safe()
    for start in range(0, units, per_slice):
        stop = min(start + per_slice, units)
        queue = np.array([task.address, sheet.ctypes.data, start, stop, grain], np.int64)
        if use_pool:
            _on_pool(queue.ctypes.data, workers)
        else:
            worthwhile = (stop - start) * unit_cost // _WORTH_A_FRESH_THREAD
            _on_fresh_threads(queue, min(workers, worthwhile), (sheet, owners))

"""How many threads a library may use, and when and how it may start Numba's pool."""

import multiprocessing
import os
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numba

from fillox.engine.core.checks import one_of
from fillox.engine.process.forks import once
from fillox.engine.process.numba_private import pool_limit, set_pool_limit

_FORKED_WITHOUT_EXEC = 0x40
"""PF_FORKNOEXEC, among the flags in Linux's /proc/self/stat."""
_IMPORTED_BY = os.getpid()
_COUNT = re.compile(r"\s*\+?0*([1-9][0-9]{0,8})\s*")


def available_cores() -> int:
    """Those that this thread may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def default_threads() -> int:
    """The least of the host's limits. Asked on each fill, since any of them can change."""
    numbas = pool_limit()
    # A list gives the limits of nested levels. Like OpenMP, ignore what is not a count.
    openmps = _COUNT.fullmatch(os.environ.get("OMP_NUM_THREADS", "").partition(",")[0])
    return min(available_cores(), numbas, int(openmps[1] if openmps else numbas))


def has_room_for(workers: int) -> bool:
    """Whether the pool, whose size is fixed, can give that many workers the cores they need."""
    return bool(min(workers, available_cores()) <= numba.config.NUMBA_NUM_THREADS)


@contextmanager
def limited_to(workers: int) -> Iterator[None]:
    """Set how many threads of the started pool this thread's `prange` uses, then restore it."""
    hosts_choice = pool_limit()
    try:
        set_pool_limit(min(workers, numba.config.NUMBA_NUM_THREADS))
        yield
    finally:
        set_pool_limit(hosts_choice)


def threads_forced() -> bool:
    chosen = os.environ.get("FILLOX_PARALLEL") or "auto"
    return one_of("FILLOX_PARALLEL", chosen, ("auto", "threads")) == "threads"


@cache
def _is_fork(process: int) -> bool:
    """True also if this module was first imported after the fork."""
    if process != _IMPORTED_BY or sys.platform != "linux":
        return process != _IMPORTED_BY
    try:
        fields = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return True
    return bool(int(fields[6]) & _FORKED_WITHOUT_EXEC)


@once
def _start() -> str:
    """Start the pool, undo what that does to multiprocessing and torch, and name its layer."""
    method_unset = multiprocessing.get_start_method(allow_none=True) is None
    torch = sys.modules.get("torch")
    torch_threads = torch.get_num_threads() if torch else 0
    numba.get_num_threads()
    if method_unset:
        multiprocessing.set_start_method(None, force=True)
    if torch and torch.get_num_threads() != torch_threads:
        torch.set_num_threads(torch_threads)
    return str(numba.threading_layer())


def is_safe() -> bool:
    """Whether `prange` can run now.

    GNU OpenMP kills or hangs a forked child, and workqueue aborts if two threads enter it.
    """
    if threads_forced() or threading.current_thread() is not threading.main_thread():
        return False
    if _is_fork(os.getpid()):
        return False
    return _start() != "workqueue" or threading.active_count() == 1

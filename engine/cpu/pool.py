"""When a library may use Numba's thread pool, and how to start it without side effects."""

import multiprocessing
import os
import sys
import threading
from functools import cache
from pathlib import Path

import numba

from fillox.engine.checks import one_of

_FORKED_WITHOUT_EXEC = 0x40
"""PF_FORKNOEXEC, among the flags in Linux's /proc/self/stat."""
_IMPORTED_BY = os.getpid()


def available_cores() -> int:
    """Asked on each fill, since affinity can narrow at any time."""
    limit: int = numba.config.NUMBA_NUM_THREADS
    return min(limit, len(os.sched_getaffinity(0))) if hasattr(os, "sched_getaffinity") else limit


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


@cache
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

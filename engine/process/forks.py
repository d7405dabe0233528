"""Keeps a fork from copying a lock that another thread holds, on which the child would hang.

Imports and first-time set-up take such locks, so a fork waits until they are over.
"""

import importlib
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, Generic, TypeVar

from fillox.engine.process.numba_private import compiler_lock, llvm_lock

T = TypeVar("T")

# Not one lock for all the work: two threads that import the same module would deadlock on it.
_changed = threading.Condition()
_busy_threads: list[int] = []


@contextmanager
def delaying_forks() -> Iterator[None]:
    """Another thread's fork waits until this is over."""
    with _changed:
        _busy_threads.append(threading.get_ident())
    try:
        yield
    finally:
        with _changed:
            _busy_threads.remove(threading.get_ident())
            _changed.notify_all()


def once(function: Callable[..., T]) -> Callable[..., T]:
    """`functools.cache`, for set-up that imports or takes a lock."""
    return cache(delaying_forks()(function))


@once
def imported(module: str) -> Any:
    """The way to import anything after start-up."""
    return importlib.import_module(module)


class lockless_property(Generic[T]):
    """`functools.cached_property`, without the lock that it has before Python 3.12."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> T:
        if instance is None:
            return self  # type: ignore[return-value]
        value = instance.__dict__[self._compute.__name__] = self._compute(instance)
        return value


def _others_are_idle() -> bool:
    return set(_busy_threads) <= {threading.get_ident()}


def _before_fork() -> None:
    """Also takes Numba's locks, which the host's own compiling holds and the child will need."""
    while True:
        with _changed:
            _changed.wait_for(_others_are_idle)
        compiler_lock.acquire()
        _changed.acquire()
        if _others_are_idle():
            break
        # A thread began meanwhile, and may need the compiler to finish.
        _changed.release()
        compiler_lock.release()
    llvm_lock.acquire()


def _after_fork() -> None:
    llvm_lock.release()
    _changed.release()
    compiler_lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork
    )

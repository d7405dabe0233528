"""Every Numba option, and the only ways in which the CPU back end compiles anything."""

import ctypes
import inspect
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple, ParamSpec, TypeVar, cast

import numba
from llvmlite import binding, ir
from numba import types
from numba.core.ccallback import CFunc
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import intrinsic

from fillox.engine.cpu.cache import DiskCache

P = ParamSpec("P")
R = TypeVar("R")

_STOPPING = "SIGINT", "SIGTERM", "SIGHUP"
_OPTIONS = {
    "nopython": True,
    # A caller's fastmath=True would leak into any function that did not say otherwise.
    "fastmath": False,
    "error_model": "numpy",
    "boundscheck": False,
    # Nothing allocates, so cached code can be loaded without starting Numba's runtime.
    "_nrt": False,
}


def _lock_compilers() -> None:
    global_compiler_lock.acquire()
    binding.ffi.lib._lock._lock.acquire()


def _unlock_compilers() -> None:
    binding.ffi.lib._lock._lock.release()
    global_compiler_lock.release()


# A child forked while another thread compiles would wait for these locks for ever.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_lock_compilers, after_in_parent=_unlock_compilers, after_in_child=_unlock_compilers
    )


@contextmanager
def _deferring_signals() -> Iterator[None]:
    """LLVM calls back into Python, where an exception from a signal's handler would be lost."""
    received: list[int] = []
    with ExitStack() as finish:
        finish.callback(lambda: list(map(signal.raise_signal, received)))
        if threading.current_thread() is threading.main_thread():
            for number in signal.Signals:
                if number.name in _STOPPING and callable(handler := signal.getsignal(number)):
                    finish.callback(signal.signal, number, handler)
                    signal.signal(number, lambda number, _: received.append(number))
        yield


@contextmanager
def _compiling() -> Iterator[None]:
    """Kernels have no interpreted form, so NUMBA_DISABLE_JIT is set aside while they compile."""
    with global_compiler_lock, _deferring_signals():
        disabled, numba.config.DISABLE_JIT = numba.config.DISABLE_JIT, False
        try:
            yield
        finally:
            numba.config.DISABLE_JIT = disabled


class Native(NamedTuple):
    """A compiled C function of int64 arguments. `call` releases the GIL, and takes bytes too."""

    address: int
    call: Callable[..., None]
    compiled: Any


def native(function: Callable[..., None], name: str) -> Native:
    """Compile a function of int64 arguments, or load it. `name` must identify its code.

    It must not raise or allocate: nothing could report the failure.
    """
    count = function.__code__.co_argcount
    # Functions from one factory would otherwise share a symbol.
    function.__qualname__ = name
    with _compiling():
        compiled: Any = CFunc(function, ((types.int64,) * count, types.void), {}, dict(_OPTIONS))
        compiled._cache = DiskCache(name)
        compiled.compile()
    call = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * count)(compiled.address)
    return Native(compiled.address, call, compiled)


def parallel(function: Callable[P, None]) -> Callable[P, None]:
    """Compile a `prange` function of int64 arguments, or load it. This starts Numba's pool."""
    with _compiling():
        dispatcher = numba.jit(parallel=True, nogil=True, **_OPTIONS)(function)
        dispatcher._cache = DiskCache(function.__name__)
        dispatcher.compile((types.int64,) * function.__code__.co_argcount)
        dispatcher.disable_compile()
    return cast(Callable[P, None], dispatcher)


def helper(function: Callable[P, R]) -> Callable[P, R]:
    """Make a function callable from compiled ones."""
    with _compiling():
        options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, **_OPTIONS}
        return cast(Callable[P, R], numba.jit(**options)(function))


def emitted(
    returns: types.Type = types.void,
) -> Callable[[Callable[..., ir.Value | None]], Callable[..., Any]]:
    """Make `emit(builder, *int64 values)` callable from compiled functions, with int arguments."""

    def decorate(emit: Callable[..., ir.Value | None]) -> Callable[..., Any]:
        def definition(typing_context: Any, *arguments: types.Type) -> Any:
            def generate(context: Any, builder: ir.IRBuilder, _: Any, packed: Any) -> Any:
                values = [
                    context.cast(builder, builder.extract_value(packed[0], i), kind, types.int64)
                    for i, kind in enumerate(arguments)
                ]
                result = emit(builder, *values)
                return context.get_dummy_value() if returns is types.void else result

            star = [types.StarArgTuple.from_types(arguments)] if arguments else []
            return returns(*star), generate

        # Numba cannot fold an empty *arguments.
        bare = len(inspect.signature(emit).parameters) == 1
        chosen = (lambda typing_context: definition(typing_context)) if bare else definition
        return cast(Callable[..., Any], intrinsic(chosen))

    return decorate

"""Every use of Numba and llvmlite that their public APIs do not cover.

No release of Numba is ruled out beforehand, so one that lacks any of this is named in an error.
"""

import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any, Protocol

import numba
import numpy as np
from llvmlite import binding


@contextmanager
def _relied_on() -> Iterator[None]:
    try:
        yield
    except (AttributeError, ImportError, TypeError) as error:
        raise ImportError(
            f"fillox cannot work with Numba {numba.__version__}, whose workings it does not know "
            f"({error}). Use Numba 0.63 to 0.68, or a later fillox."
        ) from error


with _relied_on():
    from numba.core.ccallback import CFunc
    from numba.core.cgutils import alloca_once, alloca_once_value, for_range, raw_memcpy
    from numba.core.compiler import CompileResult
    from numba.core.compiler_lock import global_compiler_lock as compiler_lock
    from numba.core.registry import cpu_target
    from numba.core.serialize import dumps
    from numba.misc.appdirs import user_cache_dir

    # Its public functions start the pool, and take locks that a fork can copy.
    from numba.np.ufunc import parallel as _pool

    llvm_lock = binding.ffi.lib._lock._lock
    is_compiling = compiler_lock.is_locked
    _flatten, _rebuild = CompileResult._reduce, CompileResult._rebuild

__all__ = [
    "alloca_once",
    "alloca_once_value",
    "compiler_lock",
    "for_range",
    "raw_memcpy",
    "user_cache_dir",
]

WITHOUT_RUNTIME = {"_nrt": False}
"""For code that never allocates, which can then be loaded without starting Numba's runtime."""
WITHOUT_WRAPPERS = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
"""For code that only compiled code calls."""


class Store(Protocol):
    """Keeps the code of one function."""

    def load(self) -> bytes | None: ...

    def save(self, payload: bytes) -> None: ...


class _Cache:
    """Stands in for the `_cache` of a function with one signature."""

    def __init__(self, store: Store) -> None:
        self._store = store

    @_relied_on()
    def load_overload(self, signature: object, context: Any) -> Any:
        # Numba's own would also import all of its compiler, which loaded code does not need.
        payload = self._store.load()
        return None if payload is None else _rebuild(context, *pickle.loads(payload))

    @_relied_on()
    def save_overload(self, signature: object, result: Any) -> None:
        self._store.save(dumps(_flatten(result)))


@_relied_on()
def keep_in(store: Store, function: Any) -> None:
    """Have a function that is yet to be compiled look in the store first."""
    del function._cache
    function._cache = _Cache(store)


@_relied_on()
def c_function(
    function: Callable[..., Any], arguments: Any, returns: Any, options: dict[str, Any]
) -> Any:
    """What `numba.cfunc` gives, but not yet compiled."""
    return CFunc(function, (arguments, returns), {}, dict(options))


@_relied_on()
def processor() -> tuple[str, str, str]:
    """The triple, name and features of the CPU that Numba compiles for."""
    triple, name, features = cpu_target.target_context.codegen().magic_tuple()
    return triple, name, features


@_relied_on()
def pool_limit() -> int:
    """`numba.get_num_threads`."""
    return int(
        _pool._get_num_threads() if _pool._is_initialized else numba.config.NUMBA_NUM_THREADS
    )


@_relied_on()
def set_pool_limit(threads: int) -> None:
    """`numba.set_num_threads`, once the pool has started."""
    _pool._set_num_threads(threads)


@_relied_on()
def mend_numba_cuda() -> None:
    """If numba-cuda is in use, import its module that reads `row_stack`, which NumPy 2.5 removed.

    Its first compile would, and fail.
    """
    with compiler_lock:
        if hasattr(np, "row_stack") or "numba.cuda.np" not in sys.modules:
            return
        vars(np)["row_stack"] = lambda arrays: np.vstack(arrays)
        try:
            import_module("numba.cuda.np.arrayobj")
        finally:
            del vars(np)["row_stack"]

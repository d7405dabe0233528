"""Every Numba option for the CPU, and the only ways in which fillox compiles anything for it."""

import ctypes
import inspect
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import wraps
from traceback import walk_stack
from typing import Any, NamedTuple, ParamSpec, TypeVar, cast

import numba
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, overload

from fillox.engine.process import numba_private
from fillox.engine.process.cache import CacheFile
from fillox.engine.process.forks import delaying_forks
from fillox.engine.process.numba_private import compiler_lock

P = ParamSpec("P")
R = TypeVar("R")

# A caller's fastmath=True would leak into any function that did not say otherwise.
_EXACT = {"fastmath": False, "error_model": "numpy", "boundscheck": False}
_OPTIONS = {"nopython": True, **_EXACT, **numba_private.WITHOUT_RUNTIME}


@contextmanager
def _compiling() -> Iterator[None]:
    """Kernels have no interpreted form, so NUMBA_DISABLE_JIT is set aside while they compile."""
    with delaying_forks(), compiler_lock:
        disabled, numba.config.DISABLE_JIT = numba.config.DISABLE_JIT, False
        try:
            yield
        finally:
            numba.config.DISABLE_JIT = disabled


def _is_importing() -> bool:
    return any("importlib._bootstrap" in frame.f_code.co_filename for frame, _ in walk_stack(None))


def _away_from_signals(function: Callable[P, R]) -> Callable[P, R]:
    """Run on a thread other than the main one, which is where Python runs signals' handlers.

    LLVM calls back into Python, and an exception that a handler raised in there would be lost.
    """

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        is_main = threading.current_thread() is threading.main_thread()
        # Another thread could wait for ever on a lock of this one's: the compiler's, or a module's.
        if not is_main or numba_private.is_compiling() or _is_importing():
            return function(*args, **kwargs)
        outcome: Future[R] = Future()

        def work() -> None:
            try:
                outcome.set_result(function(*args, **kwargs))
            except BaseException as error:
                outcome.set_exception(error)

        thread = threading.Thread(target=work, name="fillox")
        try:
            thread.start()
        except RuntimeError as error:
            # No thread is to be had, as at interpreter shutdown. Or a handler raised this.
            if "new thread" not in str(error):
                raise
            return function(*args, **kwargs)
        # Waiting in join alone would, if interrupted, let the interpreter exit under the thread.
        outcome.exception()
        thread.join()
        return outcome.result()

    return call


class Native(NamedTuple):
    """A compiled C function of int64 arguments. `call` releases the GIL, and takes bytes too."""

    address: int
    call: Callable[..., None]
    compiled: Any


@_away_from_signals
def native(function: Callable[..., Any], name: str, returns: types.Type = types.void) -> Native:
    """Compile a function of int64 arguments, or load it. `name` must identify its code.

    It must not raise or allocate: nothing could report the failure.
    """
    count = function.__code__.co_argcount
    # Functions from one factory would otherwise share a symbol.
    function.__qualname__ = name
    with _compiling():
        compiled = numba_private.c_function(function, (types.int64,) * count, returns, _OPTIONS)
        numba_private.keep_in(CacheFile(name), compiled)
        compiled.compile()
    call = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * count)(compiled.address)
    return Native(compiled.address, call, compiled)


@_away_from_signals
def parallel(function: Callable[P, None]) -> Callable[P, None]:
    """Compile a `prange` function of int64 arguments, or load it. This starts Numba's pool."""
    with _compiling():
        dispatcher = numba.jit(parallel=True, nogil=True, **_OPTIONS)(function)
        numba_private.keep_in(CacheFile(function.__name__), dispatcher)
        dispatcher.compile((types.int64,) * function.__code__.co_argcount)
        dispatcher.disable_compile()
    return cast(Callable[P, None], dispatcher)


def helper(function: Callable[P, R], inline: str = "never") -> Callable[P, R]:
    """Make a function callable from compiled ones. To inline it "always" saves a compile."""
    with _compiling():
        options = numba_private.WITHOUT_WRAPPERS | _OPTIONS
        return cast(Callable[P, R], numba.jit(inline=inline, **options)(function))


def link(function: Any, choose: Callable[..., Any], name: str, is_inlined: bool = True) -> None:
    """Have users' kernels compile a call of the function to what `choose(*types)` gives.

    That is compiled apart, so their options cannot reach it. Only LLVM inlines it.
    """

    def named(*arguments: types.Type) -> Any:
        chosen = choose(*arguments)
        # Cached kernels of different processes would otherwise use one symbol for different code.
        chosen.__qualname__ = name
        return chosen

    overload(function, _EXACT | {"forceinline": is_inlined}, strict=False)(named)


def linkable(function: Callable[P, R], name: str) -> Callable[P, R]:
    """As `helper`, for what `link` chooses to call, on the CPU or a GPU."""
    link(function, lambda *_: function, name)
    return function


def from_python(linked: Callable[..., R]) -> Callable[..., R]:
    """A way to call a linked function from outside compiled code."""
    with _compiling():
        compiled = numba.njit(lambda arguments: linked(*arguments))

    def call(*arguments: Any) -> R:
        with _compiling():
            return cast(R, compiled(arguments))

    return call


def emitted(
    returns: types.Type = types.void,
) -> Callable[[Callable[..., ir.Value | None]], Callable[..., Any]]:
    """Make `emit(builder, *values)` callable from compiled functions. An int becomes an int64."""

    def decorate(emit: Callable[..., ir.Value | None]) -> Callable[..., Any]:
        def definition(typing_context: Any, *arguments: types.Type) -> Any:
            def generate(context: Any, builder: ir.IRBuilder, _: Any, packed: Any) -> Any:
                values = [builder.extract_value(packed[0], i) for i in range(len(arguments))]
                for i, kind in enumerate(arguments):
                    if not isinstance(kind, types.BaseTuple):
                        values[i] = context.cast(builder, values[i], kind, types.int64)
                result = emit(builder, *values)
                return context.get_dummy_value() if returns is types.void else result

            star = [types.StarArgTuple.from_types(arguments)] if arguments else []
            return returns(*star), generate

        # Numba cannot fold an empty *arguments.
        bare = len(inspect.signature(emit).parameters) == 1
        chosen = (lambda typing_context: definition(typing_context)) if bare else definition
        return cast(Callable[..., Any], intrinsic(chosen))

    return decorate

"""IEEE's default arithmetic, whatever the thread has asked for.

`torch.set_flush_denormal(True)`, or loading a library built with fast-math, makes some threads
flush subnormal numbers to zero. That would change values, and by thread.
"""

import ctypes
import sys
from collections.abc import Callable
from functools import cache, wraps
from typing import ParamSpec, TypeVar

from llvmlite import ir
from numba import types

from fillox.engine.process.jit import Native, emitted, native
from fillox.engine.process.numba_private import alloca_once, processor

P = ParamSpec("P")
R = TypeVar("R")

DEFAULT = -1
_MXCSR_DEFAULT = 0x1F80
_INT32, _INT64 = ir.IntType(32), ir.IntType(64)


def _emit_swap(builder: ir.IRBuilder, mode: ir.Value) -> ir.Value:
    """Set this thread's mode, to DEFAULT or to an earlier result, and give the one it had."""

    def call(name: str, returns: ir.Type, *values: ir.Value) -> ir.Value:
        signature = ir.FunctionType(returns, [value.type for value in values])
        return builder.call(builder.module.declare_intrinsic(name, (), signature), values)

    wants_default, triple = builder.icmp_signed("==", mode, _INT64(DEFAULT)), processor()[0]
    if triple.startswith("x86_64"):
        register = alloca_once(builder, _INT32)
        call("llvm.x86.sse.stmxcsr", ir.VoidType(), register)
        previous, given = builder.zext(builder.load(register), _INT64), builder.trunc(mode, _INT32)
        builder.store(builder.select(wants_default, _INT32(_MXCSR_DEFAULT), given), register)
        call("llvm.x86.sse.ldmxcsr", ir.VoidType(), register)
        return previous
    if triple.startswith(("aarch64", "arm64")):
        previous = call("llvm.aarch64.get.fpcr", _INT64)
        call("llvm.aarch64.set.fpcr", ir.VoidType(), builder.select(wants_default, _INT64(0), mode))
        return previous
    return mode


swap_mode = emitted(types.int64)(_emit_swap)


@cache
def _swapper() -> Native:
    @emitted()
    def swap_at(builder: ir.IRBuilder, address: ir.Value) -> None:
        mode = builder.inttoptr(address, _INT64.as_pointer())
        builder.store(_emit_swap(builder, builder.load(mode)), mode)

    return native(lambda address: swap_at(address), "swap_float_mode")


def is_default(tiny: float = sys.float_info.min, step: float = sys.float_info.epsilon) -> bool:
    """Whether this thread keeps subnormals and rounds to nearest. Arguments prevent folding."""
    return tiny * 0.5 != 0.0 and 1.0 + step * 0.25 == 1.0 != 1.0 + step * 0.75


def call_in_default_mode(function: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
    """Run `function`, its Python arithmetic included, in the default mode; then restore."""
    if is_default():
        return function(*args, **kwargs)
    swap, mode = _swapper().call, ctypes.c_int64(DEFAULT)
    swap(ctypes.addressof(mode))
    try:
        return function(*args, **kwargs)
    finally:
        swap(ctypes.addressof(mode))


def in_default_mode(function: Callable[P, R]) -> Callable[P, R]:
    """`call_in_default_mode` as a decorator."""

    @wraps(function)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> R:
        if is_default():
            return function(*args, **kwargs)
        return call_in_default_mode(function, *args, **kwargs)

    return guarded

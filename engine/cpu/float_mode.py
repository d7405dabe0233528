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
from numba.core import cgutils

from fillox.engine.cpu.isa import instruction_set
from fillox.engine.cpu.jit import Native, emitted, native
from fillox.engine.cpu.memory import int64s_at
from fillox.engine.lanes import U32, U64, Target

P = ParamSpec("P")
R = TypeVar("R")

DEFAULT = -1
_MXCSR_DEFAULT = 0x1F80


@emitted(types.int64)
def swap_mode(builder: ir.IRBuilder, mode: ir.Value) -> ir.Value:
    """Set this thread's mode, to DEFAULT or to an earlier result, and give the one it had."""
    call, register = Target(builder).call, instruction_set().float_control
    wants_default = builder.icmp_signed("==", mode, U64(DEFAULT))
    if register == "mxcsr":
        slot = cgutils.alloca_once(builder, U32)
        call("llvm.x86.sse.stmxcsr", ir.VoidType(), slot)
        previous = builder.zext(builder.load(slot), U64)
        builder.store(
            builder.select(wants_default, U32(_MXCSR_DEFAULT), builder.trunc(mode, U32)), slot
        )
        call("llvm.x86.sse.ldmxcsr", ir.VoidType(), slot)
        return previous
    if register == "fpcr":
        previous = call("llvm.aarch64.get.fpcr", U64)
        call("llvm.aarch64.set.fpcr", ir.VoidType(), builder.select(wants_default, U64(0), mode))
        return previous
    return mode


@cache
def _swapper() -> Native:
    def swap_in_place(address: int) -> None:
        mode = int64s_at(address)
        mode[0] = swap_mode(mode[0])

    return native(swap_in_place, "swap_float_mode")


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

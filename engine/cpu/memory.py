"""Raw addresses in compiled code. Sizes are bytes; nothing is checked."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from fillox.engine.core.buffer import address_of
from fillox.engine.core.dtypes import Array
from fillox.engine.ir.lanes import F32, F64, U8, U32, U64, Target
from fillox.engine.process.jit import emitted
from fillox.engine.process.numba_private import alloca_once, raw_memcpy

CACHE_LINE = 64
PREFETCH_BYTES = 1 << 12


def aligned(size: int) -> Array:
    """Scratch space for compiled code, from the start of a cache line."""
    space = np.empty(size + CACHE_LINE, np.uint8)
    return space[-address_of(space) % CACHE_LINE :]


def pointer(builder: ir.IRBuilder, address: ir.Value, kind: ir.Type, offset: int = 0) -> ir.Value:
    return builder.inttoptr(builder.add(address, U64(offset)), kind.as_pointer())


def _items_at(item: types.Type, kind: ir.Type) -> Callable[[int], Any]:
    """A function from an address to a pointer that compiled code can index."""
    return emitted(types.CPointer(item))(lambda builder, address: pointer(builder, address, kind))


int64s_at, uint32s_at = _items_at(types.int64, U64), _items_at(types.uint32, U32)
float64s_at, float32s_at = _items_at(types.float64, F64), _items_at(types.float32, F32)


@emitted()
def call(builder: ir.IRBuilder, function: ir.Value, *arguments: ir.Value) -> None:
    """Call a `jit.Native` by its address, so that the caller is compiled only once."""
    signature = ir.FunctionType(ir.VoidType(), [U64] * len(arguments))
    builder.call(builder.inttoptr(function, signature.as_pointer()), arguments)


@emitted()
def copy(builder: ir.IRBuilder, to: ir.Value, source: ir.Value, size: ir.Value) -> None:
    raw_memcpy(builder, pointer(builder, to, U8), pointer(builder, source, U8), size, 1)


@emitted(types.int64)
def fetch_and_add(builder: ir.IRBuilder, address: ir.Value, amount: ir.Value) -> ir.Value:
    return builder.atomic_rmw("add", pointer(builder, address, U64), amount, "monotonic")


def emit_prefetch(builder: ir.IRBuilder, address: ir.Value, writes: bool = True) -> None:
    """Start to load a line that is about to be used. Any address is safe."""
    line = pointer(builder, address, U8)
    Target(builder).call("llvm.prefetch.p0", ir.VoidType(), line, U32(int(writes)), U32(3), U32(1))


prefetch = emitted()(emit_prefetch)


@emitted()
def fence(builder: ir.IRBuilder) -> None:
    """Make earlier non-temporal stores visible to other threads."""
    builder.fence("seq_cst")


def emit_stack_space(builder: ir.IRBuilder, size: int) -> ir.Value:
    space = alloca_once(builder, U8, size)
    space.align = CACHE_LINE
    return builder.ptrtoint(space, U64)


@emitted()
def align_stack(builder: ir.IRBuilder) -> None:
    """Unless something on it is aligned, LLVM spills vectors across cache lines."""
    builder.asm(
        ir.FunctionType(ir.VoidType(), [U64]), "", "r", [emit_stack_space(builder, 1)], True
    )


def stack_space(size: int) -> Callable[[], Any]:
    """A function that gives the address of `size` bytes on its caller's stack."""
    return emitted(types.int64)(lambda builder: emit_stack_space(builder, size))

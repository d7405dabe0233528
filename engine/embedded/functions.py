"""What a sampler and a filler compile to, for given types of arguments."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import from_dtype, types

from fillox.engine.core.dtypes import DType
from fillox.engine.cpu.kernels import run_function
from fillox.engine.cpu.memory import PREFETCH_BYTES, copy, stack_space
from fillox.engine.embedded.calls import Call, require, require_count
from fillox.engine.embedded.draws import Draws, returned_dtype
from fillox.engine.embedded.targets import target_of
from fillox.engine.ir.lanes import BOOL, U64, Lanes
from fillox.engine.ir.spec import KernelSpec
from fillox.engine.process.float_mode import DEFAULT, swap_mode
from fillox.engine.process.jit import emitted, helper

Implementation = Callable[..., Any]
CHUNK = 1024
"""Elements that are made at a time, where they cannot be made in place."""


def _gathered(builder: ir.IRBuilder, kind: ir.Type, items: list[Lanes]) -> ir.Value:
    aggregate = kind(None)
    for i, item in enumerate(items):
        aggregate = builder.insert_value(aggregate, item.value, i)
    return aggregate


def require_row(out: Any, dtype: DType) -> None:
    is_row = isinstance(out, types.Array) and out.ndim == 1 and out.mutable
    require(is_row and out.dtype == from_dtype(dtype), "out", f"a writable 1-D {dtype} array", out)


class Functions:
    """Those of any element-wise rule but `Categorical`."""

    def __init__(self, kind: Any, dtype: DType) -> None:
        self._draws, self._dtype = Draws(kind, dtype), dtype

    def _call(self, key: Any, index: Any, *parameters: Any) -> tuple[Call, Any]:
        """The call, and a function that says whether its arguments are valid."""
        draws = self._draws
        call = Call(key, index, dict(zip(draws.defaults, parameters, strict=False)))

        def accepts(builder: ir.IRBuilder, arguments: ir.Value) -> ir.Value:
            _, index, given = call.read(target := target_of(builder), arguments)
            return draws.accepts(index, draws.scalars(target, given)).value

        return call, emitted(types.boolean)(accepts)

    def sampler(self, *given: Any) -> Implementation:
        draws, dtype, invalid = self._draws, returned_dtype(self._dtype), self._draws.invalid
        require_count(given, "key index", draws.defaults)
        call, accepts = self._call(*given)

        @emitted(from_dtype(dtype))
        def draw(builder: ir.IRBuilder, arguments: ir.Value) -> ir.Value:
            seed, index, given = call.read(target := target_of(builder), arguments)
            values = draws.components_at(call.generator, seed, index, draws.scalars(target, given))
            if dtype.kind == "c":
                return _gathered(builder, ir.LiteralStructType([x.kind for x in values]), values)
            kind = BOOL if dtype.kind == "b" else ir.IntType(8 * dtype.itemsize)
            return (values[0] if values[0].is_float else values[0].resize(kind)).value

        return lambda *arguments: draw(arguments) if accepts(arguments) else invalid

    def filler(self, *given: Any) -> Implementation:
        draws, itemsize, invalid = self._draws, self._dtype.itemsize, self._draws.invalid
        require_count(given, "out key start", draws.defaults)
        require_row(given[0], self._dtype)
        (call, accepts), size, each = self._call(*given[1:]), draws.size, draws.components
        kernel = helper(run_function(KernelSpec(call.generator, draws.formula)), inline="always")
        spare_chunk = stack_space(CHUNK * itemsize)

        @emitted(types.UniTuple(types.uint64, draws.formula.arguments))
        def for_kernel(builder: ir.IRBuilder, arguments: ir.Value) -> ir.Value:
            (high, low), _, given = call.read(target := target_of(builder), arguments)
            items = [low, high, *draws.scalars(target, given)]
            return _gathered(builder, ir.ArrayType(U64, len(items)), items)

        def fill(*arguments: Any) -> None:
            out, start, mode = arguments[0], np.int64(arguments[2]), swap_mode(DEFAULT)
            to, count, stride = np.int64(out.ctypes.data), out.size, out.strides[0]
            if not accepts(arguments[1:]) or count > size - start:
                for i in range(count):
                    out[i] = invalid
            else:
                # One call of the kernel serves both cases, so that it is compiled once.
                is_direct, spare, done = stride == itemsize, spare_chunk(), 0
                while done < count:
                    length = count if is_direct else min(CHUNK, count - done)
                    where, first = to if is_direct else spare, (start + done) * each
                    kernel(
                        where, first, length * each, for_kernel(arguments[1:]), 0, PREFETCH_BYTES
                    )
                    for i in range(0 if is_direct else length):
                        copy(to + (done + i) * stride, spare + i * itemsize, itemsize)
                    done += length
            swap_mode(mode)

        return fill

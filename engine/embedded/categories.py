"""`Categorical`'s sampler and filler, whose parameter is a row of weights."""

import math
from dataclasses import MISSING
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from fillox.engine.core.dtypes import DType
from fillox.engine.core.part import MAX_ELEMENTS
from fillox.engine.elementwise.categorical import Categorical
from fillox.engine.elementwise.counting import largest_count
from fillox.engine.elementwise.lanewise import as_whole
from fillox.engine.elementwise.uniform import Uniform
from fillox.engine.embedded.calls import dtype_of, require, require_count
from fillox.engine.embedded.draws import invalid_value, returned_dtype
from fillox.engine.embedded.functions import CHUNK, Functions, Implementation, require_row
from fillox.engine.embedded.targets import target_of
from fillox.engine.process.float_mode import DEFAULT, swap_mode
from fillox.engine.process.jit import emitted, helper, linkable
from fillox.engine.tensor import resolve


class CategoricalFunctions:
    """Its uniform is that of a float64 `Uniform()`."""

    def __init__(self, dtype: DType) -> None:
        resolve(Categorical([1]), (), dtype)
        self._uniforms, self._dtype = Functions(Uniform, np.dtype(np.float64)), dtype
        self._invalid = invalid_value(returned_dtype(dtype), is_count=True)

    def _sums(self, weights: Any) -> tuple[Any, Any]:
        """Functions that add one scaled weight to a sum, and that find the scale and the total."""
        is_row = isinstance(weights, types.Array) and weights.ndim == 1
        require(is_row, "weights", "a 1-D array", weights)
        dtype, most = dtype_of("each weight", weights.dtype), largest_count(self._dtype)

        @emitted(types.float64)
        def with_weight(builder: ir.IRBuilder, given: ir.Value) -> ir.Value:
            target = target_of(builder)
            total, weight, scale = (
                target.scalar(builder.extract_value(given, i)) for i in range(3)
            )
            return (total + as_whole(weight, dtype).real * scale).value

        def measured(weights: Any) -> tuple[float, float]:
            """The total is 0 if they are not valid."""
            scale, total = 1.0, 0.0
            for k in range(weights.size):
                weight = with_weight((0.0, weights[k], 1.0))
                if not 0.0 <= weight < math.inf or k > most:
                    return scale, total
                # To scale small weights up as well would change no rounding.
                while with_weight((0.0, weights[k], scale)) >= 1.0:
                    scale = math.ldexp(scale, -1)
            for k in range(weights.size):
                total = with_weight((total, weights[k], scale))
            return scale, total

        return with_weight, linkable(measured, f"measured_{self._dtype}")

    def sampler(self, *given: Any) -> Implementation:
        require_count(given, "key index", {"weights": MISSING})
        uniform = linkable(self._uniforms.sampler(*given[:2]), "uniform")
        (with_weight, measured), invalid = self._sums(given[2]), self._invalid
        as_stored = invalid.dtype.type

        def sample(*arguments: Any) -> Any:
            key, index, weights = arguments
            u, (scale, total), running = uniform(key, index), measured(weights), 0.0
            for k in range(weights.size if total else 0):
                running = with_weight((running, weights[k], scale))
                if running / total > u:
                    return as_stored(k)
            return invalid

        return sample

    def filler(self, *given: Any) -> Implementation:
        require_count(given, "out key start", {"weights": MISSING})
        require_row(given[0], self._dtype)
        fill_uniforms = self._uniforms.filler(types.float64[::1], given[1], types.int64)
        uniforms = linkable(fill_uniforms, "uniforms")
        (with_weight, measured), invalid = self._sums(given[3]), self._invalid

        def fill(*arguments: Any) -> None:
            out, key, start, weights = arguments
            sums, chunk, mode = np.empty(weights.size), np.empty(CHUNK), swap_mode(DEFAULT)
            (scale, total), running = measured(weights), 0.0
            for k in range(weights.size):
                running = with_weight((running, weights[k], scale))
                sums[k] = running / total
            is_valid = total > 0 and 0 <= np.int64(start) <= MAX_ELEMENTS - out.size
            for i in range(out.size):
                if i % CHUNK == 0:
                    uniforms(chunk[: min(CHUNK, out.size - i)], key, np.int64(start) + i)
                out[i] = _count_up_to(sums, chunk[i % CHUNK]) if is_valid else invalid
            swap_mode(mode)

        return fill


@helper
def _count_up_to(sums: Any, u: float) -> int:
    """A binary search with no branch to mispredict. The last sum is 1, so more than u."""
    first, count = 0, sums.size
    while count > 1:
        half = count >> 1
        first += half * (sums[first + half - 1] <= u)
        count -= half
    return first

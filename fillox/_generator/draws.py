"""A generator's next values of one kind. Whatever is refused leaves every position as it was."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from fillox._buffers.parameters import with_arrays
from fillox._fill import sample
from fillox._generator.bit_generator import Fillox, stream_name
from fillox._untraced import shielded
from fillox.engine.core.buffer import array_buffer
from fillox.engine.core.dtypes import Array, DType
from fillox.engine.core.part import MAX_ELEMENTS, Shape, as_shape, everything, following
from fillox.engine.dispatch import prepare, require_valid, run
from fillox.engine.elementwise.parameters import Local
from fillox.engine.structured.dirichlet import Dirichlet
from fillox.engine.structured.permutation import Permutation
from fillox.engine.tensor import Tensor, work_for

FLOAT64, INT64 = np.dtype(np.float64), np.dtype(np.int64)
_PLAIN = {float, int}
_AHEAD = 256
"""Values that are made at once when single ones are asked for again. A few would cost the same."""


def plain(parameter: Any) -> Any:
    """A Python number, or an array of rank 1 or more."""
    if type(parameter) in _PLAIN:
        return parameter
    return array if (array := np.asarray(parameter)).ndim else array.item() + 0


def draw(
    source: Fillox,
    kind: Any,
    parameters: Sequence[Any],
    size: Any,
    dtype: DType = FLOAT64,
    out: Any = None,
) -> Any:
    """An array, or as in NumPy a Python number if nothing gives it a shape."""
    shapes: list[Shape] = []
    if not _PLAIN.issuperset(map(type, parameters)):
        parameters = list(map(plain, parameters))
        shapes = [x.shape for x in parameters if isinstance(x, np.ndarray)]
        parameters = [Local(x) if isinstance(x, np.ndarray) else x for x in parameters]
    if out is not None:
        _require_output(out, size, dtype)
    elif size is not None or shapes:
        out = np.empty(np.broadcast_shapes(*shapes) if size is None else size, dtype)
    else:
        return _one(source, kind, parameters, dtype)
    return write(source, kind(*parameters) if shapes else _rule(kind, *parameters), out)


@lru_cache(maxsize=64)
def _rule(kind: Any, *parameters: float) -> Any:
    """One that is used again still has its program."""
    return kind(*parameters)


def _require_output(out: Any, size: Any, dtype: DType) -> None:
    is_array = isinstance(out, np.ndarray) and out.dtype == dtype and out.flags.behaved
    if not (is_array and out.flags.forc and (size is None or as_shape(size) == out.shape)):
        raise ValueError("out does not suit.")


def write(source: Fillox, rule: Any, out: Array) -> Array:
    """The rule's arrays must be `Local`."""
    shielded(_write)(source, rule, out if out.ndim else out[None])
    return out


def _write(source: Fillox, rule: Any, out: Array) -> None:
    buffer, work = array_buffer(out), work_for(rule, out.shape, out.dtype)
    if type(work) is Tensor and rule._arrays:
        require_valid(work := with_arrays(work, buffer), buffer, everything(out.shape), None)
    key, start = source._claim(type(rule).__name__, out.size)
    run(prepare(work, key, buffer, following(start, out.shape)), None)


def _one(source: Fillox, kind: Any, parameters: Sequence[Any], dtype: DType) -> Any:
    name, wanted = kind.__name__, (parameters, dtype)
    with source.lock:
        position = source._positions.get(name, 0)
        latest, first, values = source._ahead.get(name, (None, 0, ()))
        if latest != wanted or position - first >= len(values):
            out = np.empty(_AHEAD if latest == wanted else 1, dtype)
            shielded(_peek)(source, kind(*parameters), position, out)
            latest, first, values = source._ahead[name] = wanted, position, out.tolist()
        source._positions[name] = position + 1
    return values[position - first]


def _peek(source: Fillox, rule: Any, start: int, out: Array) -> None:
    key, part = source._key_for(type(rule).__name__, start + out.size), following(start, out.shape)
    run(prepare(work_for(rule, out.shape, out.dtype), key, array_buffer(out), part), None)


def permutations(source: Fillox, shape: Shape, count: int | None = None) -> Array:
    """The first `count` of each line. Each call has a stream of its own."""
    shape = as_shape(shape)
    name = stream_name(f"Permutation.{source._claim('Permutation', 1)[1]}")
    return sample(shape, Permutation(), seed=source._stream, name=name, index=np.s_[..., :count])


def dirichlets(source: Fillox, alpha: Any, shape: Shape) -> Array:
    if np.ndim(alpha) != 1:
        raise ValueError("alpha must be one row.")
    rule, rows, length = Dirichlet(np.asarray(alpha)), math.prod(shape), len(alpha)
    first = source._claim("Dirichlet", rows * length, length)[1] // length
    whole, name = (MAX_ELEMENTS // length, length), stream_name("Dirichlet")
    index = range(first, first + rows)
    drawn = sample(whole, rule, seed=source._stream, name=name, dtype=FLOAT64, index=index)
    return drawn.reshape(*shape, length)

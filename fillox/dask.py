"""Lazy Dask arrays whose values do not depend on their chunks."""

import math
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from inspect import signature
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from fillox import _fill
from fillox._buffers.parameters import sliceable
from fillox.engine.binding import require_broadcast
from fillox.engine.core.checks import within
from fillox.engine.core.dtypes import Array, DType, as_dtype
from fillox.engine.core.part import Shape, ShapeLike, as_shape, everything
from fillox.engine.core.stream import Name, Seed, Stream, as_stream
from fillox.engine.elementwise.components import sets_variance
from fillox.engine.elementwise.parameters import Local
from fillox.engine.elementwise.rows import Rowwise
from fillox.engine.rules import Rule
from fillox.engine.tensor import Tensor, resolve

try:
    import dask.array as da
    from dask import config
    from dask.array.core import normalize_chunks
    from dask.utils import parse_bytes
except ImportError as error:
    raise ImportError("fillox.dask needs Dask: pip install 'fillox[dask]'") from error

__all__ = ["sample"]


@dataclass(frozen=True)
class _Source:
    """Looks to Dask like an array in storage. Reading a part generates it."""

    rule: Rule
    shape: Shape
    dtype: DType
    stream: Stream

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __getitem__(self, index: Any) -> Array:
        # Dask already runs a task on each core.
        options: dict[str, Any] = {"dtype": self.dtype, "index": index, "threads": 1}
        return _fill.sample(self.shape, self.rule, seed=self.stream, **options)


def sample(
    shape: ShapeLike,
    rule: Rule,
    *,
    seed: Seed,
    name: Name = "",
    dtype: Any = None,
    chunks: Any = "auto",
) -> da.Array:
    """A lazy Dask array equal to `fillox.sample`, under any chunking and scheduler.

    The arguments are checked now, but for the elements of array parameters, which are read chunk by
    chunk. Equal arguments give equal task names, in any process.

    Parameters
    ----------
    shape, rule, seed, name, dtype
        As in `fillox.sample`. A rule's parameter can be a Dask array.
    chunks : optional
        As in `dask.array.from_array`.

    Examples
    --------
    >>> lazy = fx.dask.sample((8, 4), fx.Normal(), seed=42, chunks=(2, 4))
    >>> np.array_equal(lazy.compute(), fx.sample((8, 4), fx.Normal(), seed=42))
    True
    """
    tensor = resolve(rule, as_shape(shape), None if dtype is None else as_dtype(dtype))
    given = {x: sliceable(x, getattr(tensor.distribution, x)) for x in tensor.distribution._arrays}
    if arrays := {name: da.asarray(x) for name, x in given.items()}:  # type: ignore[no-untyped-call]
        require_broadcast(tensor.staged, everything(tensor.shape), local=True)
    limit = _auto_chunk_bytes(tensor) if isinstance(chunks, str) and chunks == "auto" else None
    if limit and arrays:
        chunks = _chunks_of(tensor, arrays)
    try:
        chunks = normalize_chunks(chunks, tensor.shape, limit, tensor.dtype)  # type: ignore[no-untyped-call]
    except ZeroDivisionError:
        if 0 not in tensor.shape:
            raise ValueError(f"chunks must be 1 or more, or -1 for all, got {chunks!r}.") from None
        # Dask cannot size automatic chunks of some empty shapes.
        chunks = -1
    if arrays and 0 not in tensor.shape:
        return _reading(tensor, arrays, as_stream(seed, name), chunks)
    # A distribution does not say that its variance is to be shared between two components.
    sent = rule if tensor.dtype.kind == "c" and sets_variance(rule) else tensor.distribution
    source = _Source(sent, tensor.shape, tensor.dtype, as_stream(seed, name))
    token = sha256(repr((source, tensor.distribution, chunks)).encode()).hexdigest()[:32]
    array: da.Array = da.from_array(  # type: ignore[no-untyped-call]
        source,
        chunks,
        name=f"fillox-sample-{token}",
        fancy=False,
        meta=np.empty((0,) * source.ndim, tensor.dtype),
        inline_array=True,
    )
    return array


def _axes(tensor: Tensor, array: da.Array) -> list[int]:
    """The whole's axis for each of the array's. A row's is -1."""
    axes = list(range(len(tensor.staged._part_read(everything(tensor.shape)).whole)))
    if isinstance(tensor.distribution, Rowwise):
        axes[-1] = -1
    return axes[len(axes) - array.ndim :]


def _chunks_of(tensor: Tensor, arrays: dict[str, da.Array]) -> tuple[Any, ...]:
    """Along each axis that some array is cut on, its chunks."""
    pairs = (pair for x in arrays.values() for pair in zip(_axes(tensor, x), x.chunks, strict=True))
    cuts = {axis: chunks for axis, chunks in pairs if len(chunks) > 1}
    return tuple(cuts.get(axis, "auto") for axis in range(len(tensor.shape)))


def _chunk(
    maker: Any, names: list[str], shape: Shape, options: dict[str, Any], *given: Any
) -> Array:
    """It is given a chunk of each array, and then its own bounds along each axis."""
    index = tuple(slice(*bounds.item()) for bounds in given[len(names) :])
    rule = maker(**{name: Local(x) for name, x in zip(names, given, strict=False)})
    with within(f"the chunk that starts at {[cut.start for cut in index]}"):
        return _fill.sample(shape, rule, index=index, threads=1, **options)


def _reading(tensor: Tensor, arrays: dict[str, da.Array], stream: Stream, chunks: Any) -> da.Array:
    """Each chunk reads only the same chunk of each array."""
    operands: list[Any] = []
    for array in arrays.values():
        axes = zip(_axes(tensor, array), array.shape, strict=True)
        cuts = tuple(-1 if axis < 0 or size == 1 else chunks[axis] for axis, size in axes)
        operands += array.rechunk(cuts), _axes(tensor, array)  # type: ignore[no-untyped-call]
    for axis, sizes in enumerate(chunks):
        bounds = np.array(list(pairwise(accumulate(sizes, initial=0))), "i8, i8")
        operands += da.from_array(bounds, 1), [axis]  # type: ignore[no-untyped-call]
    kind, given = type(tensor.distribution), vars(tensor.distribution)
    maker = partial(kind, **{x: given[x] for x in signature(kind).parameters if x not in arrays})
    return da.blockwise(  # type: ignore[no-untyped-call, no-any-return]
        partial(_chunk, maker, list(arrays), tensor.shape, {"seed": stream, "dtype": tensor.dtype}),
        range(len(chunks)),
        *operands,
        token="fillox-sample",
        adjust_chunks=dict(enumerate(chunks)),
        align_arrays=False,
        concatenate=True,
        meta=np.empty((0,) * len(chunks), tensor.dtype),
    )


def _auto_chunk_bytes(tensor: Tensor) -> int:
    """Dask takes a second for each million chunks along an axis, so a very long one gets fewer."""
    usual = parse_bytes(config.get("array.chunk-size"))
    if max(tensor.shape, default=0) <= 1 << 30:
        return usual
    return max(usual, math.prod(tensor.shape) * tensor.dtype.itemsize >> 20)

"""Lazy Dask arrays whose values do not depend on their chunks."""

import math
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

import numpy as np

from fillox import _fill
from fillox.engine.core.dtypes import Array, DType, as_dtype
from fillox.engine.core.part import Shape, as_shape
from fillox.engine.core.stream import Name, Seed, Stream, as_stream
from fillox.engine.elementwise.components import sets_variance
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
    shape: Any, rule: Rule, *, seed: Seed, name: Name = "", dtype: Any = None, chunks: Any = "auto"
) -> da.Array:
    """A lazy Dask array equal to `fillox.sample`, under any chunking and scheduler.

    `chunks` is as in `dask.array.from_array`. The other arguments are those of `fillox.sample`,
    and are checked now. Equal arguments give equal task names, in any process.
    """
    tensor = resolve(rule, as_shape(shape), None if dtype is None else as_dtype(dtype))
    limit = _auto_chunk_bytes(tensor) if isinstance(chunks, str) and chunks == "auto" else None
    try:
        chunks = normalize_chunks(chunks, tensor.shape, limit, tensor.dtype)  # type: ignore[no-untyped-call]
    except ZeroDivisionError:
        if 0 not in tensor.shape:
            raise ValueError(f"chunks must be 1 or more, or -1 for all, got {chunks!r}.") from None
        # Dask cannot size automatic chunks of some empty shapes.
        chunks = -1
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


def _auto_chunk_bytes(tensor: Tensor) -> int:
    """Dask takes a second for each million chunks along an axis, so a very long one gets fewer."""
    usual = parse_bytes(config.get("array.chunk-size"))
    if max(tensor.shape, default=0) <= 1 << 30:
        return usual
    return max(usual, math.prod(tensor.shape) * tensor.dtype.itemsize >> 20)

"""`fill` and `sample`: check everything, then hand over to one back end."""

import sys
from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np

from fillox._buffers.host import fill_array
from fillox._buffers.request import Request, as_threads
from fillox._untraced import untraced
from fillox.engine.cpu.float_mode import in_default_mode
from fillox.engine.distributions.base import Rule
from fillox.engine.dtypes import Array, as_dtype
from fillox.engine.forks import imported
from fillox.engine.part import as_shape, select
from fillox.engine.stream import Seed, as_stream
from fillox.engine.tensor import resolve

Out = TypeVar("Out")


@untraced
@in_default_mode
def fill(
    out: Out,
    rule: Rule,
    *,
    seed: Seed,
    name: str = "",
    shape: Any = None,
    index: Any = None,
    threads: int | None = None,
) -> Out:
    """Fill `out` in place, and return it.

    Parameters
    ----------
    out : array
        A NumPy array or memmap, a torch tensor, or a writable CUDA array, with any strides.
    rule : Rule
        A distribution, a scheme, or any object whose `resolve(shape)` gives a distribution.
    seed : int, Stream or numpy.random.Generator
        An int in [0, 2**128). A generator gives up one seed, so successive calls differ.
    name : str
        Picks an independent stream of the seed. Give each tensor its own.
    shape, index : optional
        `out` is the part at `index` of a whole tensor of `shape`, which need never exist. Each
        axis takes an int, a slice or a 1-D array of ints.
    threads : int, optional
        The most CPU threads to use. It never changes a value.
    """
    request = Request(rule, seed, name, shape, index, as_threads(threads))
    if isinstance(out, np.ndarray):
        fill_array(out, request)
    elif isinstance(out, getattr(sys.modules.get("torch"), "Tensor", ())):
        imported("fillox._buffers.tensor").fill_tensor(out, request)
    elif isinstance(getattr(out, "__cuda_array_interface__", None), Mapping):
        imported("fillox._buffers.device").fill_device(out, request)
    else:
        raise TypeError(
            "out must be a NumPy array, a torch tensor or a writable CUDA array, "
            f"got {type(out).__name__}. For a new array use fillox.sample."
        )
    return out


@untraced
@in_default_mode
def sample(
    shape: Any,
    rule: Rule,
    *,
    seed: Seed,
    name: str = "",
    dtype: Any = None,
    index: Any = None,
    threads: int | None = None,
) -> Array:
    """A new NumPy array that holds a tensor of `shape`, or its part at `index`.

    `dtype` is float32 by default, but int64 for `Integers`, bool for `Bernoulli` and uint32 for
    `Bits`. The other arguments are those of `fill`.
    """
    part = select(as_shape(shape), index)
    tensor = resolve(rule, part.whole, None if dtype is None else as_dtype(dtype))
    threads = as_threads(threads)
    out = np.empty(part.shape, tensor.dtype)
    tensor.writer(as_stream(seed, name), threads)(out, part)
    return out

"""Draws inside your own `@njit` and `cuda.jit` kernels, with the bytes of `fillox.fill`."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from fillox.engine.core.checks import brief
from fillox.engine.core.dtypes import DType, as_dtype
from fillox.engine.core.stream import Name, Seed, as_key
from fillox.engine.cpu.isa import instruction_set
from fillox.engine.elementwise.base import Elementwise
from fillox.engine.elementwise.categorical import Categorical
from fillox.engine.embedded.calls import as_tuple
from fillox.engine.embedded.categories import CategoricalFunctions
from fillox.engine.embedded.draws import returned_dtype
from fillox.engine.embedded.functions import Functions
from fillox.engine.process.float_mode import in_default_mode
from fillox.engine.process.forks import delaying_forks
from fillox.engine.process.jit import from_python, link
from fillox.engine.process.numba_private import mend_numba_cuda
from fillox.engine.rules import Distribution

__all__ = ["filler", "key", "sampler"]


def key(seed: Seed, name: Name = "") -> tuple[np.uint64, ...]:
    """A stream, as a plain value to pass to a kernel. Another seed or name compiles nothing.

    Parameters
    ----------
    seed, name
        As in `fillox.fill`. A `Stream`'s generator and rounds are in the key's Numba type.

    Examples
    --------
    >>> fx.numba.key(42, "paths") == fx.numba.key(fx.Stream(42).child("paths"))
    True
    """
    return as_tuple(as_key(seed, name))


def sampler(rule: type[Distribution], /, dtype: Any = None) -> Callable[..., Any]:
    """A function `(key, index, *parameters)` for `@njit` and `cuda.jit`, which gives one element.

    It is element `index` of `fillox.sample` under that key's seed and name. The parameters come in
    the order of the rule's, and keep their defaults. If one is invalid, or the index is not in
    [0, 2**58), it gives NaN, or -1 for counts and integer dtypes.

    Parameters
    ----------
    rule : type
        The class of an element-wise distribution, such as `fillox.Normal`.
    dtype : optional
        As in `fillox.sample`. A float narrower than float32 is rounded, and returned in a float32.

    Examples
    --------
    >>> normal = fx.numba.sampler(fx.Normal, "float64")
    >>> x = fx.sample(9, fx.Normal(0.0, 0.1), seed=42, dtype="float64")
    >>> normal(fx.numba.key(42), 5, 0.0, 0.1) == float(x[5])
    True
    """
    with delaying_forks():
        mend_numba_cuda()
    return _function("sampler", rule, _checked(rule, dtype))


def filler(rule: type[Distribution], /, dtype: Any = None) -> Callable[..., None]:
    """A function `(out, key, start, *parameters)` for `@njit`, which fills at vector speed.

    The 1-D array `out` gets the elements from `start` on. All else is as for `sampler`.

    Parameters
    ----------
    rule : type
        The class of an element-wise distribution.
    dtype : optional
        That of `out`. By default it is that of `fillox.sample`.

    Examples
    --------
    >>> fx.numba.filler(fx.Poisson)(row := np.empty(3, np.int64), fx.numba.key(42), 6, 4.0)
    >>> np.array_equal(row, fx.sample(9, fx.Poisson(4.0), seed=42)[6:])
    True
    """
    if returned_dtype(dtype := _checked(rule, dtype)) != dtype:
        raise TypeError(f"Numba has no arrays of {dtype}, so a filler cannot. Use float32.")
    # To link a cached kernel into another, LLVM must be ready for its assembly.
    instruction_set()
    return _function("filler", rule, dtype)


def _checked(rule: Any, dtype: Any) -> DType:
    if not isinstance(rule, type):
        raise TypeError(
            "rule must be the class of an element-wise distribution, such as fillox.Normal, whose "
            f"parameters then go in each call. Got {brief(rule)}."
        )
    if not issubclass(rule, Elementwise | Categorical):
        raise TypeError(f"rule must be an element-wise distribution, and {rule.__name__} is not.")
    # Constant's depends on its value.
    default = rule._default_dtype if isinstance(rule._default_dtype, np.dtype) else np.float32
    return as_dtype(default if dtype is None else dtype)


class _Function:
    def __init__(self, role: str, rule: type, dtype: DType) -> None:
        self._made_by = globals()[role], (rule, dtype.name)
        self.__name__ = f"{role}_{rule.__name__}_{dtype}"
        made = CategoricalFunctions(dtype) if rule is Categorical else Functions(rule, dtype)
        link(self, in_default_mode(getattr(made, role)), self.__name__, role == "sampler")
        self._compiled = from_python(self)

    def __call__(self, *arguments: Any) -> Any:
        return self._compiled(*arguments)

    def __reduce__(self) -> Any:
        return self._made_by

    def __repr__(self) -> str:
        maker, (rule, dtype) = self._made_by
        return f"fillox.numba.{maker.__name__}({rule.__name__}, {dtype!r})"


_function = cache(_Function)

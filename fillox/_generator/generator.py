"""NumPy's `Generator`, with each method that has a rule run on fillox's kernels."""

import copy
import operator
from collections.abc import Callable, MutableSequence
from functools import cache, wraps
from typing import Any, Self

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from fillox._generator.bit_generator import Fillox
from fillox._generator.choices import places
from fillox._generator.draws import INT64, dirichlets, draw, permutations, plain
from fillox.engine.core.dtypes import DType, as_dtype
from fillox.engine.core.part import as_shape
from fillox.engine.elementwise.beta import Beta
from fillox.engine.elementwise.binomial import Binomial
from fillox.engine.elementwise.bits import Bits
from fillox.engine.elementwise.exponential import Exponential
from fillox.engine.elementwise.gamma import ChiSquare, Gamma
from fillox.engine.elementwise.geometric import Geometric
from fillox.engine.elementwise.hazards import Pareto, Rayleigh, Weibull
from fillox.engine.elementwise.integers import Integers
from fillox.engine.elementwise.located import Cauchy, Gumbel, Laplace, Logistic
from fillox.engine.elementwise.log_normal import LogNormal
from fillox.engine.elementwise.normal import Normal
from fillox.engine.elementwise.poisson import NegativeBinomial, Poisson
from fillox.engine.elementwise.student_t import StudentT
from fillox.engine.elementwise.uniform import Uniform


def default_rng(seed: Any = None) -> np.random.Generator:
    """A `numpy.random.Generator` that runs on fillox's kernels, with the same values everywhere.

    Methods that have no rule in fillox run NumPy's code on fillox's bits, and so do parameters that
    only NumPy takes, such as NaN. Their values can change with NumPy's version.

    Parameters
    ----------
    seed : optional
        Whatever `numpy.random.default_rng` or `fillox.fill` takes. None is a fresh seed from the
        operating system. One of these generators is returned as it is. Any other gives up a seed.

    Examples
    --------
    >>> rng = fx.default_rng(0)
    >>> halves = [*rng.normal(size=3), *rng.normal(size=3)]
    >>> np.array_equal(halves, fx.default_rng(0).normal(size=6))
    True
    """
    if isinstance(seed, Generator):
        return seed
    given = seed.bit_generator if isinstance(seed, np.random.Generator) else seed
    return Generator(given if isinstance(given, Fillox) else Fillox(seed))


def _or_numpys(method: Callable[..., Any]) -> Any:
    """What fillox refuses goes to NumPy, which raises its own error or else takes it."""

    @wraps(method)
    def call(self: "Generator", *args: Any, **kwargs: Any) -> Any:
        try:
            return method(self, *args, **kwargs)
        except (TypeError, ValueError):
            pass
        return getattr(self._numpys, method.__name__)(*args, **kwargs)

    return call


@cache
def _float(dtype: Any) -> DType:
    found: DType = np.dtype(dtype)
    if found.char not in "fd":
        raise TypeError("NumPy's methods take only float32 and float64.")
    return as_dtype(found)


class Generator(np.random.Generator):
    # Its methods' own errors are never seen, and their documentation is NumPy's.

    def __init__(self, bit_generator: Fillox) -> None:
        super().__init__(bit_generator)
        self._bits, self._numpys = bit_generator, np.random.Generator(bit_generator)

    def __reduce__(self) -> Any:
        return default_rng, (self._bits,)

    def __copy__(self) -> Self:
        return copy.deepcopy(self)

    @_or_numpys
    def random(self, size: Any = None, dtype: Any = np.float64, out: Any = None) -> Any:
        return draw(self._bits, Uniform, (), size, _float(dtype), out)

    @_or_numpys
    def standard_normal(self, size: Any = None, dtype: Any = np.float64, out: Any = None) -> Any:
        return draw(self._bits, Normal, (), size, _float(dtype), out)

    @_or_numpys
    def standard_exponential(
        self, size: Any = None, dtype: Any = np.float64, method: Any = "zig", out: Any = None
    ) -> Any:
        return draw(self._bits, Exponential, (), size, _float(dtype), out)

    @_or_numpys
    def standard_gamma(
        self, shape: Any, size: Any = None, dtype: Any = np.float64, out: Any = None
    ) -> Any:
        return draw(self._bits, Gamma, (shape,), size, _float(dtype), out)

    @_or_numpys
    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        return draw(self._bits, Uniform, (low, high), size)

    @_or_numpys
    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return draw(self._bits, Normal, (loc, scale), size)

    @_or_numpys
    def lognormal(self, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None) -> Any:
        return draw(self._bits, LogNormal, (mean, sigma), size)

    @_or_numpys
    def exponential(self, scale: Any = 1.0, size: Any = None) -> Any:
        return draw(self._bits, Exponential, (scale,), size)

    @_or_numpys
    def gamma(self, shape: Any, scale: Any = 1.0, size: Any = None) -> Any:
        return draw(self._bits, Gamma, (shape, scale), size)

    @_or_numpys
    def beta(self, a: Any, b: Any, size: Any = None) -> Any:
        return draw(self._bits, Beta, (a, b), size)

    @_or_numpys
    def chisquare(self, df: Any, size: Any = None) -> Any:
        return draw(self._bits, ChiSquare, (df,), size)

    @_or_numpys
    def standard_t(self, df: Any, size: Any = None) -> Any:
        return draw(self._bits, StudentT, (df,), size)

    @_or_numpys
    def laplace(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return draw(self._bits, Laplace, (loc, scale), size)

    @_or_numpys
    def logistic(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return draw(self._bits, Logistic, (loc, scale), size)

    @_or_numpys
    def gumbel(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return draw(self._bits, Gumbel, (loc, scale), size)

    @_or_numpys
    def standard_cauchy(self, size: Any = None) -> Any:
        return draw(self._bits, Cauchy, (), size)

    @_or_numpys
    def weibull(self, a: Any, size: Any = None) -> Any:
        return draw(self._bits, Weibull, (a,), size)

    @_or_numpys
    def pareto(self, a: Any, size: Any = None) -> Any:
        return draw(self._bits, Pareto, (a,), size)

    @_or_numpys
    def rayleigh(self, scale: Any = 1.0, size: Any = None) -> Any:
        return draw(self._bits, Rayleigh, (scale,), size)

    @_or_numpys
    def poisson(self, lam: Any = 1.0, size: Any = None) -> Any:
        return draw(self._bits, Poisson, (lam,), size, INT64)

    @_or_numpys
    def negative_binomial(self, n: Any, p: Any, size: Any = None) -> Any:
        return draw(self._bits, NegativeBinomial, (n, p), size, INT64)

    @_or_numpys
    def geometric(self, p: Any, size: Any = None) -> Any:
        return draw(self._bits, Geometric, (p,), size, INT64)

    @_or_numpys
    def binomial(self, n: Any, p: Any, size: Any = None) -> Any:
        n = n.astype(INT64, casting="safe", copy=False) if isinstance(n, np.ndarray) else n
        return draw(self._bits, Binomial, (n, p), size, INT64)

    @_or_numpys
    def integers(
        self,
        low: Any,
        high: Any = None,
        size: Any = None,
        dtype: Any = np.int64,
        endpoint: Any = False,
    ) -> Any:
        bounds = map(plain, (0, low) if high is None else (low, high))
        low, high = (int(x) if type(x) is float else x for x in bounds)
        if endpoint:
            # An array that wraps round is refused.
            high = high + (1 if type(high) is int or high.itemsize == 8 else np.int64(1))
        stored = as_dtype(np.dtype(dtype))
        drawn = draw(self._bits, Integers, (low, high), size, stored)
        is_ready = isinstance(drawn, np.ndarray) or dtype is int or dtype is bool
        return drawn if is_ready else stored.type(drawn)

    @_or_numpys
    def bytes(self, length: Any) -> Any:
        return draw(self._bits, Bits, (), operator.index(length), np.dtype(np.uint8)).tobytes()

    @_or_numpys
    def dirichlet(self, alpha: Any, size: Any = None) -> Any:
        return dirichlets(self._bits, alpha, as_shape(() if size is None else size))

    @_or_numpys
    def choice(
        self,
        a: Any,
        size: Any = None,
        replace: Any = True,
        p: Any = None,
        axis: Any = 0,
        shuffle: Any = True,
    ) -> Any:
        if not (items := np.asarray(a)).ndim:
            return places(self._bits, operator.index(items.item()), size, replace, p)
        chosen = places(
            self._bits, items.shape[normalize_axis_index(axis, items.ndim)], size, replace, p
        )
        if isinstance(chosen, np.ndarray) and not chosen.ndim and items.ndim == 1:
            return items[chosen[None]].reshape(())
        return items.take(chosen, axis)

    @_or_numpys
    def permutation(self, x: Any, axis: Any = 0) -> Any:
        if isinstance(x, int | np.integer):
            return permutations(self._bits, (int(x),))
        return self._reordered(np.asarray(x), axis)

    @_or_numpys
    def shuffle(self, x: Any, axis: Any = 0) -> Any:
        if isinstance(x, np.ndarray) and x.flags.writeable:
            x[...] = self._reordered(x, axis)
        elif isinstance(x, MutableSequence) and axis == 0:
            items = list(x)
            for i, place in enumerate(permutations(self._bits, (len(x),)).tolist()):
                x[i] = items[place]
        else:
            raise TypeError("x is neither an array nor a sequence.")

    def _reordered(self, x: Any, axis: Any) -> Any:
        return x.take(
            permutations(self._bits, (x.shape[normalize_axis_index(axis, x.ndim)],)), axis
        )

    @_or_numpys
    def permuted(self, x: Any, *, axis: Any = None, out: Any = None) -> Any:
        x = np.asarray(x)
        out = np.empty_like(x) if out is None else out
        is_array = isinstance(out, np.ndarray) and out.flags.writeable
        if not (is_array and x.ndim and out.shape == x.shape and np.can_cast(x.dtype, out.dtype)):
            raise ValueError("out does not suit.")
        if axis is None:
            out[...] = self._reordered(x.ravel(), 0).reshape(x.shape)
        else:
            lines = np.moveaxis(x, axis := operator.index(axis), -1)
            order = permutations(self._bits, lines.shape)
            np.moveaxis(out, axis, -1)[...] = np.take_along_axis(lines, order, -1)
        return out

    @wraps(np.random.Generator.multivariate_normal)
    def multivariate_normal(self, *args: Any, **kwargs: Any) -> Any:
        # NumPy's would call `standard_normal`, and so move its values.
        return self._numpys.multivariate_normal(*args, **kwargs)

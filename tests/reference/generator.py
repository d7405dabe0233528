"""`default_rng`, from "Generators" in docs/stream.md and the methods in docs/simulation.md."""

import math
from collections import Counter
from functools import partial
from types import SimpleNamespace

import numpy as np

import fillox as fx
from tests.reference import rules, samplers

BASIC = fx.Uniform, fx.Normal, fx.LogNormal, fx.Exponential, fx.Integers, fx.Bits
FLOATS = {
    "uniform": fx.Uniform,
    "normal": fx.Normal,
    "lognormal": fx.LogNormal,
    "exponential": fx.Exponential,
    "gamma": fx.Gamma,
    "chisquare": fx.ChiSquare,
    "beta": fx.Beta,
    "standard_t": fx.StudentT,
    "standard_cauchy": fx.Cauchy,
    "laplace": fx.Laplace,
    "logistic": fx.Logistic,
    "gumbel": fx.Gumbel,
    "weibull": fx.Weibull,
    "pareto": fx.Pareto,
    "rayleigh": fx.Rayleigh,
}
COUNTS = {
    "poisson": fx.Poisson,
    "binomial": fx.Binomial,
    "negative_binomial": fx.NegativeBinomial,
    "geometric": fx.Geometric,
}


def as_shape(size):
    return () if size is None else np.empty(size).shape


def seed_of(sequence):
    return sum(int(word) << 32 * i for i, word in enumerate(sequence.generate_state(4)))


class Generator:
    def __init__(self, seed, rounds=10, generator="philox"):
        if isinstance(seed, fx.Stream):
            seed, rounds, generator = seed.seed, seed.rounds, seed.generator
        is_sequence = isinstance(seed, np.random.SeedSequence)
        self._sequence = seed if is_sequence else np.random.SeedSequence(seed)
        self._seed = seed if isinstance(seed, int) and seed < 2**128 else seed_of(self._sequence)
        self._algorithm, self._positions = {"rounds": rounds, "generator": generator}, Counter()
        self.bit_generator = SimpleNamespace(random_raw=self._raw)

    def _stream(self, kind):
        return {"seed": self._seed, "name": f"default_rng.{kind}", **self._algorithm}

    def _next(self, kind, shape):
        start = self._positions[kind]
        self._positions[kind] += math.prod(shape)
        return np.arange(start, self._positions[kind]).reshape(shape)

    def _take(self, rule, shape, dtype):
        at, stream = self._next(kind := type(rule).__name__, shape), self._stream(kind)
        if isinstance(rule, BASIC):
            return rules.sample(at, rule, dtype, **stream)
        return samplers.sample((self._positions[kind],), rule, dtype, positions=at, **stream)

    def _draw(self, kind, dtype, *parameters, size=None):
        if not any(map(np.ndim, parameters)):
            return self._take(kind(*parameters), as_shape(size), dtype)
        each = np.broadcast(*parameters, np.empty(as_shape(size)))
        values = [self._take(kind(*map(float, given[:-1])), (), dtype) for given in each]
        return np.reshape(values, each.shape)

    def __getattr__(self, method):
        return partial(self._draw, (FLOATS | COUNTS)[method], "i8" if method in COUNTS else "f8")

    def random(self, size=None, dtype="f8"):
        return self._draw(fx.Uniform, dtype, size=size)

    def standard_normal(self, size=None, dtype="f8", out=None):
        return self._draw(fx.Normal, dtype, size=size if out is None else out.shape)

    def standard_exponential(self, size=None, dtype="f8"):
        return self._draw(fx.Exponential, dtype, size=size)

    def standard_gamma(self, shape, size=None, dtype="f8"):
        return self._draw(fx.Gamma, dtype, shape, size=size)

    def integers(self, low, high, size=None, dtype="i8", endpoint=False):
        return self._draw(fx.Integers, dtype, low, high + endpoint, size=size)

    def bytes(self, length):
        at = self._next("Bits", (length,))
        words = rules.sample(at // 4, fx.Bits(), "u4", **self._stream("Bits"))
        return (words >> 8 * (at % 4)).astype("u1").tobytes()

    def _raw(self, size):
        return rules.sample(self._next("numpy", (size,)), fx.Bits(), "u8", **self._stream("numpy"))

    def dirichlet(self, alpha, size=None):
        k, stream = len(alpha), self._stream("Dirichlet")
        self._positions["Dirichlet"] += -self._positions["Dirichlet"] % k
        at = self._next("Dirichlet", (*as_shape(size), k))
        whole = self._positions["Dirichlet"] // k, k
        return samplers.sample(whole, fx.Dirichlet(alpha), "f8", positions=at, **stream)

    def _order(self, *shape):
        stream = self._stream(f"Permutation.{self._next('Permutation', ())}")
        return samplers.sample(shape, fx.Permutation(), "i8", **stream)

    def permutation(self, x, axis=0):
        x = np.arange(x) if isinstance(x, int) else np.asarray(x)
        return x.take(self._order(x.shape[axis]), axis)

    def shuffle(self, x, axis=0):
        x[:] = self.permutation(x, axis)

    def permuted(self, x, axis=None):
        if axis is None:
            return self.permutation(x.ravel()).reshape(x.shape)
        order = self._order(*np.moveaxis(x, axis, -1).shape)
        return np.take_along_axis(x, np.moveaxis(order, -1, axis), axis)

    def choice(self, a, size=None, replace=True, p=None, axis=0):
        items, shape = np.arange(a) if isinstance(a, int) else a, as_shape(size)
        count = items.shape[axis]
        if replace:
            rule = fx.Integers(0, count) if p is None else fx.Categorical(p)
            return items.take(self._take(rule, shape, "i8"), axis)
        if p is None:
            order = self._order(count)
        else:
            possible = np.flatnonzero(p)
            quotients = self.standard_exponential(possible.size) / p[possible]
            order = possible[np.argsort(quotients, kind="stable")]
        return items.take(order[: math.prod(shape)].reshape(shape), axis)

    def spawn(self, count):
        return [Generator(child, **self._algorithm) for child in self._sequence.spawn(count)]

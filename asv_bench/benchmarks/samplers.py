"""Counts, shapes and array parameters, beside NumPy and MKL, on 2^23 elements."""

import ctypes
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

import fillox as fx
from fillox._bench import mkl
from fillox._bench.cases import on_threads
from fillox._bench.peers import installed
from fillox.engine.cpu.pool import default_threads

ELEMENTS = 1 << 23
_IN_CACHE = 1 << 15
_WEIGHTS = np.arange(1, 101) / 5050


class Sampler(NamedTuple):
    rule: fx.Rule
    numpy: Callable
    """(generator, count) -> values."""
    mkl: tuple = ()
    """The routine, and its parameters. Each runs its one method that is not an approximation."""
    dtype: str = "float32"


def _method(name, *parameters):
    return lambda generator, count: getattr(generator, name)(*parameters, size=count)


def _floats(*numbers):
    return tuple(map(ctypes.c_float, numbers))


def _poisson(lam):
    routine = "viRngPoisson", ctypes.c_double(lam)
    return Sampler(fx.Poisson(lam), _method("poisson", lam), routine, "int32")


SAMPLERS = {
    "Gamma(2.5)": Sampler(
        fx.Gamma(2.5),
        lambda generator, count: generator.standard_gamma(2.5, count, np.float32),
        ("vsRngGamma", *_floats(2.5, 0, 1)),
    ),
    "Beta(2, 5)": Sampler(
        fx.Beta(2, 5), _method("beta", 2, 5), ("vsRngBeta", *_floats(2, 5, 0, 1))
    ),
    "Poisson(4)": _poisson(4),
    "Poisson(100)": _poisson(100),
    "Binomial(100, 0.3)": Sampler(
        fx.Binomial(100, 0.3),
        _method("binomial", 100, 0.3),
        ("viRngBinomial", 100, ctypes.c_double(0.3)),
        "int32",
    ),
    "ChiSquare(5)": Sampler(fx.ChiSquare(5), _method("chisquare", 5)),
    "StudentT(5)": Sampler(fx.StudentT(5), _method("standard_t", 5)),
    "Laplace()": Sampler(fx.Laplace(), _method("laplace")),
    "Logistic()": Sampler(fx.Logistic(), _method("logistic")),
    "Gumbel()": Sampler(fx.Gumbel(), _method("gumbel")),
    "Cauchy()": Sampler(fx.Cauchy(), _method("standard_cauchy")),
    "Weibull(1.5)": Sampler(fx.Weibull(1.5), _method("weibull", 1.5)),
    "Pareto(3)": Sampler(fx.Pareto(3), _method("pareto", 3)),
    "Rayleigh()": Sampler(fx.Rayleigh(), _method("rayleigh")),
    "OpenUniform()": Sampler(
        fx.OpenUniform(), lambda generator, n: generator.random(n, np.float32).clip(2.0**-32)
    ),
    "Rademacher()": Sampler(
        fx.Rademacher(), lambda generator, n: generator.integers(0, 2, n, np.int32) * 2 - 1
    ),
    "NegativeBinomial(5, 0.3)": Sampler(
        fx.NegativeBinomial(5, 0.3), _method("negative_binomial", 5, 0.3), dtype="int64"
    ),
    "Geometric(0.1)": Sampler(fx.Geometric(0.1), _method("geometric", 0.1), dtype="int64"),
    "Categorical of 100": Sampler(
        fx.Categorical(_WEIGHTS),
        lambda generator, count: generator.choice(100, count, p=_WEIGHTS),
        dtype="int64",
    ),
}


def _sampler_runs(case, threads):
    out = np.ones(ELEMENTS, case.dtype)

    def numpy(generator, share):
        # These take no out=, so their temporaries are kept small.
        for piece in np.array_split(share, share.size // _IN_CACHE):
            piece[:] = case.numpy(generator, piece.size)

    runs = {
        "fillox": partial(fx.fill, out, case.rule, seed=0),
        "NumPy, threaded": on_threads(numpy, np.random.default_rng(0).spawn(threads), out),
    }
    if case.mkl and "mkl" in installed():
        routine, *parameters = case.mkl
        runs |= mkl.routine_runs(routine, 0, lambda _: parameters, out, threads)
    return runs


def _rates_runs(threads):
    rates, out = np.random.default_rng(0).uniform(0, 200, ELEMENTS), np.ones(ELEMENTS, np.int32)

    def rates_of(share):
        return rates[(share.ctypes.data - out.ctypes.data) // out.itemsize :][: share.size]

    def numpy(generator, share):
        for piece in np.array_split(share, share.size // _IN_CACHE):
            piece[:] = generator.poisson(rates_of(piece))

    def pointer(share):
        return [ctypes.c_void_p(rates_of(share).ctypes.data)]

    runs = {
        "fillox": partial(fx.fill, out, fx.Poisson(rates), seed=0),
        "NumPy, threaded": on_threads(numpy, np.random.default_rng(0).spawn(threads), out),
    }
    if "mkl" in installed():
        # Its only method for this is approximate.
        runs |= mkl.routine_runs("viRngPoissonV", 0, pointer, out, threads)
    return runs


def _permutation_runs(_):
    size = ELEMENTS + 7
    return {
        "fillox": partial(fx.sample, size, fx.Permutation(), seed=0),
        "NumPy": partial(np.random.default_rng(0).permutation, size),
    }


def _dirichlet_runs(_):
    alpha, rows = [0.5, 1, 2, 3] * 4, ELEMENTS // 16
    return {
        "fillox": partial(fx.sample, (rows, 16), fx.Dirichlet(alpha), seed=0),
        "NumPy": partial(np.random.default_rng(0).dirichlet, alpha, rows),
    }


def _normal_runs(_):
    out, (mean, std) = np.ones(ELEMENTS, np.float32), fx.sample((2, ELEMENTS), fx.Uniform(), seed=0)
    return {
        "fillox": partial(fx.fill, out, fx.Normal(mean, std), seed=0),
        "fillox, scalars": partial(fx.fill, out, fx.Normal(0.5, 0.5), seed=0),
    }


RACES = {label: partial(_sampler_runs, case) for label, case in SAMPLERS.items()} | {
    "Poisson, rates in [0, 200)": _rates_runs,
    "Permutation": _permutation_runs,
    "Dirichlet of 16": _dirichlet_runs,
    "Normal, two arrays": _normal_runs,
}
"""Each gives its contenders, fillox first, for a number of threads."""


def first_thousand():
    return fx.sample(10**15, fx.Permutation(), seed=0, index=np.s_[:1000])


class Samplers:
    params = (list(RACES), ["fillox", "NumPy", "NumPy, threaded", "MKL ARS5", "MKL SFMT"])
    param_names = ("case", "library")

    def setup(self, label, library):
        runs = RACES[label](default_threads())
        if library not in runs:
            raise NotImplementedError
        self.run = runs[library]
        self.run()

    def time_fill(self, *_):
        self.run()

    def peakmem_fill(self, *_):
        self.run()


class Means:
    params = ([1, 15, 16, 10**2, 10**4, 10**9, 10**15], ["Poisson", "Binomial"])
    param_names = ("mean", "rule")

    def setup(self, mean, name):
        rule = fx.Poisson(mean) if name == "Poisson" else fx.Binomial(4 * mean, 0.25)
        self.run = partial(fx.fill, np.ones(ELEMENTS, np.int64), rule, seed=0)
        self.run()

    def time_fill(self, *_):
        self.run()


class SampleWithoutReplacement:
    def setup(self):
        first_thousand()

    def time_first_thousand(self):
        first_thousand()

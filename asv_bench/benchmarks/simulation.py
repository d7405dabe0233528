"""Noise added in place, draws inside a `prange`, and `default_rng`, each beside its peers."""

import itertools
from functools import partial

import numba
import numpy as np
import torch

import fillox as fx
import fillox.numba

ADDED, DRAWN, ROW, CALLS = 1 << 26, 1 << 24, 1024, 2048
_KEY = fillox.numba.key(0)


def _adding():
    x = np.ones(ADDED, np.float32)
    tensor = torch.from_numpy(x)
    return {
        "add": partial(fx.add, x, fx.Normal(), seed=0),
        "fill": partial(fx.fill, x, fx.Normal(), seed=0),
        "torch": lambda: tensor.add_(torch.randn_like(tensor)),
    }


def _in_rows(dtype):
    x, normals = np.ones(DRAWN, dtype), fillox.numba.filler(fx.Normal, dtype)

    @numba.njit(parallel=True)
    def kernel(key, rows, mean, std):
        for i in numba.prange(len(rows)):
            normals(rows[i], key, i * ROW, mean, std)

    return {
        "filler": partial(kernel, _KEY, x.reshape(-1, ROW), 0.0, 1.0),
        "fill": partial(fx.fill, x, fx.Normal(), seed=0),
    }


def _singly():
    x, normal = np.ones(DRAWN), fillox.numba.sampler(fx.Normal, "float64")

    @numba.njit(parallel=True)
    def ours(key, x):
        for i in numba.prange(x.size):
            x[i] = normal(key, i, 0.0, 1.0)

    @numba.njit(parallel=True)
    def numbas(x):
        for i in numba.prange(x.size):
            x[i] = np.random.standard_normal()

    return {"sampler": partial(ours, _KEY, x), "Numba": partial(numbas, x)}


def _generators(call, calls):
    def run(rng):
        for _ in range(calls):
            call(rng)

    return {
        "fillox": partial(run, fx.default_rng(0)),
        "NumPy": partial(run, np.random.default_rng(0)),
    }


def _normals(size):
    calls = max(1, (1 << 20) // size)
    return partial(_generators, lambda rng: rng.standard_normal(size), calls), size * calls


def _scalars(call):
    return partial(_generators, call, CALLS), CALLS


_NUMBERS = itertools.count(1.0)
RACES = {
    "add float32 normals to 256 MiB": (_adding, ADDED),
    "float32 normals in rows of 1,024": (partial(_in_rows, "float32"), DRAWN),
    "float64 normals in rows of 1,024": (partial(_in_rows, "float64"), DRAWN),
    "float64 normals one at a time": (_singly, DRAWN),
    **{f"standard_normal(2^{n})": _normals(1 << n) for n in (9, 10, 11, 13, 16, 17, 20, 24)},
    "standard_normal()": _scalars(lambda rng: rng.standard_normal()),
    "normal(a new mean)": _scalars(lambda rng: rng.normal(next(_NUMBERS))),
}
"""Each gives its contenders, ours first, and how many values a run draws."""


class Simulation:
    params = (list(RACES), [0, 1, 2])
    param_names = ("case", "contender")

    def setup(self, label, contender):
        runs = list(RACES[label][0]().values())
        if contender >= len(runs):
            raise NotImplementedError
        self.run = runs[contender]
        self.run()

    def time_draw(self, *_):
        self.run()

    def peakmem_draw(self, *_):
        self.run()

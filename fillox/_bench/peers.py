"""Each library's own best way to fill a buffer that is already there."""

import ctypes
from collections.abc import Callable
from functools import partial
from importlib import metadata

import numpy as np

import fillox as fx
from fillox._bench import mkl
from fillox._bench.cases import INTEGERS, PROBABILITY, SIGMAS, Workload, on_threads
from fillox._bench.turns import Run
from fillox.engine.core.dtypes import Array

FASTEST = "fillox, ARS-7"
_IN_CACHE = 1 << 16


def _fillox(case: Workload, out: Array, threads: int) -> dict[str, Run]:
    fill = partial(fx.fill, out, case.rule, threads=threads)
    return {
        "fillox": partial(fill, seed=0),
        "fillox, 7 rounds": partial(fill, seed=fx.Stream(0, rounds=7)),
        "fillox, ARS": partial(fill, seed=fx.Stream(0, generator="ars")),
        FASTEST: partial(fill, seed=fx.Stream(0, 7, "ars")),
    }


def _numpy(case: Workload, out: Array, threads: int) -> dict[str, Run]:
    if case.kind == "truncated":
        return {}

    def fill(generator: np.random.Generator, share: Array) -> None:
        if case.kind in ("normal", "uniform", "exponential"):
            method = "random" if case.kind == "uniform" else f"standard_{case.kind}"
            getattr(generator, method)(out=share, dtype=share.dtype)
            return
        # These take no out=, so their temporaries are kept small.
        for piece in np.array_split(share, share.size // _IN_CACHE + 1):
            if case.kind == "integers":
                piece[:] = generator.integers(INTEGERS, size=piece.size, dtype=piece.dtype)
            else:
                np.less(generator.random(piece.size, np.float32), PROBABILITY, out=piece)

    generator = np.random.default_rng(0)
    return {
        "NumPy": partial(fill, generator, out),
        "NumPy, threaded": on_threads(fill, generator.spawn(threads), out),
    }


def _torch(case: Workload, out: Array, threads: int) -> dict[str, Run]:
    import torch

    torch.set_num_threads(threads)
    tensor = torch.from_numpy(out)
    ways: dict[str, Run] = {
        "truncated": partial(torch.nn.init.trunc_normal_, tensor, a=-SIGMAS, b=SIGMAS),
        "bernoulli": partial(tensor.bernoulli_, PROBABILITY),
        "integers": partial(tensor.random_, 0, INTEGERS),
    }
    return {"torch": ways.get(case.kind) or getattr(tensor, f"{case.kind}_")}


def _jax(case: Workload, out: Array, threads: int) -> dict[str, Run]:
    """JAX cannot write to our buffer, so it is given one of its own to reuse. It uses all cores."""
    import jax

    if case.dtype == "float64":
        return {}
    ways: dict[str, Callable[..., jax.Array]] = {
        "truncated": partial(jax.random.truncated_normal, lower=-SIGMAS, upper=SIGMAS),
        "bernoulli": partial(jax.random.bernoulli, p=PROBABILITY),
        "integers": partial(jax.random.randint, minval=0, maxval=INTEGERS),
    }
    draw = ways.get(case.kind) or getattr(jax.random, case.kind)
    refill = jax.jit(
        lambda key, old: draw(key, shape=old.shape), donate_argnums=1, keep_unused=True
    )
    with jax.default_device(jax.devices("cpu")[0]):
        key, held = jax.random.key(0), [jax.numpy.zeros(out.shape, out.dtype)]
    return {"JAX": lambda: held.append(refill(key, held.pop()).block_until_ready())}


def _limits(case: Workload, out: Array, threads: int) -> dict[str, Run]:
    """`Constant` shows what the memory can take. Some processors write zeros sooner."""

    def memset(byte: int, share: Array) -> None:
        ctypes.memset(share.ctypes.data, byte, share.nbytes)

    return {
        "Constant": partial(fx.fill, out, fx.Constant(1), seed=0, threads=threads),
        "memset": on_threads(memset, [1] * threads, out),
    }


_PEERS = {"numpy": _numpy, "torch": _torch, "jax": _jax, "mkl": mkl.runs}


def installed() -> dict[str, str]:
    """The version of each peer that is installed."""
    found = {name: next(iter(metadata.distributions(name=name)), None) for name in _PEERS}
    return {name: package.version for name, package in found.items() if package}


def contenders(case: Workload, out: Array, threads: int) -> dict[str, Run]:
    """fillox first, then every installed peer that has this distribution, then the limits."""
    makers = [_fillox, *(_PEERS[name] for name in installed()), _limits]
    return {name: run for make in makers for name, run in make(case, out, threads).items()}

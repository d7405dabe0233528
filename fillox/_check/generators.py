"""The calls of `default_rng` whose digests are pinned. Most run kernels that the fills compile."""

from collections.abc import Callable, Iterator
from hashlib import sha256
from typing import Any, NamedTuple

import numpy as np

import fillox as fx

_PARAMETERS: dict[str, tuple[float, ...]] = {
    "random": (),
    "uniform": (-0.3, 0.9),
    "standard_normal": (),
    "normal": (0.25, 1.7),
    "lognormal": (0.1, 0.9),
    "standard_exponential": (),
    "exponential": (0.7,),
    "standard_gamma": (1.25,),
    "gamma": (0.03, 1.7),
    "chisquare": (3,),
    "beta": (2, 5.5),
    "standard_t": (2.7,),
    "standard_cauchy": (),
    "laplace": (0.25, 1.7),
    "logistic": (0.25, 1.7),
    "gumbel": (0.25, 1.7),
    "weibull": (0.6,),
    "pareto": (1.3,),
    "rayleigh": (0.7,),
    "poisson": (16.3,),
    "binomial": (34, 0.47),
    "negative_binomial": (2.2, 0.13),
    "geometric": (0.07,),
    "integers": (-3, 1000),
}


class GeneratorCase(NamedTuple):
    calls: Callable[[Any], Iterator[Any]]
    """Yields what a new generator returns."""
    seed: Any
    seed_label: str

    @property
    def name(self) -> str:
        return f"default_rng{self.calls.__name__}-{self.seed_label}"

    def digest(self, default_rng: Callable[[Any], Any] = fx.default_rng) -> str:
        """The first 64 bits of the SHA-256 of the results' little-endian bytes."""
        digest = sha256()
        for result in map(np.asarray, self.calls(default_rng(self.seed))):
            digest.update(result.astype(result.dtype.newbyteorder("<")).tobytes())
        return digest.hexdigest()[:16]


def _distributions(rng: Any) -> Iterator[Any]:
    # Single values are made ahead from the second on, and an array must not skip or repeat those.
    for size in None, None, None, (3, 11), None:
        yield from (getattr(rng, name)(*given, size=size) for name, given in _PARAMETERS.items())


def _dtypes(rng: Any) -> Iterator[Any]:
    for dtype in "float32", "float64":
        yield from (rng.random(7, dtype), rng.standard_normal(7, dtype))
        yield from (rng.standard_exponential(7, dtype), rng.standard_gamma(1.25, 7, dtype))
    yield rng.standard_normal(out=np.empty((3, 5), order="F"))
    for high, dtype in (1, "bool"), (200, "uint8"), (1 << 20, "int32"), (3**39, "uint64"):
        yield from (rng.integers(0, high, size, dtype, endpoint=True) for size in (None, 37))
    yield from map(rng.bytes, (3, 70, 1))


def _arrays(rng: Any) -> Iterator[Any]:
    ramp = np.arange(1, 38)
    yield from (rng.normal(), rng.normal(ramp / 4, [[0.5], [1.7]]), rng.normal())
    yield from (rng.poisson(3), rng.poisson(ramp / 1.5, size=(2, 37)), rng.poisson(3))


def _choice(rng: Any) -> Iterator[Any]:
    items, p = np.arange(100).reshape(2, 50), np.arange(50) % 5 / 100
    for replace, chances in (True, None), (True, p), (False, None), (False, p):
        yield from (rng.choice(50, size, replace, chances) for size in (None, (3, 11)))
        yield rng.choice(items, 7, replace, chances, axis=1)


def _orders(rng: Any) -> Iterator[Any]:
    grid, listed = np.arange(5 * 40).reshape(5, 40), list(range(33))
    yield from (rng.permutation(1000), rng.permutation(grid), rng.permutation(grid, axis=1))
    yield from (rng.permuted(grid, axis=axis) for axis in (None, 0, 1))
    rng.shuffle(grid, axis=1)
    rng.shuffle(listed)
    yield from (grid, listed)


def _dirichlet(rng: Any) -> Iterator[Any]:
    for length, size in (3, None), (7, (2, 3)), (3, 4):
        yield rng.dirichlet(np.arange(1, length + 1) / 4, size)


def _spawn(rng: Any) -> Iterator[Any]:
    children = [*rng.spawn(2), *rng.spawn(1)]
    for each in rng, *children, *children[1].spawn(1):
        yield from (each.standard_normal(9, "float32"), each.permutation(40))
        # What NumPy's own code reads is frozen, though what it makes of that is not.
        yield each.bit_generator.random_raw(3)


def generator_cases(seed: int) -> Iterator[GeneratorCase]:
    for calls in _distributions, _dtypes, _arrays, _choice, _orders, _dirichlet, _spawn:
        yield GeneratorCase(calls, seed, "10")
    yield GeneratorCase(_spawn, fx.Stream(seed, 7, "ars"), "ars7")
    yield GeneratorCase(_spawn, [seed, 5], "sequence")
    yield GeneratorCase(_spawn, seed << 8, "long")

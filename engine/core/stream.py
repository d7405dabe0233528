"""Seeds, names and the streams that they pick."""

import secrets
from collections.abc import Callable
from dataclasses import astuple, dataclass
from hashlib import blake2b
from typing import Any, Literal, SupportsIndex, TypeAlias

import numpy as np

from fillox.engine.core.checks import brief, integer

ROUNDS = (10, 7)
_SEEDS = 1 << 128
_NAMING = {
    "philox": blake2b(digest_size=16, person=b"fillox.stream.1"),
    "ars": blake2b(digest_size=16, person=b"fillox.stream.2"),
}
GENERATOR_NAMES = tuple(_NAMING)

GeneratorName: TypeAlias = Literal["philox", "ars"]
Algorithm: TypeAlias = tuple[GeneratorName, int]
"""A generator and its rounds."""
PLAIN: Algorithm = "philox", 10
"""That of a seed which is not a `Stream`."""

Name: TypeAlias = str | int | np.integer[Any]
_Source: TypeAlias = int | np.integer[Any] | np.random.SeedSequence | np.random.Generator


@dataclass(frozen=True, init=False)
class Stream:
    """An endless table of random words, picked by a seed.

    Parameters
    ----------
    seed : int, numpy.random.SeedSequence or numpy.random.Generator
        An int in [0, 2**128), a sequence that stands for one, or a generator that draws one.
    rounds : {10, 7}
        7 is faster. It leaves Philox no margin in BigCrush, and ARS a margin of two rounds.
    generator : {"philox", "ars"}
        ARS gives other values, sooner on a CPU that has AES instructions. On a GPU, use Philox.

    Examples
    --------
    >>> def three(seed):
    ...     return fx.sample(3, fx.Uniform(), seed=seed).tolist()
    >>> three(fx.Stream(42)) == three(42)
    True
    >>> three(fx.Stream(42, generator="ars")) == three(42)
    False
    """

    seed: int
    rounds: int
    # Pickles of release 1.0 lack it.
    generator: GeneratorName = "philox"

    def __init__(
        self, seed: _Source, rounds: int = 10, generator: GeneratorName = "philox"
    ) -> None:
        if isinstance(seed, Stream):
            raise TypeError(
                "seed is already a Stream. "
                "For other rounds use Stream(s.seed, rounds, s.generator)."
            )
        if isinstance(rounds, str) and rounds in _NAMING:
            raise TypeError(
                f"rounds must be 10 or 7, got {rounds!r}. "
                f'To pick that generator, pass generator="{rounds}".'
            )
        if integer("rounds", rounds) not in ROUNDS:
            raise ValueError(f"rounds must be 10 or 7, got {rounds}.")
        if not isinstance(generator, str) or generator not in _NAMING:
            raise ValueError(f"generator must be 'philox' or 'ars', got {brief(generator)}.")
        object.__setattr__(self, "seed", _seed_number(seed))
        object.__setattr__(self, "rounds", int(rounds))
        object.__setattr__(self, "generator", str(generator))

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        # Release 1.0 would take the usual form for a stream of Philox. It refuses this one.
        is_philox = self.generator == "philox"
        return object.__reduce_ex__(self, protocol) if is_philox else (type(self), astuple(self))

    def child(self, name: Name) -> "Stream":
        """The independent stream of that name, by the same generator and rounds.

        Parameters
        ----------
        name : str or int
            As in `fillox.fill`. 7 means "7", and "" gives this stream.

        Examples
        --------
        >>> x = fx.sample(3, fx.Uniform(), seed=fx.Stream(42).child("w"))
        >>> np.array_equal(x, fx.sample(3, fx.Uniform(), seed=42, name="w"))
        True
        """
        return as_stream(self, name)


Seed: TypeAlias = _Source | Stream
Key: TypeAlias = tuple[Algorithm, bytes]
"""A stream as kernels take it. Its seed is in 16 little-endian bytes."""


def random_seed() -> int:
    """A fresh seed from the operating system. Keep it to get the same values again.

    Returns
    -------
    int
        In [0, 2**128).

    Examples
    --------
    >>> seed = fx.random_seed()
    >>> seed == fx.random_seed()
    False
    >>> np.array_equal(fx.sample(3, fx.Normal(), seed=seed), fx.sample(3, fx.Normal(), seed=seed))
    True
    """
    return secrets.randbits(128)


def as_key(seed: Seed, name: Name = "") -> Key:
    """The stream that `seed=` and `name=` mean. It advances a Generator, so call it last."""
    encoded = name.encode() if type(name) is str and name.isascii() else _encode(name)
    if type(seed) is int and 0 <= seed < _SEEDS:
        algorithm, number = PLAIN, seed.to_bytes(16, "little")
    elif isinstance(seed, Stream):
        algorithm, number = (seed.generator, seed.rounds), seed.seed.to_bytes(16, "little")
    else:
        algorithm, number = PLAIN, _seed_number(seed).to_bytes(16, "little")
    if not encoded:
        return algorithm, number
    naming = _NAMING[algorithm[0]].copy()
    naming.update(number + encoded)
    return algorithm, naming.digest()


def namer(seed: Seed) -> Callable[[Name], Key]:
    """`as_key` for many names of one seed."""
    root = algorithm, number = as_key(seed)
    begun = _NAMING[algorithm[0]].copy()
    begun.update(number)

    def key_of(name: Name) -> Key:
        encoded = name.encode() if type(name) is str and name.isascii() else _encode(name)
        naming = begun.copy()
        naming.update(encoded)
        return (algorithm, naming.digest()) if encoded else root

    return key_of


def as_stream(seed: Seed, name: Name = "") -> Stream:
    return stream_of(as_key(seed, name))


def stream_of(key: Key) -> Stream:
    (generator, rounds), number = key
    return Stream(int.from_bytes(number, "little"), rounds, generator)


def _seed_number(seed: object) -> int:
    if type(seed) is not int:
        if isinstance(seed, np.random.Generator):
            return int.from_bytes(seed.bytes(16), "little")
        if isinstance(seed, np.random.SeedSequence):
            return int.from_bytes(seed.generate_state(4).astype("<u4").tobytes(), "little")
        if isinstance(seed, bool) or not isinstance(seed, int | np.integer):
            raise TypeError(
                "seed must be an int, a Stream, or NumPy's SeedSequence or Generator, "
                f"got {seed!r}. For different values on each run, pass fillox.random_seed()."
            )
        seed = int(seed)
    if not 0 <= seed < _SEEDS:
        shown = seed if seed.bit_length() < 256 else f"one of {seed.bit_length()} bits"
        raise ValueError(f"seed must be an int from 0 to 2**128 - 1, got {shown}.")
    return seed


def _encode(name: object) -> bytes:
    if isinstance(name, int | np.integer) and not isinstance(name, bool):
        return b"%d" % int(name)
    if not isinstance(name, str):
        raise TypeError(f"name must be a str or an int, got {name!r}.")
    try:
        return name.encode()
    except UnicodeEncodeError:
        raise ValueError(f"name must be valid Unicode, got {name!r}.") from None

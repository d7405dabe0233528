"""All the state of a generator: a seed, and a position in each of its named streams."""

import copy
import ctypes
from dataclasses import asdict
from typing import Any, Self

import numpy as np

from fillox.engine.core.checks import brief, integer
from fillox.engine.core.part import MAX_ELEMENTS
from fillox.engine.core.stream import Key, Stream, as_key, random_seed
from fillox.engine.embedded.word_source import WordSource
from fillox.engine.process.forks import imported

_NUMPYS = "numpy"
"""The kind of all that NumPy's own code draws."""
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def stream_name(kind: str) -> str:
    return f"default_rng.{kind}"


def _seeded(seed: Any) -> tuple[Stream, Any]:
    """The stream, and the `SeedSequence` that children come from."""
    seed = random_seed() if seed is None else seed
    if isinstance(seed, np.random.Generator | np.random.BitGenerator | np.random.RandomState):
        seed = Stream(seed if isinstance(seed, np.random.Generator) else _generator_over(seed))
    if isinstance(seed, int | np.integer) and 0 <= seed < 1 << 128:
        seed = Stream(int(seed))
    if isinstance(seed, Stream):
        return seed, np.random.SeedSequence(seed.seed)
    sequence = seed if isinstance(seed, np.random.SeedSequence) else np.random.SeedSequence(seed)
    return Stream(sequence), sequence


def _generator_over(source: Any) -> np.random.Generator:
    return np.random.Generator(getattr(source, "_bit_generator", source))


class Fillox(np.random.BitGenerator):
    """Users see it, so only NumPy's names are public. Take `lock` for `_positions` or `_ahead`."""

    _seed_seq: Any = None
    """NumPy's own cannot be set."""

    def __init__(self, seed: Any = None) -> None:
        stream, sequence = _seeded(seed)
        super().__init__(sequence)
        self._words = WordSource()
        self._start(stream, sequence, {})
        fields = (ctypes.c_void_p * 5).from_address(_capsule_pointer(self.capsule, b"BitGenerator"))
        fields[:] = [*self._words.addresses()]

    def _start(self, stream: Stream, sequence: Any, positions: dict[str, int]) -> None:
        self._words.seek(as_key(stream, stream_name(_NUMPYS)), positions.pop(_NUMPYS, 0))
        self._stream, self._seed_seq, self._positions = stream, sequence, positions
        self._keys: dict[str, Key] = {}
        self._ahead: dict[str, tuple[Any, int, list[Any]]] = {}
        """For each kind: the latest parameters, and their values from some position on."""

    def _key_for(self, kind: str, end: int) -> Key:
        if end > MAX_ELEMENTS:
            raise OverflowError(f"this generator has drawn 2**58 of {kind}. Spawn another.")
        if kind not in self._keys:
            self._keys[kind] = as_key(self._stream, stream_name(kind))
        return self._keys[kind]

    def _claim(self, kind: str, count: int, multiple: int = 1) -> tuple[Key, int]:
        """The stream and the start of that many elements, which no other call will get."""
        with self.lock:
            start = self._positions.get(kind, 0)
            start += -start % multiple
            key, self._positions[kind] = self._key_for(kind, start + count), start + count
        return key, start

    @property
    def seed_seq(self) -> Any:
        return self._seed_seq

    def spawn(self, n_children: int) -> list[Self]:
        children = []
        with self.lock:
            sequences = self._seed_seq.spawn(n_children)
        for sequence in sequences:
            children.append(child := type(self)(sequence))
            child._start(
                Stream(sequence, self._stream.rounds, self._stream.generator), sequence, {}
            )
        return children

    @property
    def state(self) -> Any:
        with self.lock:
            positions = self._positions | {_NUMPYS: self._words.position}
            sequence = {name: _as_ints(x) for name, x in self._seed_seq.state.items()}
            own = asdict(self._stream) | {"positions": positions, "seed_seq": sequence}
        return {"bit_generator": "Fillox", "state": own}

    @state.setter
    def state(self, value: Any) -> None:
        if not isinstance(value, dict):
            raise TypeError(f"state must be a dict, got {brief(value)}.")
        try:
            given = dict(value["state"] if value["bit_generator"] == "Fillox" else {})
            positions = {kind: _position(x) for kind, x in given.pop("positions").items()}
            sequence = np.random.SeedSequence(**given.pop("seed_seq"))
            stream = Stream(**given)
        except (AttributeError, KeyError, TypeError) as error:
            raise ValueError(
                f"state must be that of a fillox generator, got {brief(value)}."
            ) from error
        with self.lock:
            self._start(stream, sequence, positions)

    def __reduce__(self) -> Any:
        # Pickles name only public paths.
        return getattr, (_NewGenerator(), "bit_generator"), self.state

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __copy__(self) -> Self:
        return copy.deepcopy(self)


class _NewGenerator:
    def __reduce__(self) -> Any:
        return imported("fillox").default_rng, (0,)


def _as_ints(given: Any) -> Any:
    """JSON takes none of NumPy's types."""
    if isinstance(given, list | tuple | range | np.ndarray):
        return list(map(_as_ints, given))
    return given.item() if isinstance(given, np.generic) else given


def _position(value: Any) -> int:
    if (position := integer("each position", value, least=0)) > MAX_ELEMENTS:
        raise ValueError(f"each position must be at most 2**58, got {brief(value)}.")
    return position

"""A stream of `Bits()` in uint64, for C code that asks for one word at a time, as NumPy's does."""

from typing import Any

import numpy as np
from numba import types

from fillox.engine.core.buffer import address_of
from fillox.engine.core.stream import Key
from fillox.engine.cpu.kernels import run_kernel
from fillox.engine.cpu.memory import call, int64s_at
from fillox.engine.elementwise.base import program
from fillox.engine.elementwise.bits import Bits
from fillox.engine.generators import spec_of
from fillox.engine.process.forks import once
from fillox.engine.process.jit import Native, helper, native

_POSITION, _BATCH_HELD, _KERNEL, _SEED, _, _WORDS = range(6)
_BATCH = 256
_FORMULA = program(Bits(), np.dtype(np.uint64)).formula


@helper
def _next_word(address: int) -> Any:
    state = int64s_at(address)
    batch, place = divmod(state[_POSITION], _BATCH)
    if batch != state[_BATCH_HELD]:
        to, seed = address + 8 * _WORDS, address + 8 * _SEED
        call(state[_KERNEL], to, batch * _BATCH, _BATCH, seed, 0, 0)
    state[_POSITION], state[_BATCH_HELD] = state[_POSITION] + 1, batch
    return np.uint64(state[_WORDS + place])


@once
def _readers() -> list[Native]:
    readers: list[tuple[Any, Any]] = [
        (lambda address: _next_word(address), types.uint64),
        (lambda address: _next_word(address) >> 32, types.uint32),
        (lambda address: (_next_word(address) >> 11) / (1 << 53), types.float64),
    ]
    return [native(reader, f"next_{returns}", returns) for reader, returns in readers]


class WordSource:
    """Each reader takes one word. Its memory never moves."""

    def __init__(self) -> None:
        self._state = np.zeros(_WORDS + _BATCH, np.int64)

    def seek(self, key: Key, position: int) -> None:
        algorithm, seed = key
        kernel = run_kernel(spec_of(_FORMULA, algorithm)).address
        self._state[:_WORDS] = position, -1, kernel, *np.frombuffer(seed, np.int64)

    @property
    def position(self) -> int:
        return int(self._state[_POSITION])

    def addresses(self) -> list[int]:
        """The fields of NumPy's `bitgen_t`."""
        uint64, uint32, double = (reader.address for reader in _readers())
        return [address_of(self._state), uint64, uint32, double, uint64]

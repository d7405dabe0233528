"""The engine's Philox at any counter, also those that no element has."""

from functools import cache

import numpy as np

from fillox.engine.generators.philox import Philox
from fillox.engine.ir.program import Program
from tests.support import scripted


@cache
def _transform(rounds):
    def transform(block, low_seed, high_seed):
        low, high, *_ = block.plane(0)
        return Philox(rounds).block((high, low), (high_seed, low_seed)).plane(0)

    return transform


def engine_philox(counter, key, rounds):
    seed = [key[0] | key[1] << 32, counter[2] | counter[3] << 32]
    words = np.repeat(np.uint32(counter), scripted.MAX_LANES).reshape(1, 4, -1)
    out = np.empty_like(words[0])
    scripted.run(Program.of_bits(_transform(rounds), out.dtype, seed), words, out)
    return out[:, 0]

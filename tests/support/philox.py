"""The engine's Philox at any counter, also those that no element has."""

from functools import cache

import numpy as np

from fillox.engine.maths.philox import planes_at
from fillox.engine.program import Program
from tests.support import scripted


@cache
def _transform(rounds):
    def block(planes, low_seed, high_seed):
        low, high, *_ = planes(0)
        return planes_at((high, low), (high_seed, low_seed), rounds)(0)

    return block


def engine_philox(counter, key, rounds):
    seed = [key[0] | key[1] << 32, counter[2] | counter[3] << 32]
    words = np.repeat(np.uint32(counter), scripted.MAX_LANES).reshape(1, 4, -1)
    out = np.empty_like(words[0])
    scripted.run(Program.of_bits(_transform(rounds), out.dtype, seed), words, out)
    return out[:, 0]

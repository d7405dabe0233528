"""Philox4x32 (Salmon, Moraes, Dror and Shaw, 2011), and where format 1 reads it."""

import operator
from collections.abc import Callable
from functools import cache

from fillox.engine.lanes import Lanes, wide_product

MULTIPLIERS = 0xD2511F53, 0xCD9E8D57
KEY_STEPS = 0x9E3779B9, 0xBB67AE85

Pair = tuple[Lanes, Lanes]
Planes = Callable[[int], list[Lanes]]
"""Gives, for a plane's number, the words of one block: those of four consecutive elements."""


def philox(counters: list[list[Lanes]], key: Pair, rounds: int) -> list[list[Lanes]]:
    """Four uint32 from each counter of four and a key of two, least significant first.

    The counters advance a round at a time, and share the early steps that are equal.
    """
    (k0, k1), product, xor = key, cache(wide_product), cache(operator.xor)

    def one_round(c0: Lanes, c1: Lanes, c2: Lanes, c3: Lanes) -> list[Lanes]:
        high0, low0 = product(c0, MULTIPLIERS[0])
        high1, low1 = product(c2, MULTIPLIERS[1])
        return [xor(high1, xor(c1, k0)), low1, xor(high0, xor(c3, k1)), low0]

    for _ in range(rounds):
        counters = [one_round(*counter) for counter in counters]
        k0, k1 = k0 + KEY_STEPS[0], k1 + KEY_STEPS[1]
    return counters


def planes_at(block: Pair, seed: Pair, rounds: int, at_once: int = 0) -> Planes:
    """A block's words. The pairs are (high, low): uint32 for the block, uint64 for the seed.

    The first `at_once` planes are computed now, together, and any other when it is asked for.
    """
    block_high, block_low = block
    (c3, c2), (k1, k0) = seed[0].halves(), seed[1].halves()

    def compute(*planes: int) -> list[list[Lanes]]:
        return philox([[block_low, block_high | p << 24, c2, c3] for p in planes], (k0, k1), rounds)

    ready = compute(*range(at_once))
    return lambda plane: ready[plane] if plane < at_once else compute(plane)[0]

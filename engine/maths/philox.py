"""Philox4x32 (Salmon, Moraes, Dror and Shaw, 2011), and where format 1 reads it."""

from collections.abc import Callable

from fillox.engine.lanes import Lanes, wide_product

MULTIPLIERS = 0xD2511F53, 0xCD9E8D57
KEY_STEPS = 0x9E3779B9, 0xBB67AE85

Pair = tuple[Lanes, Lanes]
Planes = Callable[[int], list[Lanes]]
"""Gives, for a plane's number, the words of one block: those of four consecutive elements."""


def philox(counter: list[Lanes], key: Pair, rounds: int) -> list[Lanes]:
    """Four uint32 from a counter of four and a key of two, least significant first."""
    (c0, c1, c2, c3), (k0, k1) = counter, key
    for _ in range(rounds):
        high0, low0 = wide_product(c0, MULTIPLIERS[0])
        high1, low1 = wide_product(c2, MULTIPLIERS[1])
        c0, c1, c2, c3 = high1 ^ (c1 ^ k0), low1, high0 ^ (c3 ^ k1), low0
        k0, k1 = k0 + KEY_STEPS[0], k1 + KEY_STEPS[1]
    return [c0, c1, c2, c3]


def planes_at(block: Pair, seed: Pair, rounds: int) -> Planes:
    """A block's words. The pairs are (high, low): uint32 for the block, uint64 for the seed."""
    block_high, block_low = block
    (c3, c2), (k1, k0) = seed[0].halves(), seed[1].halves()
    return lambda plane: philox([block_low, block_high | plane << 24, c2, c3], (k0, k1), rounds)

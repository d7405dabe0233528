"""Philox4x32 (Salmon, Moraes, Dror and Shaw, 2011), and where format 1 reads it."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from fillox.engine.ir.lanes import Lanes, wide_product
from fillox.engine.ir.spec import Block, Pair

MULTIPLIERS = 0xD2511F53, 0xCD9E8D57
KEY_STEPS = 0x9E3779B9, 0xBB67AE85


def _shared(operation: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """Emits the operation once for each two objects. It keeps them, so no id is used again."""
    done: dict[tuple[int, int], tuple[Any, ...]] = {}

    def emit(x: Any, y: Any) -> Any:
        if (id(x), id(y)) not in done:
            done[id(x), id(y)] = operation(x, y), x, y
        return done[id(x), id(y)][0]

    return emit


def philox(counters: list[list[Lanes]], key: Pair, rounds: int) -> list[list[Lanes]]:
    """Four uint32 from each counter of four and a key of two, least significant first.

    The counters advance a round at a time, and share the early steps that are equal.
    """
    (k0, k1), product, xor = key, _shared(wide_product), _shared(operator.xor)

    def one_round(c0: Lanes, c1: Lanes, c2: Lanes, c3: Lanes) -> list[Lanes]:
        high0, low0 = product(c0, MULTIPLIERS[0])
        high1, low1 = product(c2, MULTIPLIERS[1])
        return [xor(high1, xor(c1, k0)), low1, xor(high0, xor(c3, k1)), low0]

    for _ in range(rounds):
        counters = [one_round(*counter) for counter in counters]
        k0, k1 = k0 + KEY_STEPS[0], k1 + KEY_STEPS[1]
    return counters


class Philox:
    """A `spec.Generator`."""

    def __init__(self, rounds: int) -> None:
        self.rounds, self.name = rounds, f"philox{rounds}"

    def block(self, number: Pair, seed: Pair) -> Block:
        (c3, c2), (k1, k0) = seed[0].halves(), seed[1].halves()

        def words(number: Pair, planes: Sequence[Lanes | int]) -> list[list[Lanes]]:
            high, low = number
            return philox([[low, high | p << 24, c2, c3] for p in planes], (k0, k1), self.rounds)

        return Block(words, number)

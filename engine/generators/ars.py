"""ARS4x32 (Salmon, Moraes, Dror and Shaw, 2011), and where format 2 reads it.

It is the rounds of AES, with round keys that go up by a fixed step.
"""

import operator
from collections.abc import Sequence
from functools import cache, reduce

from fillox.engine.ir.control import repeat
from fillox.engine.ir.lanes import U32, U64, Lanes, select
from fillox.engine.ir.spec import Block, Pair

KEY_STEPS = 0xBB67AE8584CAA73B, 0x9E3779B97F4A7C15
"""Of the key's high and low halves. Neither carries into the other."""


def _doubled(byte: int) -> int:
    """In AES's field."""
    return byte << 1 ^ (0x11B if byte & 0x80 else 0)


@cache
def _columns() -> list[int]:
    """What each byte in a column's first row adds to it in a round, then in the last round."""
    powers = [1]
    while len(powers) < 255:
        powers.append(powers[-1] ^ _doubled(powers[-1]))
    inverses = [0, *(powers[-powers.index(byte)] for byte in range(1, 256))]
    box = [reduce(operator.xor, (x * 257 >> 8 - i for i in range(5)), 0x63) & 255 for x in inverses]
    return [x * 0x10100 | _doubled(x) | (_doubled(x) ^ x) << 24 for x in box] + box


def _words_of(key: Pair) -> list[Lanes]:
    return [word for half in key[::-1] for word in half.halves()[::-1]]


def _round_key(seed: Pair, number: Lanes | int) -> list[Lanes]:
    high, low = (
        half + half.like(step) * number for half, step in zip(seed, KEY_STEPS, strict=True)
    )
    return _words_of((high, low))


def _by_table(counter: list[Lanes], seed: Pair, rounds: int) -> list[Lanes]:
    target = seed[0].target
    table = target.table("fillox_aes_columns", _columns())

    def one_round(number: Lanes, *state: Lanes) -> tuple[Lanes, list[Lanes]]:
        start = select(number < rounds, table, table + 4 * 256)

        def share(column: int, row: int) -> Lanes:
            byte = state[(column + row) % 4] >> 8 * row & 255
            entry = target.load(start + (byte << 2).resize(U64), U32)
            return entry << 8 * row | entry >> 32 - 8 * row if row else entry

        mixed = [
            reduce(operator.xor, (share(column, row) for row in range(4)), key)
            for column, key in enumerate(_round_key(seed, number))
        ]
        return number < rounds, [number + 1, *mixed]

    state = map(target.varying, map(operator.xor, counter, _words_of(seed)))
    return repeat([table.like(1), *state], one_round)[1:]


def ars(counters: list[list[Lanes]], seed: Pair, rounds: int) -> list[list[Lanes]]:
    """Four uint32 from each counter of four, least significant first."""
    keys = [_round_key(seed, number) for number in range(rounds + 1)]
    return seed[0].target.aes(counters, keys) or [_by_table(x, seed, rounds) for x in counters]


class Ars:
    """A `spec.Generator`."""

    def __init__(self, rounds: int) -> None:
        self.rounds, self.name = rounds, f"ars{rounds}"

    def block(self, number: Pair, seed: Pair) -> Block:
        def words(number: Pair, planes: Sequence[Lanes | int]) -> list[list[Lanes]]:
            (high, low), zero = number, number[0].like(0)
            return ars([[low, high | p << 24, zero, zero] for p in planes], seed, self.rounds)

        return Block(words, number)

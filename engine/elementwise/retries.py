"""The words of a rejection sampler's attempts, which no other element reads."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from fillox.engine.ir.control import Attempt, Four, attempts
from fillox.engine.ir.lanes import Kind, Lanes
from fillox.engine.ir.spec import Block
from fillox.engine.maths.words import Word, word_of

Fresh: TypeAlias = Callable[[Kind, Lanes | int], tuple[Word, Word]]
"""(kind, plane) -> the two words that make up the whole block on plane + i % 4, for element i."""


def retried(
    block: Block, pending: Four, otherwise: Four, given: Sequence[Four], attempt: Attempt, most: int
) -> list[Lanes]:
    """As `control.attempts`, but calls attempt(turn, fresh, *inputs)."""

    def with_words(turn: Lanes, tagged: Lanes, low: Lanes, *inputs: Lanes) -> tuple[Lanes, Lanes]:
        def fresh(kind: Kind, plane: Lanes | int) -> tuple[Word, Word]:
            own = block.at((tagged & 0xFFFFFF, low)).plane((tagged >> 24) + plane)
            return word_of(kind, *own[:2]), word_of(kind, *own[2:])

        return attempt(turn, fresh, *inputs)

    # A block's number has 56 bits, which leaves room for the element's place in it.
    high, low = block.number
    tagged = [high | i << 24 for i in block.places]
    return attempts(pending, otherwise, [tagged, [low] * 4, *given], with_words, most)

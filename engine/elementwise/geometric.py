"""The geometric distribution, by rounding an exponential."""

import math
from dataclasses import dataclass
from typing import Any

from fillox.engine.elementwise.continuous import RARE
from fillox.engine.elementwise.counting import Counting
from fillox.engine.elementwise.lanewise import for_each
from fillox.engine.elementwise.parameters import POSITIVE_PROBABILITY, Parameter
from fillox.engine.ir.control import Four, rarely
from fillox.engine.ir.lanes import F64, U64, Lanes, any_of, select
from fillox.engine.ir.spec import Block
from fillox.engine.maths.logarithm import minus_log2
from fillox.engine.maths.words import words

_TINY = 1 / (1 << 34)
"""Below this p, a float64 resolves a count's low 16 bits worse than to take them as uniform."""


@dataclass(frozen=True, repr=False, eq=False)
class Geometric(Counting):
    """The number of trials up to and including the first success, so at least 1.

    Parameters
    ----------
    p : float or array
        The probability of a success, in (0, 1].

    Examples
    --------
    >>> round(float(fx.sample(10**6, fx.Geometric(0.25), seed=0).mean()), 1)
    4.0
    """

    p: Parameter

    _domains = {"p": POSITIVE_PROBABILITY}

    @staticmethod
    def _counts(block: Block, chances: Four) -> list[Lanes]:
        medians = for_each(lambda p: select(p < 1.0, 1.0 / minus_log2(1.0 - p, p), 0.0), chances)
        waits = zip(words(block, F64), medians, strict=True)
        failures = [(word.complement().minus_log2() * median).truncated() for word, median in waits]

        def refined(x: Lanes, w: Lanes, p: Lanes) -> Lanes:
            return select(p < _TINY, x >> 16 << 16 | (w >> 16).resize(U64), x)

        exact = rarely(
            any_of(p < _TINY for p in chances),
            lambda: list(map(refined, failures, block.plane(2), chances)),
            failures,
        )
        return [x + 1 for x in exact]

    @staticmethod
    def _within(limit: int, p: Any) -> Any:
        return p >= -math.expm1(-RARE / limit)

"""The beta distribution, as one gamma's share of two."""

from dataclasses import dataclass

from fillox.engine.elementwise.continuous import Continuous
from fillox.engine.elementwise.gamma import FIRST, SECOND, centre, cubes, shrinkings
from fillox.engine.elementwise.parameters import POSITIVE, Parameter
from fillox.engine.ir.control import Four, rarely
from fillox.engine.ir.lanes import F32, Kind, Lanes, any_of, larger, select, smaller
from fillox.engine.ir.spec import Block
from fillox.engine.maths.exponential import scaled_exp
from fillox.engine.maths.precise import LN2


def _weighted(cube: Lanes, shape: Lanes, other: Lanes) -> Lanes:
    return cube * (centre(shape) / larger(centre(shape), centre(other))).to(cube.kind)


def _shrunk(x: Lanes, y: Lanes, first: Lanes, second: Lanes, a: Lanes, b: Lanes) -> list[Lanes]:
    """Tiny shapes would shrink both to 0, so only the smaller shrinks, by the ratio."""
    least = smaller(a, b)

    def share(halvings: Lanes, shape: Lanes) -> Lanes:
        return halvings * select(shape < 1.0, least / shape, 0.0).to(x.kind)

    lead = share(second, b) - share(first, a)
    rate = smaller(LN2 / least, float(1 << (127 if x.kind == F32 else 1023))).to(x.kind)
    lesser = scaled_exp(-abs(lead) * rate, select(lead < 0.0, x, y))
    return [select(lead < 0.0, lesser, x), select(lead > 0.0, lesser, y)]


@dataclass(frozen=True, repr=False, eq=False)
class Beta(Continuous):
    """The beta distribution on [0, 1], whose mean is `a / (a + b)`.

    Parameters
    ----------
    a, b : float or array
        More than 0.

    Examples
    --------
    >>> round(float(fx.sample(10**6, fx.Beta(2, 6), seed=0).mean()), 2)
    0.25
    """

    a: Parameter
    b: Parameter

    _domains = {"a": POSITIVE, "b": POSITIVE}

    @classmethod
    def _draw(cls, block: Block, kind: Kind, *parameters: Four) -> list[Lanes]:
        a, b = parameters
        xs = list(map(_weighted, cubes(block, kind, FIRST, a), a, b))
        ys = list(map(_weighted, cubes(block, kind, SECOND, b), b, a))

        def shrink() -> list[Lanes]:
            halvings = (shrinkings(block, kind, plane) for plane in (FIRST, SECOND))
            pairs = list(map(_shrunk, xs, ys, *halvings, a, b))
            return [pair[i] for i in (0, 1) for pair in pairs]

        both = rarely(any_of(shape < 1.0 for shape in (*a, *b)), shrink, xs + ys, is_rare=False)
        return [x / (x + y) for x, y in zip(both[:4], both[4:], strict=True)]

    @staticmethod
    def _within(*_: object) -> bool:
        return True

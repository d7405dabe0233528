"""The gamma distribution, by Marsaglia and Tsang's method (2000), and the chi-square."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from fillox.engine.elementwise.continuous import Continuous, reach
from fillox.engine.elementwise.lanewise import for_each
from fillox.engine.elementwise.parameters import NON_NEGATIVE, POSITIVE, Parameter
from fillox.engine.elementwise.retries import Fresh, retried
from fillox.engine.ir.control import Four, rarely
from fillox.engine.ir.lanes import Kind, Lanes, any_of, flip_sign, fma, select, smaller, sqrt, width
from fillox.engine.ir.spec import Block
from fillox.engine.maths import quantile
from fillox.engine.maths.deviance import deviance
from fillox.engine.maths.exponential import exp, scaled_exp
from fillox.engine.maths.precise import LN2
from fillox.engine.maths.words import Word, words

FIRST, SECOND = 8, 80
"""The first planes of two independent gammas. Each takes 68."""
ATTEMPTS = 16
"""Each fails at most 4.9% of the time, so all do with a probability below 2^-69."""
_THIRD = Fraction(1, 3)


def centre(shape: Lanes) -> Lanes:
    """What the cube is multiplied by. A shape below 1 is drawn as one greater, then shrunk."""
    return shape + select(shape < 1.0, shape.like(2 * _THIRD), -_THIRD)


def _proposal(first: Word, second: Word) -> list[Lanes]:
    """A standard normal, and a uniform."""
    tail, sign = first.folded()
    halvings = tail.minus_log2()
    size = quantile.offset_from_start(halvings, quantile.start_at_median(width(halvings.kind)))
    return [flip_sign(size, sign), second.open_unit()]


def _is_in_doubt(x: Lanes, u: Lanes, slope: Lanes) -> Lanes:
    """False for all but a few of those that the full test would accept."""
    t = x * slope
    return u * smaller(fma(t, 12.0, 12.0), 12.0) <= (x * t) * (x * t)


def cubes(block: Block, kind: Kind, plane: int, shapes: Four) -> list[Lanes]:
    """Gammas of shape `centre + 1/3`, divided by `centre`."""

    def slope_for(shape: Lanes) -> Lanes:
        # Beyond this the spread is far below the spacing of floats.
        return 1.0 / sqrt((smaller(centre(shape), float(1 << 120)) * 9.0).to(kind))

    def attempt(turn: Lanes, fresh: Fresh, x: Lanes, u: Lanes, slope: Lanes) -> tuple[Lanes, Lanes]:
        x, u = rarely(
            turn > 0, lambda: _proposal(*fresh(kind, 4 * turn + plane + 4)), [x, u], False
        )
        t = x * slope
        # The published form of this cancels, more the larger the shape is.
        log_chance = fma(t * t, fma(t, -_THIRD, 0.5), -deviance(t.like(1.0), t + 1.0, -t))
        is_out = (t <= -1.0) | (u <= 1.0 - exp(log_chance * (_THIRD / (slope * slope))))
        rejected = is_out & _is_in_doubt(x, u, slope)
        return select(rejected, 0.0, x), rejected

    def cube(x: Lanes, slope: Lanes) -> Lanes:
        # To round 1 + t first would leave gaps between the values of a large shape.
        t, root = x * slope, x * slope + 1.0
        return select(t < -0.25, root * root * root, fma(fma(t + 3.0, t, 3.0), t, 1.0))

    slopes = for_each(slope_for, shapes)
    proposals = map(_proposal, words(block, kind, plane), words(block, kind, plane + 2))
    xs, us = zip(*proposals, strict=True)
    doubts = list(map(_is_in_doubt, xs, us, slopes))
    return list(map(cube, retried(block, doubts, xs, [xs, us, slopes], attempt, ATTEMPTS), slopes))


def shrinkings(block: Block, kind: Kind, plane: int) -> list[Lanes]:
    """-log2 of the uniforms whose power 1 / shape shrinks a gamma of shape below 1."""
    return [word.minus_log2() for word in words(block, kind, plane + 4)]


def gammas(block: Block, kind: Kind, shapes: Four, scales: Four) -> list[Lanes]:
    def shrunk(x: Lanes, halvings: Lanes, shape: Lanes) -> Lanes:
        return select(shape < 1.0, scaled_exp(halvings * (-LN2 / shape).to(kind), x), x)

    drawn = zip(cubes(block, kind, FIRST, shapes), shapes, scales, strict=True)
    plain = [cube * (centre(shape) * scale).to(kind) for cube, shape, scale in drawn]
    return rarely(
        any_of(shape < 1.0 for shape in shapes),
        lambda: list(map(shrunk, plain, shrinkings(block, kind, FIRST), shapes)),
        plain,
        is_rare=False,
    )


@dataclass(frozen=True, repr=False, eq=False)
class Gamma(Continuous):
    """The gamma distribution, whose mean is `shape * scale`.

    Parameters
    ----------
    shape, scale : float or array
        0 or more.

    Examples
    --------
    >>> round(float(fx.sample(10**6, fx.Gamma(2.5, 2), seed=0).mean()), 1)
    5.0
    """

    shape: Parameter
    scale: Parameter = 1.0

    _domains = {"shape": NON_NEGATIVE, "scale": NON_NEGATIVE}

    @classmethod
    def _draw(cls, block: Block, kind: Kind, *parameters: Four) -> list[Lanes]:
        return gammas(block, kind, *parameters)

    @staticmethod
    def _within(largest: float, shape: Any, scale: Any) -> Any:
        return reach(shape, shape, 1.0) * scale <= largest


@dataclass(frozen=True, repr=False, eq=False)
class ChiSquare(Continuous):
    """The chi-square distribution, which is `Gamma(df / 2, 2)`.

    Parameters
    ----------
    df : float or array
        The degrees of freedom, more than 0.

    Examples
    --------
    >>> round(float(fx.sample(10**6, fx.ChiSquare(3), seed=0).mean()), 1)
    3.0
    """

    df: Parameter

    _domains = {"df": POSITIVE}

    @classmethod
    def _draw(cls, block: Block, kind: Kind, *parameters: Four) -> list[Lanes]:
        shapes = for_each(lambda df: df * 0.5, *parameters)
        return gammas(block, kind, shapes, [shapes[0].like(2.0)] * 4)

    @staticmethod
    def _within(largest: float, df: Any) -> Any:
        return Gamma._within(largest, df * 0.5, 2.0)

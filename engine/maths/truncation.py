"""A truncated normal whose set-up is quick enough to repeat for each element. All is in float64.

It has the tail formula's variable t, where the upper tail's probability is 2^(-t^2), and its
quantile R(t). Every distance is a rise in t times R's mean slope, so that nothing cancels.
"""

from fractions import Fraction

from fillox.engine.ir.control import repeat
from fillox.engine.ir.lanes import U32, Lanes, clamp, fma, larger, select, smaller, sqrt
from fillox.engine.maths.coefficients import TAIL_DENOMINATOR, TAIL_NUMERATOR
from fillox.engine.maths.exponential import exp, expm1
from fillox.engine.maths.logarithm import minus_log2
from fillox.engine.maths.precise import LN2
from fillox.engine.maths.words import Word

_NEWTON_STEPS = 4
_WIDEST = 40.0
"""In sigmas. No word reaches that far."""


def _with_slope(coefficients: list[Fraction], x: Lanes, y: Lanes) -> tuple[Lanes, Lanes]:
    """A polynomial's value at y, and its mean slope between x and y."""
    value, slope = y.like(coefficients[-1]), y.like(0.0)
    for coefficient in reversed(coefficients[:-1]):
        value, slope = fma(y, value, coefficient), fma(x, slope, value)
    return value, slope


def _slope(start: Lanes, end: Lanes) -> Lanes:
    """(R(end) - R(start)) / (end - start), with R(t) written as (t - 1) (limit + rest / D)."""
    numerator, denominator = ([*map(Fraction, x[64])] for x in (TAIL_NUMERATOR, TAIL_DENOMINATOR))
    limit = Fraction(float(numerator[-1] / denominator[-1]))
    rest = [n - limit * d for n, d in zip(numerator, denominator, strict=True)]
    (above, rise), (under, run) = (_with_slope(x, start, end) for x in (rest, denominator))
    ratio = above / under
    change = fma(-ratio, run, rise) / _with_slope(denominator, start, start)[0]
    return fma(start - 1.0, change, ratio) + limit


def _rise(start: Lanes, sigmas: Lanes) -> Lanes:
    """How far t must go from the start for R to gain this much."""

    def improve(step: Lanes, rise: Lanes) -> tuple[Lanes, list[Lanes]]:
        end = start + rise
        better = rise - fma(rise, _slope(start, end), -sigmas) / _slope(end, end)
        return step < _NEWTON_STEPS, [step + 1, better]

    target = sigmas.target
    return repeat([target.scalar(U32(1)), target.varying(sigmas * 0.75)], improve)[1]


def truncated(word: Word, mean: Lanes, std: Lanes, low: Lanes, high: Lanes) -> Lanes:
    """The inverse CDF, for std > 0. It works outwards from the point nearest to the mean."""
    origin = clamp(mean, low, high)
    distance = abs(origin - mean) / std
    start = _rise(mean.like(1.0), distance) + 1.0

    def side(length: Lanes) -> tuple[Lanes, Lanes]:
        """Of the mass past the origin, the shares that lie inside the interval and beyond it."""
        rise = _rise(start, smaller(length / std, _WIDEST))
        logarithm = rise * (rise + (start + start)) * -LN2
        return -expm1(logarithm), exp(logarithm)

    (down, under), (up, over) = side(origin - low), side(high - origin)
    v, rest, span = word.open_unit(), word.complement().open_unit(), up + down
    is_lopsided = smaller(up, down) * 4.0 < span
    y = select(
        is_lopsided, fma(v, up, -(rest * down)), fma(word.centred(), span, (up - down) * 0.5)
    )
    halvings = minus_log2(select(y < 0.0, fma(v, span, under), fma(rest, span, over)), abs(y))
    end = sqrt(fma(start, start, halvings))
    offset = halvings / (start + end) * _slope(start, end)
    is_flat = (high - low) / std * larger(distance, 1.0) < 1 / (1 << 55)
    return select(
        is_flat, fma(v, high - low, low), fma(select(y < 0.0, -offset, offset), std, origin)
    )

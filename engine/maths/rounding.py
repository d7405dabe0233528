"""`core.formats`' exact rounding again, on float64 lanes, for parameters that are arrays."""

from collections.abc import Callable
from functools import partial

from fillox.engine.core.formats import FLOAT64, FloatFormat
from fillox.engine.ir.lanes import Lanes, flip_sign, larger, select


def _spacing(x: Lanes, to: FloatFormat) -> Lanes:
    power = (x.bits() & 0x7FF << 52).bits_as_float()
    return larger(power, to.smallest_normal) * (2 / (1 << to.precision))


def nearest(x: Lanes, to: FloatFormat) -> Lanes:
    """Ties go to even, and the sign stays. The result can exceed `to.largest`."""
    if to is FLOAT64:
        return x
    size, rounder = abs(x), _spacing(x, to) * float(1 << 52)
    return flip_sign(select(size < float(1 << 900), (size + rounder) - rounder, size), x)


def ceiling(x: Lanes, to: FloatFormat) -> Lanes:
    """The least representable value that is not below x. A zero is +0."""
    near = nearest(x, to)
    return select(near < x, near + _spacing(x, to), near) + 0.0


def flooring(x: Lanes, to: FloatFormat) -> Lanes:
    return 0.0 - ceiling(-x, to)


def below(x: Lanes, to: FloatFormat) -> Lanes:
    """The greatest representable value that is less than x."""
    previous = select(x > 0.0, x.bits() - 1, (-abs(x)).bits() + 1)
    return flooring(previous.bits_as_float(), to)


def rounded_once(rounding: Callable[[Lanes], Lanes], total: Lanes, lost: Lanes) -> Lanes:
    """For a number that was rounded to `total` first, losing `lost`. That matters only in a tie."""
    near = rounding(total)
    far = total + (total - near)
    leans = ((far > near) & (lost > 0.0)) | ((far < near) & (lost < 0.0))
    return select(leans & (rounding(far) == far), flip_sign(abs(far), total), near)


def exact_sum(x: Lanes, y: Lanes, to: FloatFormat) -> Lanes:
    """x + y, rounded once."""
    total = x + y
    share = total - x
    return rounded_once(partial(nearest, to=to), total, (x - (total - share)) + (y - share))

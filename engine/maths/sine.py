"""The sine, on lanes."""

from fillox.engine.ir.lanes import Lanes, polynomial, width
from fillox.engine.maths.coefficients import SIN


def scaled_sine(x: Lanes) -> Lanes:
    """sqrt(2 ln 2) sin(pi x) for x in [-1/2, 1/2], with full relative accuracy."""
    return polynomial(x * x, SIN[width(x.kind)]) * x

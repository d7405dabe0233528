"""Fit the approximations of stream format 1, and print engine/maths/coefficients.py.

    python tools/fit_coefficients.py > engine/maths/coefficients.py

The released coefficients are part of the format. A test holds this script to them.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import TypeAlias

import mpmath as mp

mp.mp.dps = 70
Real: TypeAlias = mp.mpf
GRID_POINTS = 500
EXCHANGES = 6


@dataclass(frozen=True)
class Fit:
    name: str
    meaning: str
    function: Callable[[Real], Real]
    interval: tuple[str, str]
    degrees: tuple[int, int]  # in float32, in float64
    rational: bool = False
    weight: Callable[[Real], Real] | None = None  # of the error; None makes it relative


def root_two_ln_two() -> Real:
    return mp.sqrt(2 * mp.ln2)


def tail_slope(t: Real) -> Real:
    """z / (t - 1), where z has upper tail probability 2^(-t^2)."""

    def excess(z: Real) -> Real:
        return mp.log(mp.ncdf(-z)) + t * t * mp.ln2

    return mp.findroot(excess, (t - 1) * mp.mpf("1.2")) / (t - 1)


def bulk_slope(s: Real) -> Real:
    y = mp.sqrt(1 + s)
    return mp.sqrt(2) * mp.erfinv(y) / y


FITS = [
    Fit(
        "LOG",
        "-log2((1 + s) / (1 - s)) / s, in powers of s^2",
        lambda square: -2 * mp.atanh(mp.sqrt(square)) / mp.sqrt(square) / mp.ln2,
        ("1e-30", "0.02944"),
        (2, 6),
    ),
    Fit(
        "COS",
        "sqrt(2 ln 2) cos(pi x), in powers of x^2",
        lambda square: root_two_ln_two() * mp.cospi(mp.sqrt(square)),
        ("0", "0.25"),
        (4, 8),
        weight=lambda _: 1 / root_two_ln_two(),
    ),
    Fit(
        "SIN",
        "sqrt(2 ln 2) sin(pi x) / x, in powers of x^2",
        lambda square: root_two_ln_two() * mp.pi * mp.sincpi(mp.sqrt(square)),
        ("0", "0.25"),
        (4, 8),
    ),
    Fit(
        "EXP",
        "(exp(x) - 1) / x",
        lambda x: mp.expm1(x) / x,
        ("-0.3467", "0.3468"),
        (5, 10),
    ),
    Fit(
        "BULK",
        "sqrt(2) erfinv(y) / y, in powers of y^2 - 1",
        bulk_slope,
        ("-0.999999999999", "-0.0767"),
        (4, 10),
        rational=True,
    ),
    Fit(
        "TAIL",
        "z / (t - 1), in powers of t, where z has upper tail probability 2^(-t^2)",
        tail_slope,
        ("1.000000000001", "55.1"),
        (6, 13),
        rational=True,
    ),
]


def grid(fit: Fit) -> list[Real]:
    """Chebyshev points; in the logarithm for rational fits, whose singularity is at zero."""
    low, high = map(mp.mpf, fit.interval)
    steps = [(1 - mp.cospi(mp.mpf(i) / GRID_POINTS)) / 2 for i in range(GRID_POINTS + 1)]
    return [low * (high / low) ** s if fit.rational else low + (high - low) * s for s in steps]


def evaluate(coefficients: list[Real], x: Real) -> Real:
    total = mp.mpf(0)
    for coefficient in reversed(coefficients):
        total = total * x + coefficient
    return total


def remez(fit: Fit, degree: int) -> tuple[list[Real], list[Real], Real]:
    """The minimax numerator and denominator on the grid, and their weighted error."""
    xs = grid(fit)
    ys = [fit.function(x) for x in xs]
    weights = [fit.weight(x) if fit.weight else 1 / abs(y) for x, y in zip(xs, ys, strict=True)]
    below = degree if fit.rational else 0
    count = degree + below + 2
    reference = [i * GRID_POINTS // (count - 1) for i in range(count)]
    denominator = [mp.mpf(1)]
    for _ in range(EXCHANGES):
        # The level multiplies the unknown denominator, so the last one stands in for it.
        for _ in range(4 if fit.rational else 1):
            rows = [
                [xs[i] ** k for k in range(degree + 1)]
                + [-ys[i] * xs[i] ** k for k in range(1, below + 1)]
                + [(-1) ** j * evaluate(denominator, xs[i]) / weights[i]]
                for j, i in enumerate(reference)
            ]
            solution = list(mp.lu_solve(mp.matrix(rows), mp.matrix([ys[i] for i in reference])))
            numerator, denominator = solution[: degree + 1], [mp.mpf(1), *solution[degree + 1 : -1]]
        errors = [
            (evaluate(numerator, x) / evaluate(denominator, x) - y) * weight
            for x, y, weight in zip(xs, ys, weights, strict=True)
        ]
        lobes = groupby(enumerate(errors), key=lambda point: point[1] > 0)
        reference = [max(lobe, key=lambda point: abs(point[1]))[0] for _, lobe in lobes]
        while len(reference) > count:
            reference.pop(0 if abs(errors[reference[0]]) < abs(errors[reference[-1]]) else -1)
        if len(reference) < count:
            raise ArithmeticError(f"{fit.name} of degree {degree} does not alternate")
    return numerator, denominator, max(map(abs, errors))


def hex_float(x: Real, precision: int) -> str:
    with mp.workprec(precision):
        mantissa, exponent = float(+x).hex().split("p")
    return f"{mantissa.rstrip('0').rstrip('.')}p{exponent}"


def table(name: str, columns: list[list[Real]]) -> Iterator[str]:
    yield f"{name} = _by_width("
    for coefficients, precision in zip(columns, (24, 53), strict=True):
        words = [hex_float(x, precision) for x in coefficients]
        yield '    """'
        yield from ("    " + " ".join(words[i : i + 4]) for i in range(0, len(words), 4))
        yield '    """,'
    yield ")"


HEADER = '''\
"""The coefficients of stream format 1, constant term first. Made by tools/fit_coefficients.py."""


def _by_width(float32: str, float64: str) -> dict[int, list[float]]:
    return {
        32: [float.fromhex(word) for word in float32.split()],
        64: [float.fromhex(word) for word in float64.split()],
    }
'''


def module() -> Iterator[str]:
    yield HEADER
    for fit in FITS:
        numerators, denominators, errors = zip(*(remez(fit, n) for n in fit.degrees), strict=True)
        yield f"\n# {fit.meaning}."
        yield "# Fit error before rounding: {:.1e} and {:.1e}.".format(*map(float, errors))
        if fit.rational:
            yield from table(f"{fit.name}_NUMERATOR", list(numerators))
            yield from table(f"{fit.name}_DENOMINATOR", list(denominators))
        else:
            yield from table(fit.name, list(numerators))


if __name__ == "__main__":
    print("\n".join(module()))

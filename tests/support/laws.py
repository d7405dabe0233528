"""The samplers' distribution functions, and a test of fit to them."""

from dataclasses import astuple
from fractions import Fraction
from math import log1p, sqrt

import numpy as np
from scipy import special, stats

LEVELS = np.array([3e-4, 1e-3, 3e-3, *np.arange(1, 100) / 100, 1 - 3e-3, 1 - 1e-3, 1 - 3e-4])
HUGE = 1e8
"""From this variance on, SciPy loses digits, and a normal with the right skew is within 1e-8."""


def fit(draws, cdf):
    """The p-value of a chi-square test. The first tenth of the draws only chooses the cells."""
    pilot, rest = map(np.sort, np.split(draws, [draws.size // 10]))
    edges = np.unique(pilot[(LEVELS * pilot.size).astype(int)])
    if draws.dtype.kind == "f":
        # Rounding moves too much across an edge that is next to 0 or 1, or is the last.
        info = np.finfo(draws.dtype)
        edges = edges[abs(edges) < info.max]
        edges = edges[(abs(edges) > info.tiny) & (abs(edges - 1) > 1000 * info.eps)]
        edges = np.union1d(edges, [info.tiny] if (pilot == 0).mean() > 0.01 else [])
        edges = edges.astype(draws.dtype)
        shares = cdf(edges.astype(float) / 2 + np.nextafter(edges, np.inf).astype(float) / 2)
    else:
        edges = edges[edges < pilot[-1]]
        shares = cdf(edges)
    observed = np.diff(np.searchsorted(rest, edges, "right"), prepend=0, append=rest.size)
    return stats.chisquare(observed, np.diff(shares, prepend=0, append=1) * rest.size).pvalue


def _nearly_normal(mean, variance, third):
    """From three cumulants, of which the first is exact."""

    def cdf(x):
        half = Fraction(x.dtype.kind == "i", 2)
        z = np.array([float(Fraction(each) + half - mean) for each in x.tolist()]) / sqrt(variance)
        return special.ndtr(z) - stats.norm.pdf(z) * (z * z - 1) * float(third) / variance**1.5 / 6

    return cdf


def _gamma(shape, scale):
    if shape < HUGE:
        # The quotient can underflow, and there the first term of the series is exact.
        def leading(x):
            return np.exp(shape * np.minimum(np.log(x) - np.log(scale), 0)) / special.gamma(
                shape + 1
            )

        law = stats.gamma(shape, scale=scale)
        return lambda x: np.where(x / scale < 1e-300, leading(x), law.cdf(x))
    return _nearly_normal(Fraction(shape) * Fraction(scale), shape * scale**2, 2 * shape * scale**3)


def _beta(a, b):
    if min(a, b) < HUGE:
        return _gamma(a, 1 / b) if b > 1e11 else stats.beta(a, b).cdf
    mean = Fraction(a) / (Fraction(a) + Fraction(b))
    variance = mean * (1 - mean) / (a + b + 1)
    return _nearly_normal(mean, variance, 2 * variance * (b - a) / (a + b) ** 2)


def _poisson(lam):
    return stats.poisson(float(lam)).cdf if lam < HUGE else _nearly_normal(Fraction(lam), lam, lam)


def _binomial(n, p):
    if p > 0.5:
        return lambda k: 1 - _binomial(n, 1 - p)(n - k - 1)
    if (variance := n * p * (1 - p)) >= HUGE:
        return _nearly_normal(n * Fraction(p), variance, variance * (1 - 2 * p))
    return _poisson(n * p) if p < 1e-12 else stats.binom(n, p).cdf


def _negative_binomial(n, p):
    mean = Fraction(n) * (1 - Fraction(p)) / Fraction(p)
    if 1 - p < 1e-12:
        return _poisson(mean)
    if n >= HUGE:
        return _nearly_normal(mean, mean / p, mean * (2 - p) / p**2)
    return lambda k: special.betainc(n, k + 1.0, p)


def _student_t(df):
    def cdf(x):
        # SciPy squares x, which can overflow. That far out the tail is a power.
        near = np.clip(x, -1e100, 1e100)
        tail = stats.t.sf(abs(near), min(df, 1e15)) * np.maximum(abs(x) / 1e100, 1) ** -df
        return np.where(x < 0, tail, 1 - tail)

    return cdf


LAWS = {
    "Gamma": _gamma,
    "ChiSquare": lambda df: _gamma(df / 2, 2),
    "Beta": _beta,
    "StudentT": _student_t,
    "Laplace": lambda loc, scale: stats.laplace(loc, scale).cdf,
    "Logistic": lambda loc, scale: stats.logistic(loc, scale).cdf,
    "Gumbel": lambda loc, scale: stats.gumbel_r(loc, scale).cdf,
    "Cauchy": lambda loc, scale: stats.cauchy(loc, scale).cdf,
    "Weibull": lambda a, scale: stats.weibull_min(a, scale=scale).cdf,
    "Pareto": lambda a: stats.lomax(a).cdf,
    "Rayleigh": lambda scale: stats.rayleigh(scale=scale).cdf,
    "OpenUniform": lambda: stats.uniform.cdf,
    "Poisson": _poisson,
    "Binomial": _binomial,
    "NegativeBinomial": _negative_binomial,
    "Geometric": lambda p: lambda k: -np.expm1(k * log1p(-p)),
}


def law_of(rule):
    return LAWS[type(rule).__name__](*astuple(rule))

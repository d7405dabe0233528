"""10^9 draws of each distribution: fit, tail counts, and independence of near elements."""

from itertools import islice
from math import inf, sqrt

import numpy as np
from scipy import stats

import fillox as fx
from tools.verify.report import judge
from tools.verify.streams import pieces, weakened
from tools.verify.tally import OCTAVES, Tally, even

PIECE, PIECES = 250_000, 4000
WHOLE, UNIT = even(-0.5, 1), even(0, 2**-10)
WEIGHTS = np.arange(1000) % 7 * 1.02 ** -np.arange(1000.0)
ALPHA = [0.3, 2, 0.8, 5]


def _around(mean, variance, start=0):
    """So far out, SciPy loses digits, and the skew is too small for 10^9 draws to see."""
    return stats.norm(mean, sqrt(variance)), even(
        mean - 8 * sqrt(variance) // 1 + start, sqrt(variance) // 64
    )


# Each rule, dtype, law and bins.
NORMAL = fx.Normal(), "float32", stats.norm(), even(-8, 2**-6)
GAMMA = fx.Gamma(2.5), "float32", stats.gamma(2.5), OCTAVES
PLAIN = [
    NORMAL,
    (fx.Normal(), "float64", stats.norm(), even(-8, 2**-6)),
    (fx.Uniform(), "float32", stats.uniform(), UNIT),
    (fx.Exponential(), "float32", stats.expon(), even(0, 2**-5)),
    (fx.LogNormal(0, 0.5), "float32", stats.lognorm(0.5), even(0, 2**-5)),
    *(
        (
            fx.TruncatedNormal(low=low, high=high),
            "float32",
            stats.truncnorm(low, high),
            even(low, width),
        )
        for low, high, width in [(-2, 2, 2**-8), (-1, inf, 2**-7), (5.5, inf, 2**-8)]
    ),
    (
        fx.TruncatedNormal([0], low=-1, high=inf),
        "float32",
        stats.truncnorm(-1, inf),
        even(-1, 2**-7),
    ),
    (fx.Bernoulli(0.3), "uint8", stats.bernoulli(0.3), WHOLE),
    (fx.Integers(0, 100), "uint8", stats.randint(0, 100), WHOLE),
    (fx.Integers(0, 3 * 10**9), "int64", stats.randint(0, 3 * 10**9), even(-0.5, 2**22)),
    (fx.Integers(0, 10**15), "int64", stats.randint(0, 10**15), even(-0.5, 2**40)),
]
SHAPES = [
    (fx.OpenUniform(), "float32", stats.uniform(), OCTAVES),
    (fx.Rademacher(), "float32", stats.rv_discrete(values=([-1, 1], [0.5, 0.5])), even(-2.5, 1)),
    (fx.Laplace(), "float32", stats.laplace(), even(-32, 2**-4)),
    (fx.Logistic(), "float32", stats.logistic(), even(-32, 2**-4)),
    (fx.Gumbel(), "float32", stats.gumbel_r(), even(-4, 2**-5)),
    (fx.Cauchy(), "float32", stats.cauchy(), OCTAVES),
    (fx.Weibull(0.6), "float32", stats.weibull_min(0.6), OCTAVES),
    (fx.Pareto(1.3), "float32", stats.lomax(1.3), OCTAVES),
    (fx.Rayleigh(), "float32", stats.rayleigh(), OCTAVES),
    (fx.StudentT(2.7), "float32", stats.t(2.7), OCTAVES),
    (fx.StudentT(30), "float64", stats.t(30), OCTAVES),
    (fx.Gamma(0.05), "float32", stats.gamma(0.05), OCTAVES),
    (fx.Gamma(1), "float32", stats.gamma(1), OCTAVES),
    GAMMA,
    (fx.Gamma(1000), "float32", stats.gamma(1000), even(744, 0.5)),
    (fx.Gamma(1e15), "float64", *_around(1e15, 1e15)),
    (fx.ChiSquare(1), "float64", stats.chi2(1), OCTAVES),
    (fx.Beta(2, 5.5), "float32", stats.beta(2, 5.5), OCTAVES),
    (fx.Beta(0.3, 0.5), "float32", stats.beta(0.3, 0.5), OCTAVES),
]
COUNTS = [
    (fx.Poisson(4), "int64", stats.poisson(4), WHOLE),
    (fx.Poisson(16), "int64", stats.poisson(16), WHOLE),
    (fx.Poisson(1000.5), "int64", stats.poisson(1000.5), even(499.5, 1)),
    (fx.Poisson(1e15), "int64", *_around(1e15, 1e15, -0.5)),
    (fx.Binomial(40, 0.7), "int64", stats.binom(40, 0.7), WHOLE),
    (fx.Binomial(31, 0.5), "int64", stats.binom(31, 0.5), WHOLE),
    (fx.Binomial(10**9, 0.7), "int64", stats.binom(10**9, 0.7), even(7e8 - 2**17 - 0.5, 256)),
    (fx.NegativeBinomial(2.2, 0.13), "int64", stats.nbinom(2.2, 0.13), WHOLE),
    (fx.NegativeBinomial(0.8, 0.03), "int64", stats.nbinom(0.8, 0.03), WHOLE),
    (fx.Geometric(0.07), "int64", stats.geom(0.07), WHOLE),
    (fx.Geometric(1e-17), "int64", stats.expon(scale=1e17), OCTAVES),
    (
        fx.Categorical(WEIGHTS),
        "int64",
        stats.rv_discrete(values=(range(1000), WEIGHTS / WEIGHTS.sum())),
        WHOLE,
    ),
    (fx.Permutation(), "int64", stats.uniform(0, 2**58), OCTAVES),
]


def p_values(stream, rule, dtype, law, bins, count=PIECES, fault=np.asarray):
    tally = Tally(law, bins)
    for draws in islice(pieces(rule, stream, dtype, PIECE), count):
        tally.add(fault(draws))
    return tally.p_values()


def _copying(draws):
    """One element in 800 repeats its neighbour, which leaves the distribution as it was."""
    draws[4::800] = draws[3::800]
    return draws


def controls():
    stream, (rule, *rest) = fx.Stream(0), GAMMA
    faults = {
        "Normal(), 3 rounds": p_values(weakened(3), *NORMAL, 400),
        "Gamma(2.502) as Gamma(2.5)": p_values(stream, fx.Gamma(2.502), *rest),
        "Gamma(2.5), folded back at 18": p_values(stream, *GAMMA, fault=lambda x: x % 18),
        "Gamma(2.5), with copies": p_values(stream, rule, *rest, 400, _copying),
    }
    return sum(not judge(*fault, should_fail=True) for fault in faults.items()) == 0


def dirichlet():
    """Each column is a beta."""
    tallies = [Tally(stats.beta(a, sum(ALPHA) - a), OCTAVES) for a in ALPHA]
    for piece in range(PIECES // len(ALPHA)):
        rows = fx.sample((PIECE, len(ALPHA)), fx.Dirichlet(ALPHA), seed=0, name=piece, threads=1)
        for tally, column in zip(tallies, rows.T.copy(), strict=True):
            tally.add(column)
    found = [(f"{name}, {i}", p) for i, x in enumerate(tallies) for name, p in x.p_values()]
    return judge(fx.Dirichlet(ALPHA), found)


def main():
    passed = controls() & judge("Normal(), 7 rounds", p_values(fx.Stream(0, 7), *NORMAL))
    for case in NORMAL, GAMMA:
        passed &= judge(f"{case[0]}, ARS, 7 rounds", p_values(fx.Stream(0, 7, "ars"), *case))
    for case in PLAIN + SHAPES + COUNTS:
        name = f"{case[0]}"[:70] + f", {case[1]}"
        passed &= judge(name, p_values(fx.Stream(0).child(name), *case))
    return passed & dirichlet()

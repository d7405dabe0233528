"""The samplers against their laws.

Seeds are fixed. A true sampler would fail each comparison one time in 10^5, and so one of the 500
or so in this file about one time in 200.
"""

from itertools import combinations
from math import nextafter, pi, sqrt

import mpmath
import numpy as np
import pytest
from scipy import special, stats

import fillox as fx
from tests.reference import counts, shapes
from tests.reference.logarithm import Words
from tests.support.laws import fit, law_of
from tests.support.permutations import cycle_counts, evenness, order_numbers, pair_evenness

ALPHA, SIZE = 1e-5, 10**6
FLOATS = "float32", "float64"
MOST = 2**63 - 1


def below(x):
    return nextafter(x, 0)


IN_BOTH_PRECISIONS = [
    *(rule(-3, 0.7) for rule in (fx.Laplace, fx.Logistic, fx.Gumbel, fx.Cauchy)),
    *(
        rule(0, x)
        for rule in (fx.Laplace, fx.Logistic, fx.Gumbel, fx.Cauchy)
        for x in (1e-30, 1e30)
    ),
    *(fx.Weibull(a, 3) for a in [0.03, 0.5, 1, 3.6, 300]),
    *map(fx.Pareto, [0.08, 1, 3.3, 1e12, 1e30]),
    *map(fx.Rayleigh, [1e-30, 2, 1e30]),
    *map(fx.StudentT, [0.08, 1, 2, 5.5, 100, 1e12, 1e300]),
    fx.OpenUniform(),
    *(fx.Gamma(shape, 3) for shape in [1e-3, 0.05, 0.5, below(1), 1, 1.5, 10, 1e3, 1e5]),
    fx.Gamma(0.01, 1e35),
    *map(fx.ChiSquare, [0.01, 1, below(2), 2, 1e4]),
    *(fx.Beta(a, b) for a in [1e-3, 0.3, below(1), 1, 40] for b in [0.3, below(1), 1, 2.5]),
    *(
        fx.Beta(*given)
        for given in [(1e-3, 1e-3), (2e-3, 1e-3), (1e4, 3e4), (0.5, 1e12), (3, 1e30)]
    ),
]
ONLY_IN_FLOAT64 = [
    *(fx.Weibull(0.003), fx.Weibull(1e10), fx.Pareto(0.01), fx.Pareto(1e300), fx.StudentT(0.01)),
    *(fx.Gamma(1e-5), fx.Gamma(1e9), fx.Gamma(1e12), fx.Gamma(1e22), fx.ChiSquare(1e15)),
    *(fx.Beta(1e12, 3e12), fx.Beta(1e20, 1e20), fx.Beta(1e9, 0.5), fx.Beta(1e-5, 3e-5)),
]
COUNTS = [
    *map(fx.Poisson, [1e-3, 0.5, 5, below(16), 16, 16.5, 33.3, 1e3, 1e6, 1e9, 1e15, 9e18]),
    *(fx.Binomial(n, 0.5) for n in [1, 2, 30, 31, 32, 10**6, 2**53 + 1, MOST]),
    *(fx.Binomial(999, p) for p in [1e-5, below(0.016), 0.016, 0.3, 0.984, 0.985, 1 - 1e-5]),
    *(fx.Binomial(MOST, p) for p in [1e-21, 1e-18, 2e-18, 1e-6, 0.7, below(1)]),
    fx.Binomial(10**16, below(1)),
    *(fx.NegativeBinomial(n, p) for n in [0.01, 1, 2.2] for p in [1e-15, below(0.125), 0.125, 0.9]),
    *(fx.NegativeBinomial(n, 0.5) for n in [below(16), 16, 1e4, 1e12, 9e18]),
    *(fx.NegativeBinomial(n, below(1)) for n in [1e17, 1e18, 1e30]),
    *map(fx.Geometric, [0.999, 0.5, 0.29, 1e-3, 2.0**-34, below(2.0**-34), 1e-17]),
]
CASES = [
    *((rule, dtype) for rule in IN_BOTH_PRECISIONS for dtype in FLOATS),
    *((rule, "float64") for rule in ONLY_IN_FLOAT64),
    *((rule, "int64") for rule in COUNTS),
]


def draw(shape, rule, dtype=None, seed=1):
    return fx.sample(shape, rule, seed=seed, name=repr(rule), dtype=dtype)


def independence(x, y):
    """The p-value that two samples are independent, from a table of their octiles."""
    x, y = (np.searchsorted(np.quantile(z[:999], np.arange(1, 8) / 8), z[999:]) for z in (x, y))
    table = np.bincount(8 * x + y, minlength=64).reshape(8, 8)
    return stats.chi2_contingency(table[table.any(1)][:, table.any(0)]).pvalue


@pytest.mark.parametrize(("rule", "dtype"), CASES, ids=str)
def test_draws_follow_their_law(rule, dtype):
    assert fit(draw(SIZE, rule, dtype), law_of(rule)) > ALPHA


@pytest.mark.parametrize(
    ("rule", "other"),
    [(fx.Gamma(2), fx.Gamma(2.02)), (fx.Poisson(1e15), fx.Poisson(1e15 + 5e5))],
    ids=str,
)
def test_the_fit_notices_a_slightly_wrong_law(rule, other):
    assert fit(draw(SIZE, rule), law_of(other)) < ALPHA


def test_a_gamma_only_a_few_floats_wide_keeps_its_mean_and_spread():
    draws = draw(SIZE, fx.Gamma(1e12)).astype(float)
    assert draws.mean() == pytest.approx(1e12, rel=2.0**-23)
    assert draws.std() == pytest.approx(1e6, rel=0.01)


def test_rademacher_is_either_sign_equally_often():
    values, times = np.unique(draw(SIZE, fx.Rademacher()), return_counts=True)
    assert values.tolist() == [-1, 1]
    assert stats.chisquare(times).pvalue > ALPHA


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(
    "alpha", [[1e-3, 2e-3, 1e-3], [0.3, below(1), 1, 7], [0.5, 1e3, 1e4], [0.2] * 70], ids=len
)
def test_dirichlet_has_beta_margins(alpha, dtype):
    rows = draw((SIZE // len(alpha), len(alpha)), fx.Dirichlet(alpha), dtype)
    for column, a in zip(rows.T[:4], alpha, strict=False):
        assert fit(column, law_of(fx.Beta(a, sum(alpha) - a))) > ALPHA


def test_the_ratio_of_two_dirichlet_shares_is_independent_of_the_third():
    x, y, z = draw((SIZE // 3, 3), fx.Dirichlet([0.3, 2, 0.8]), "float64").T
    assert independence(x / y, z) > ALPHA


@pytest.mark.parametrize("n", [2, 17, 1000])
def test_categories_come_in_proportion_to_their_weights(n):
    weights = 1 + np.arange(2 * n).reshape(2, n) % 5
    one, several = (draw((SIZE // 2, 2), fx.Categorical(x)) for x in (weights[0], weights))
    for draws, row in (one.ravel(), weights[0]), *zip(several.T, weights, strict=True):
        assert stats.chisquare(np.bincount(draws), row / row.sum() * draws.size).pvalue > ALPHA


@pytest.mark.parametrize(
    "rule",
    [
        *(fx.Gamma(0.5), fx.Gamma(1), fx.Beta(1, 0.5), fx.StudentT(3), fx.Rademacher()),
        *(fx.Poisson(4), fx.Poisson(16), fx.Binomial(31, 0.5), fx.NegativeBinomial(1, 0.02)),
    ],
    ids=str,
)
def test_neighbours_are_independent(rule):
    blocks = draw((SIZE // 8, 8), rule)
    for i, j in *combinations(range(4), 2), (3, 4), (0, 4):
        assert independence(blocks[:, i], blocks[:, j]) > ALPHA


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_beta_of_tiny_shapes_is_half_near_each_end(dtype):
    times, _ = np.histogram(draw(SIZE, fx.Beta(1e-3, 1e-3), dtype), [0, 0.1, 0.49, 0.51, 0.9, 1])
    expected = np.diff(stats.beta.cdf([0, 0.1, 0.49, 0.51, 0.9, 1], 1e-3, 1e-3))
    assert times.sum() == SIZE
    assert times[1:4].sum() / SIZE == pytest.approx(0.0022, abs=2.1e-4)
    assert stats.chisquare(times, expected * SIZE).pvalue > ALPHA


@pytest.mark.parametrize("alpha", [1e-3, 1e-300])
def test_dirichlet_rows_of_tiny_shapes_sum_to_one(alpha):
    rows = draw((10**5, 4), fx.Dirichlet([alpha] * 4), "float32")
    assert abs(rows.sum(axis=1, dtype=float) - 1).max() <= 2.0**-24
    assert evenness(rows.argmax(axis=1), 4) > ALPHA


@pytest.mark.parametrize(
    ("rule", "value"),
    [
        *((rule, 0) for rule in (fx.Gamma(0), fx.Poisson(0), fx.NegativeBinomial(3, 1))),
        *((fx.Binomial(n, p), n * p) for n in (0, 7, MOST) for p in (0, 1)),
        (fx.Geometric(1), 1),
    ],
    ids=str,
)
def test_edge_parameters_give_their_one_value(rule, value):
    assert np.unique(draw(10**4, rule)).tolist() == [value]


def test_a_huge_poisson_has_its_mean_as_variance():
    squares = ((draw(SIZE, fx.Poisson(1e15)) - 10**15) ** 2.0).sum() / 1e15
    assert ALPHA / 2 < stats.chi2.cdf(squares, SIZE) < 1 - ALPHA / 2


@pytest.mark.parametrize(
    "rule",
    [
        *(fx.Poisson(1e15), fx.Poisson(9e18), fx.Binomial(MOST, 0.7), fx.Geometric(1e-17)),
        *(fx.NegativeBinomial(9e18, 0.5), fx.NegativeBinomial(2, 1e-17)),
    ],
    ids=str,
)
def test_huge_counts_have_even_low_bits(rule):
    draws = draw(SIZE, rule)
    assert evenness(draws % 2, 2) > ALPHA
    assert evenness(draws % 4096, 4096) > ALPHA


def test_more_categories_than_float32_counts_share_evenly_and_zeros_get_none():
    weights = np.ones(2**25, np.float32)
    weights[::64] = 0
    draws = fx.sample(10**5, fx.Categorical(weights), seed=1)
    assert evenness(draws >> 24, 2) > ALPHA
    assert (draws % 64).all()
    assert evenness(draws % 64 - 1, 63) > ALPHA


def test_all_orders_of_five_are_equally_likely_over_lines_and_over_seeds():
    assert evenness(order_numbers(draw((SIZE, 5), fx.Permutation())), 120) > ALPHA
    lines, rule = np.empty((6000, 5), np.int64), fx.Permutation()
    for seed, line in enumerate(lines):
        fx.fill(line, rule, seed=seed)
    assert evenness(order_numbers(lines), 120) > ALPHA


@pytest.mark.parametrize("n", [32, 33, 64, 1000, 1024])
def test_half_of_all_permutations_are_odd(n):
    lines = draw((2000, n), fx.Permutation())
    assert (np.sort(lines) == np.arange(n)).all()
    assert evenness(cycle_counts(lines) % 2, 2) > ALPHA


@pytest.mark.parametrize("n", [32, 33, 36, 64, 65])
def test_pairs_of_places_are_uniform_and_lines_are_independent(n):
    lines = draw((10**5, n), fx.Permutation())
    for i, j in (0, 1), (0, 4), (0, 8), (5, 30), (n - 2, n - 1):
        assert pair_evenness(lines, i, j) > ALPHA
    for i, j in (0, 0), (n - 1, 0):
        assert evenness(lines[::2, i] * n + lines[1::2, j], n * n) > ALPHA


def test_the_start_of_a_huge_permutation_is_a_uniform_sample():
    draws = fx.sample(10**15, fx.Permutation(), seed=1, index=np.s_[: SIZE // 4])
    assert evenness(draws // 10**12, 1000) > ALPHA
    assert evenness(np.diff(draws) % 1024, 1024) > ALPHA


def rejection_parameters(p):
    """`m`, `p` and `n` as columns, for means from 16 to the limit. A Poisson's `p` is 0."""
    means = np.concatenate([np.arange(16, 20, 1 / 16), np.geomspace(20, 9.2e18 * (p or 1), 64)])
    n = np.unique(np.ceil(means / (p or 1)))[:, None] - 1
    return ((n + 1) * p, np.full_like(n, p), n) if p else (means[:, None], 0 * means[:, None], None)


@pytest.mark.parametrize("p", [0, 1e-9, 0.01, 0.1, 0.2, 0.3, 0.4, 0.47, 0.5])
def test_the_hat_of_reject_covers_every_probability_and_wastes_under_26_percent(p):
    m, p, n = rejection_parameters(p)
    (a, b, centre, height), sigma = counts.hat(m, p), np.sqrt(m * (1 - p))
    j = np.floor(np.arange(-60, 61) * np.maximum(sigma / 12, 1))
    with np.errstate(all="ignore"):
        surprise, is_outside = counts.surprise(j, m, n)
        mass = np.where(is_outside, 0, np.exp(-surprise))
    # The hat is lowest at the end of j's cell that is further from the centre. Solve for its u.
    x = np.maximum(abs(j - centre), abs(j + 1 - centre))
    half = (2 * a + b / 2 + x) / 2
    u = x / 2 / (half + np.sqrt(half**2 - b * x / 2))
    assert 0.98 < (mass * (b + a / (0.5 - u) ** 2) / height).max() < 1
    total = np.trapezoid(mass, j)[:, None]
    assert total == pytest.approx(sqrt(2 * pi) * sigma, rel=0.01)
    assert (1 - total / height).max() < 0.26


@pytest.mark.parametrize(
    ("n", "p"), [(None, 16), (None, 1e3 + 0.3), (None, 9e18), (31, 0.5), (2**40 - 1, 2.0**-36)]
)
@mpmath.workdps(60)
def test_the_surprise_of_reject_is_the_log_probability_up_to_a_constant(n, p):
    m = np.array([p if n is None else (n + 1) * p], float)
    j = np.floor(np.linspace(-3.9, 3.9, 32) * np.sqrt(m))
    sums = []
    for step, surprise in zip(j, counts.surprise(j, m, n)[0], strict=True):
        k = int(m[0]) + int(step)
        rest = 0 if n is None else (n - k) * mpmath.log1p(-p) - mpmath.loggamma(n - k + 1)
        sums.append(k * mpmath.log(p) - mpmath.loggamma(k + 1) + rest + surprise)
    assert max(sums) - min(sums) < 1e-13


@pytest.mark.parametrize("shape", [1e-3, 0.5, 1, 2, 10])
def test_an_attempt_of_cube_fails_under_4_9_percent_of_the_time(shape):
    shape = np.full(200_000, shape, float)
    words = np.random.default_rng(0).integers(2**32, size=(2, shape.size)).astype(object)
    with np.errstate(all="ignore"):
        c = shapes.c_of(shape, np.float32)
        _, failed = shapes.cube_attempt(*(Words(x, 32) for x in words), c)
    d = shapes.d_of(shape)[0]
    rate = 1 - special.gamma(d + 1 / 3) * np.exp(d) * d ** (1 / 6 - d) / sqrt(2 * pi)
    assert rate < 0.049
    assert stats.binomtest(failed.sum(), failed.size, rate).pvalue > ALPHA

"""The samplers against the second implementation, to the byte."""

from math import inf, nextafter

import numpy as np
import pytest

import fillox as fx
from tests.reference import samplers
from tests.support.cases import assert_same_bytes

SEED = 0x0123456789ABCDEF_FEDCBA9876543210
FLOATS = "float32", "float64"


def below(x):
    return nextafter(x, 0)


SHAPES = 5e-324, 1e-40, 1e-3, 0.3, below(1), 1, 2.5, 1e3, 1e12, 1e37
LOCATED = fx.Laplace, fx.Logistic, fx.Gumbel, fx.Cauchy
IN_BOTH_PRECISIONS = [
    *(
        rule(*given)
        for rule in LOCATED
        for given in [(), (-3.1, 0.7), (0, 0), (0, 1e-42), (1, 1e30)]
    ),
    *(fx.Weibull(*given) for given in [(0,), (0.03, 1e-9), (1,), (1.7, 3), (1e30,), (2, 0)]),
    *map(fx.Pareto, [0.08, 1, 3.3, 1e9, 1e42]),
    *map(fx.Rayleigh, [0, 1e-42, 1, 3e36]),
    *map(fx.StudentT, [0.08, 1, 2.5, 1e6, below(2.0**64), 1e300]),
    fx.OpenUniform(),
    fx.Rademacher(),
    *map(fx.Gamma, [0, *SHAPES]),
    *(fx.Gamma(*given) for given in [(0.01, 1e35), (0.5, 1e-42), (3, 0), (1e300, 1e-299)]),
    *map(fx.ChiSquare, [5e-324, 0.01, below(2), 2, 7.3]),
    *(fx.Beta(a, b) for a, b in zip(SHAPES * 3, SHAPES + SHAPES[::-1] + SHAPES[1:], strict=False)),
    fx.Beta(1.7e308, 1.7e308),
    fx.Beta(0.5, 1e300),
]
ONLY_IN_FLOAT64 = [
    *(fx.Laplace(0, 1e-320), fx.Cauchy(0, 2e305), fx.Rayleigh(1e306)),
    *(fx.Weibull(0.003), fx.Weibull(0.002, 1e-300), fx.Pareto(0.01), fx.StudentT(0.01)),
    *(fx.Gamma(1e-3, 1e305), fx.Gamma(1e307), fx.Gamma(0.5, 1e-320)),
]
COUNTS = [
    *map(
        fx.Poisson, [0, 1e-300, 0.01, 3.7, below(16), 16, 16.9, 47.3, 1e3, 1e5 + 0.3, 2**24 + 0.5]
    ),
    *map(fx.Poisson, [1e10, 1e15, 2.0**53, 9e18]),
    *(fx.Binomial(n, p) for n in [0, 1, 30, 31, 1000, 2**63 - 1] for p in [0, 0.5, 1]),
    *(fx.Binomial(999, p) for p in [below(0.016), 0.016, 0.3, nextafter(0.5, 1), 0.984, 0.985]),
    *(fx.Binomial(n, p) for n in [10**7, 2**53 + 1] for p in [1e-6, 0.37, below(1)]),
    *(fx.Binomial(2**63 - 1, p) for p in [5e-324, 1e-18, 2e-18, 0.7, below(1)]),
    *(fx.NegativeBinomial(n, p) for n in [1e-3, 2.2] for p in [1e-15, below(0.125), 0.125, 1]),
    *(fx.NegativeBinomial(n, 0.5) for n in [5e-324, below(16), 16, 1e6, 9e18]),
    *(fx.NegativeBinomial(n, below(1)) for n in [1e17, 1e18, 1e30]),
    *map(fx.Geometric, [1, below(1), 0.5, 0.29, 1e-6, 2.0**-34, below(2.0**-34), 1e-17]),
]
CASES = [
    *((rule, dtype) for rule in IN_BOTH_PRECISIONS for dtype in FLOATS),
    *((rule, "float64") for rule in ONLY_IN_FLOAT64),
    *((rule, "int64") for rule in COUNTS),
]
ONE_OF_EACH = [
    *((rule(), "float32") for rule in (*LOCATED, fx.Rayleigh, fx.OpenUniform, fx.Rademacher)),
    *((rule(0.7), dtype) for rule in (fx.Gamma, fx.StudentT, fx.Weibull) for dtype in FLOATS),
    *((rule, "float32") for rule in (fx.Beta(0.7, 1), fx.ChiSquare(2), fx.Pareto(2))),
    *((rule, "int64") for rule in (fx.Poisson(3), fx.Poisson(20), fx.Binomial(50, 0.4))),
    *((rule, "int64") for rule in (fx.NegativeBinomial(9, 0.3), fx.Geometric(1e-12))),
    (fx.Categorical([1, 2, 3]), "int64"),
    (fx.Dirichlet(np.linspace(0.1, 2, 10)), "float32"),
]


def assert_matches(shape, rule, dtype, rounds=10):
    expected = samplers.sample(shape, rule, dtype, seed=SEED, name="wé", rounds=rounds)
    actual = fx.sample(shape, rule, seed=fx.Stream(SEED, rounds), name="wé", dtype=dtype)
    assert_same_bytes(actual, expected)


def assert_part_matches(shape, rule, dtype, rows, columns):
    positions = np.r_[rows][:, None] * shape[1] + np.r_[columns]
    expected = samplers.sample(shape, rule, dtype, seed=SEED, positions=positions)
    actual = fx.sample(shape, rule, seed=SEED, dtype=dtype, index=(rows, columns))
    assert_same_bytes(actual, expected)


@pytest.mark.parametrize(("rule", "dtype"), CASES, ids=str)
def test_samples_match_the_reference(rule, dtype):
    assert_matches((4001 if dtype == "int64" else 1001,), rule, dtype)


@pytest.mark.parametrize(("rule", "dtype"), ONE_OF_EACH, ids=str)
def test_samples_match_the_reference_across_a_carry(rule, dtype):
    for row in (1 << 34) // 10 - 21, (1 << 54) - 41:
        assert_part_matches((1 << 54, 10), rule, dtype, slice(row, row + 41), slice(0, 10))


@pytest.mark.parametrize(
    ("rule", "dtype"),
    [(fx.Gamma(0.1), "float16"), (fx.Gumbel(), "bfloat16"), (fx.Geometric(0.1), "float16")],
    ids=str,
)
def test_narrow_floats_with_seven_rounds_match_the_reference(rule, dtype):
    assert_matches((2001,), rule, dtype, rounds=7)


def test_neighbours_with_different_methods_match_the_reference():
    n = np.array([0, 5, 30, 31, 1000, 2**53 + 1, 2**63 - 1])
    p = np.array([0, 1e-18, 0.01, 0.5, 0.9, 1])[:, None]
    assert_matches((100, 6, 7), fx.Binomial(n, p), "int64")


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(
    "alpha",
    [
        [2.0],
        [0.001] * 4,
        [0, 0.3, below(1), 1, 7],
        [5e-324, 1e-323, 0],
        [1e280, 1e279, 0.5],
        *(np.linspace(0.01, 3, n) for n in (64, 65, 4096, 4200)),
    ],
    ids=lambda alpha: f"{len(alpha)} from {alpha[0]}",
)
def test_dirichlet_matches_the_reference(alpha, dtype):
    assert_matches((2 + 1000 // len(alpha), len(alpha)), fx.Dirichlet(alpha), dtype)


def test_dirichlet_with_several_rows_matches_the_reference():
    assert_matches((5, 3, 70), fx.Dirichlet(np.geomspace(1e-3, 50, 210).reshape(3, 70)), "float32")


@pytest.mark.parametrize(
    "weights",
    [
        [3.0],
        [0, 1, 0, 0, 2.5, 0],
        [1.7e308] * 3,
        [5e-324, 0, 1.5e-323],
        *(np.arange(n) % 7 / 3 for n in (16, 17, 100, 5000)),
        np.geomspace(1, 1e-30, 300),
        np.arange(15).reshape(3, 5) % 4 * np.array([[1e-320], [0.1], [5e307]]),
        np.arange(4 * 3 * 130).reshape(4, 3, 130) % 11 / 7,
    ],
    ids=lambda weights: str(np.shape(weights)),
)
def test_categorical_matches_the_reference(weights):
    assert_matches((200, 4, 3), fx.Categorical(weights), "int64")


@pytest.mark.parametrize("lines", [1, 37])
@pytest.mark.parametrize("n", [1, 2, 5, 32, 33, 63, 64, 1000, 1025])
def test_permutation_matches_the_reference(n, lines):
    assert_matches((lines, n), fx.Permutation(), "int64")


@pytest.mark.parametrize(
    "shape", [(1, 10**15), (200, 10**15), (1, 2**58 - 1), (9, 2**32 + 1), (2**50, 5), (2**50, 33)]
)
def test_part_of_a_huge_permutation_matches_the_reference(shape):
    lines, n = shape
    rows, columns = slice(max(lines - 3, 0), lines), slice(max(n - 200, 1), n)
    assert_part_matches(shape, fx.Permutation(), "int64", rows, columns)


@pytest.mark.parametrize("dtype", FLOATS)
def test_truncated_normal_with_arrays_matches_the_reference(dtype):
    intervals = [
        (0, 1, -2, 2),
        (1, 2, -inf, inf),
        (0.1, 3, 0, inf),
        (1, 2, -inf, -59),
        (0, 1, 63, 64),
        (-30, 1, 0, 1e-6),
        (0, 1, -0.3, 1.1),
        (0, 1, -0.3, 1.0),
        (0, 1e-3, -2, 2),
        (0, 2.0**55, 0, 1),
        (0, 2.0**55, 0, below(1)),
        (0, 1e30, -1, 2),
        (0.1, 0, -1, 1),
        (0.1, 0, -1, 0.1),
        (0, 1, 0.1, 0.1),
    ]
    mean, std, low, high = np.array(intervals).T
    assert_matches((100, len(mean)), fx.TruncatedNormal(mean, std, low=low, high=high), dtype)

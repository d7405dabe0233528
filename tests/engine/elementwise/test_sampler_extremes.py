"""The samplers' real kernels on chosen words: their support, their limits and their accuracy."""

import random
from functools import cache
from itertools import product

import ml_dtypes
import numpy as np
import pytest

import fillox as fx
from fillox.engine import dispatch
from fillox.engine.ir.lanes import select
from fillox.engine.ir.spec import Block, KernelSpec
from tests.reference import counts, samplers
from tests.reference.arithmetic import fma
from tests.support.cases import assert_same_bytes
from tests.support.quantiles import BOUNDS, error
from tests.support.scripted import extreme_words

ONES, HALF, MOST = 2**64 - 1, 2**63, 2**63 - 1
SEEDS = [a << 64 | b for a, b in product([0, HALF - 1, HALF, ONES], repeat=2)]
FLOATS = "float32", "float64"
NARROW = "float16", "bfloat16", "float8_e5m2", "float8_e4m3fn"
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]


def quarter(number, plane, output):
    """Which quarter of the seed an output is: in turn in block 0, and haphazardly after it."""
    return (number * (plane * 8 + output * 2 + 1) * 0x9E3779B9 >> 30) + plane + output & 3


class FromSeed:
    """A generator whose every output is a quarter of the seed.

    Element 0 has the seed's high half as each attempt's first word, and its low half as the second.
    """

    name = "from_seed"

    def block(self, number, seed):
        a, b, c, d = *seed[0].halves(), *seed[1].halves()

        def word(k):
            return select(k < 2, select(k == 0, a, b), select(k == 2, c, d))

        def words(number, planes):
            return [[word(quarter(number[1], p, i)) for i in range(4)] for p in planes]

        return Block(words, number)


@cache
def spec_from_seed(formula, algorithm):
    return KernelSpec(FromSeed(), formula)


@pytest.fixture(autouse=True)
def _words_come_from_the_seed(monkeypatch):
    monkeypatch.setattr(dispatch, "spec_of", spec_from_seed)


def extremes(rule, dtype, shape=(64,)):
    """The values for all the seeds, which must be the second implementation's too."""
    values = np.stack([fx.sample(shape, rule, seed=seed, dtype=dtype) for seed in SEEDS])
    quarters = np.array(
        [[seed >> 96 - 32 * i & 2**32 - 1 for i in range(4)] for seed in SEEDS], "u8"
    )
    # The reference does all seeds at once, as the rows of one tensor.
    per_seed = values[0].size // (shape[-1] if rule == fx.Permutation() and shape[-1] > 32 else 4)

    def blocks(planes, numbers):
        row, number = np.divmod(numbers, per_seed)
        return [quarters[row, quarter(number, planes, i)] for i in range(4)]

    assert_same_bytes(values, samplers.transform(values.shape, rule, dtype, blocks))
    return values if values.dtype.kind in "iu" else values.astype(float)


def largest(dtype):
    return float(ml_dtypes.finfo(dtype).max)


def first_value(rule, dtype, first, second=0):
    return fx.sample(1, rule, seed=first << 64 | second, dtype=dtype).item()


SIGNED = [fx.Laplace(), fx.Logistic(), fx.Gumbel(), fx.Cauchy(), *map(fx.StudentT, [0.1, 3, 1e300])]
UNSIGNED = [
    *(fx.Weibull(a) for a in [0, 0.03, 2]),
    *(fx.Pareto(a) for a in [0.1, 1e30]),
    *(fx.Rayleigh(scale) for scale in [0, 1, 1e37]),
    *(fx.Gamma(shape) for shape in [0, 5e-324, 1e-3, 0.999, 1, 30, 1e38]),
    fx.Gamma(1, 1e36),
]


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("rule", SIGNED + UNSIGNED, ids=str)
def test_floats_are_finite_and_in_their_support(rule, dtype):
    values = extremes(rule, dtype)
    assert np.isfinite(values).all()
    assert np.signbit(values).any() == (rule in SIGNED)


def test_chi_square_is_finite_and_not_negative():
    for df in 5e-324, 1, 2:
        values = extremes(fx.ChiSquare(df), "float32")
        assert 0 <= values.min() <= values.max() < 1000


@pytest.mark.parametrize("dtype", FLOATS)
def test_beta_is_between_0_and_1(dtype):
    for a, b in product([5e-324, 1e-3, 1, 1e300], repeat=2):
        values = extremes(fx.Beta(a, b), dtype)
        assert 0 <= values.min() <= values.max() <= 1


@pytest.mark.parametrize("alpha", [[5e-324] * 4, [1e-3] * 4, [0, 0.5, 1, 0], [1e280, 1, 1, 1e280]])
def test_dirichlet_rows_sum_to_one(alpha):
    rows = extremes(fx.Dirichlet(alpha), "float32", (16, 4))
    assert rows.min() >= 0
    assert abs(rows.sum(axis=-1) - 1).max() <= 2.0**-24
    assert not rows[..., np.equal(alpha, 0)].any()


@pytest.mark.parametrize("dtype", FLOATS + NARROW)
def test_open_uniform_is_strictly_inside(dtype):
    values = extremes(fx.OpenUniform(), dtype)
    assert 0 < values.min() < values.max() < 1


@pytest.mark.parametrize("dtype", ["float16", "float8_e4m3fn"])
def test_gumbel_is_finite_in_narrow_floats(dtype):
    values = extremes(fx.Gumbel(), dtype)
    assert [values.min(), values.max()] == pytest.approx([-3.1, 22.2], rel=0.05)


@pytest.mark.parametrize("dtype", ["int8", "int16", "int32", "int64", "float32", "bfloat16"])
def test_rademacher_is_either_sign(dtype):
    assert np.unique(extremes(fx.Rademacher(), dtype)).tolist() == [-1, 1]


@pytest.mark.parametrize(
    ("rule", "dtype"),
    [
        *((fx.Cauchy(0, largest(dtype) / 1000), dtype) for dtype in FLOATS + NARROW),
        *((fx.StudentT(0.1), "float32"), (fx.StudentT(0.01), "float64")),
        *((fx.Pareto(0.1), "float32"), (fx.Pareto(0.01), "float64")),
        *((fx.Weibull(0.03), "float32"), (fx.Weibull(0.003), "float64")),
    ],
    ids=str,
)
def test_a_heavy_tail_past_the_dtype_stores_its_largest_value(rule, dtype):
    values = extremes(rule, dtype)
    assert values.max() == largest(dtype)
    assert (values.min() == -largest(dtype)) == isinstance(rule, fx.Cauchy | fx.StudentT)


@pytest.mark.parametrize(
    "rule",
    [
        *map(fx.Poisson, [0, 1e-300, 1, 15.9, 16, 1e3, 1e15, 9e18]),
        *(fx.Binomial(n, p) for n in [0, 1, 30, 31, 1000, MOST] for p in [0, 1e-18, 0.5, 0.99, 1]),
        *(fx.NegativeBinomial(n, p) for n in [1e-3, 2, 100] for p in [1e-15, 0.125, 0.9, 1]),
        fx.NegativeBinomial(9e18, 0.5),
        *map(fx.Geometric, [1, 0.5, 1e-9, 1e-17]),
    ],
    ids=str,
)
def test_counts_are_in_their_support(rule):
    values = extremes(rule, "int64")
    assert values.min() >= isinstance(rule, fx.Geometric)
    assert values.max() <= (rule.n if isinstance(rule, fx.Binomial) else MOST - 1)


def test_when_every_attempt_is_rejected_the_value_is_near_the_middle():
    for dtype in FLOATS:
        assert first_value(fx.Gamma(1), dtype, 0) == pytest.approx(2 / 3)
        assert first_value(fx.Beta(1, 2), dtype, 0) == pytest.approx(2 / 7)
    for word in 0, ONES:
        assert first_value(fx.Poisson(100.5), "int64", word, word) == 100
        assert first_value(fx.Binomial(100, 0.75), "int64", word, word) == 75


def at_the_limit(kind, accepted, refused, dtype):
    """The rule with the last parameter between these two that the dtype takes."""
    for _ in range(64):
        middle = accepted**0.5 * refused**0.5
        try:
            fx.sample(0, kind(middle), seed=0, dtype=dtype)
            accepted = middle
        except ValueError:
            refused = middle
    return kind(accepted)


@pytest.mark.parametrize("dtype", [*INTEGERS, "float16", "float32"])
def test_the_longest_geometric_all_but_fills_the_dtype(dtype):
    values = extremes(at_the_limit(fx.Geometric, 1, 1e-30, dtype), dtype)
    greatest = samplers.greatest_count(np.dtype(dtype))
    assert 0.99 * greatest < values.max() <= greatest


@pytest.mark.parametrize("dtype", ["int8", "int64", "float16"])
def test_a_count_past_the_dtype_stores_its_greatest(dtype):
    rule = at_the_limit(fx.Poisson, 1, 1e30, dtype)
    # These first words propose 7 to 25 deviations above the mean. A second of 0 accepts the most.
    words = [int(v * 2**64) for v in np.linspace(0.98, 0.995, 600)]
    values = [x for word in words if (x := first_value(rule, dtype, word)) != int(rule.lam)]
    assert values == sorted(values)
    assert values[-9:] == [samplers.greatest_count(np.dtype(dtype))] * 9


@pytest.mark.parametrize(
    "rule",
    [
        *map(fx.Poisson, [16, 23.4, 1e3, 1e9, 9e18]),
        *(
            fx.Binomial(*x)
            for x in [(31, 0.5), (200, 0.1), (10**9, 0.3), (MOST, 2e-18), (MOST, 0.5)]
        ),
    ],
    ids=str,
)
def test_counts_are_accepted_right_up_to_the_pages_threshold(rule):
    n, p = (float(rule.n), rule.p) if isinstance(rule, fx.Binomial) else (None, 0.0)
    u = np.arange(-500, 501) / 1024
    m, edge = np.full_like(u, rule.lam if n is None else (n + 1) * p), 0.5 - abs(u)
    a, b, centre, height = counts.hat(m, np.full_like(u, p))
    j = np.floor(fma((a + a) / edge + b, u, centre))
    with np.errstate(all="ignore"):
        surprise, is_outside = counts.surprise(j, m, n)
        limit = np.where(is_outside, 0, (b + a / edge**2) * np.exp(-surprise) / height)
    # The engine decides in float32 unless the two sides are within 2^-12 of each other.
    for i, margin in product(np.flatnonzero(limit > 2.0**-44)[::3], [1e-5, 2.5e-4]):
        first, seconds = int(u[i] * 2**64) + HALF, limit[i] * np.array([1 - margin, 1 + margin])
        values = [first_value(rule, "int64", first, int(v * 2**64)) for v in seconds]
        assert values == [int(m[i]) + int(j[i]), int(m[i])]


@pytest.mark.parametrize(
    "weights", [[0, 1, 0, 3, 0], [0] * 40 + [1e-300, 0, 1e-300] + [0] * 40, [[0, 1, 0, 3, 0]] * 64]
)
def test_a_category_of_weight_zero_is_never_drawn(weights):
    drawn = np.unique(extremes(fx.Categorical(weights), "int64"))
    assert drawn.tolist() == np.flatnonzero(np.atleast_2d(weights)[0]).tolist()


@pytest.mark.parametrize("n", [5, 32, 33, 1000])
def test_equal_words_still_give_a_permutation(n):
    assert (np.sort(extremes(fx.Permutation(), "int64", (4, n))) == np.arange(n)).all()


# `BOUNDS` must hold for every word. These few stay closer.
TIGHTER = {fx.Laplace(): 3, fx.Logistic(): 3, fx.Gumbel(): 3, fx.Rayleigh(): 2}


@pytest.mark.parametrize("bits", [32, 64])
@pytest.mark.parametrize("rule", BOUNDS, ids=str)
def test_rules_without_rejection_are_within_the_stated_error(rule, bits):
    generator, bound = random.Random(0), TIGHTER.get(rule, BOUNDS[rule])
    for word in extreme_words(bits, reach=0) + [generator.getrandbits(bits) for _ in range(150)]:
        # Planes 5 and 6 hold the second and third quarters of the seed.
        rest = generator.choice([0, generator.getrandbits(96), 2**96 - 1])
        seed = word << 128 - bits | rest >> bits - 32
        value = fx.sample(1, rule, seed=seed, dtype=f"float{bits}").item()
        assert error(value, rule, bits, word, seed >> 96 - bits & 2**bits - 1) <= bound

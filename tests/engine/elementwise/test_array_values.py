"""An element with array parameters gets the bytes that the scalar rule gives it."""

import math
from fractions import Fraction

import mpmath
import numpy as np
import pytest

import fillox as fx
from fillox.engine.core.dtypes import DTYPES, FLOATS
from tests.reference.arithmetic import exact, rounded
from tests.support.cases import assert_same_bytes
from tests.support.programs import needs_toolkit, on_gpu
from tests.support.samplers import one_by_one, scalars_at

SOME_FLOATS = ["float32", "float64", "bfloat16", "float8_e4m3fn"]


def awkward(dtype, count=300, seed=0):
    """Float64 of every size, many of them on or next to a tie in the dtype or in float32."""
    stored, random = FLOATS[DTYPES[dtype]], np.random.default_rng(seed)
    top = math.frexp(stored.largest)[1]
    exponents = np.where(
        random.random(count) < 0.5,
        random.integers(-3, 4, count),
        random.integers(max(-top - stored.precision - 3, -1074), top + 1, count),
    )
    digits = random.choice([stored.precision + 1, 25, 53, 2], count).clip(max=53)
    fractions = np.floor(random.uniform(0.5, 1, count) * 2.0**digits) / 2.0**digits
    x = np.ldexp(fractions, exponents)
    x = np.nextafter(x, x * random.choice([0, 1, 1, np.inf], count).clip(max=1.5) + 0.0)
    edges = [0.0, -0.0, 1.0, stored.largest, stored.smallest_normal, 5e-324]
    x[random.permutation(count)[:30]] = edges * 5
    return np.where(np.isfinite(x), x, 1) * random.choice([-1, 1], count)


def accepted(kind, dtype, **columns):
    """The rule on those elements that it takes as scalars, and some that it refuses."""

    def is_taken(numbers):
        try:
            fx.sample(1, kind(**numbers), seed=0, dtype=dtype)
        except (TypeError, ValueError):
            return False
        return True

    rows = [dict(zip(columns, x, strict=True)) for x in zip(*columns.values(), strict=True)]
    taken = np.array(list(map(is_taken, rows)))
    refused = [row for row, ok in zip(rows, taken, strict=True) if not ok]
    return kind(**{name: np.asarray(x)[taken] for name, x in columns.items()}), refused


def released_rules(dtype):
    x, y = awkward(dtype), awkward(dtype, seed=1)
    near = x * (1 - np.sign(x) * np.ldexp(-1.0, -np.arange(len(x)) % 30 - 30)).clip(max=1)
    small, chances = np.minimum(np.abs(x), 100) / 9, np.minimum(np.abs(y), 1)
    low, high = np.r_[np.minimum(x, y), x, -np.abs(x), x], np.r_[y, near, np.abs(x), x]
    yield fx.Uniform, {"low": low, "high": high}
    yield fx.Normal, {"mean": np.r_[x, x] * 0.99, "std": np.r_[y, 0 * y] / 1000}
    yield fx.LogNormal, {"mean": x.clip(-800, 800), "sigma": small}
    yield fx.Exponential, {"scale": x}
    yield fx.Constant, {"value": np.r_[x, np.inf, -np.inf]}
    yield fx.Bernoulli, {"p": np.r_[chances, 1.5, np.nan]}
    yield fx.MaskedNormal, {"keep": chances, "mean": x / 2, "std": small * (x > 0)}


def assert_as_scalars(rule, refused, dtype, fill=fx.fill):
    shape = np.shape(getattr(rule, rule._arrays[0]))
    assert shape[0] > 5
    found = fill(np.empty(shape, DTYPES[dtype]), rule, seed=3)
    assert_same_bytes(found, one_by_one(shape, rule, seed=3, dtype=dtype))
    for numbers in refused[:40]:
        with pytest.raises((TypeError, ValueError), match=r"\[0\]"):
            fx.sample(1, type(rule)(**{k: [x] for k, x in numbers.items()}), seed=0, dtype=dtype)


@pytest.mark.parametrize("dtype", SOME_FLOATS)
@pytest.mark.parametrize("number", range(7))
@pytest.mark.sampled(3)
def test_released_float_rules_round_and_refuse_each_element_as_a_scalar(dtype, number):
    kind, columns = list(released_rules(dtype))[number]
    assert_as_scalars(*accepted(kind, dtype, **columns), dtype)


def test_two_floats_for_ln_2_round_even_the_hardest_scales_rightly():
    # A product is nearest to a tie where the scale is a denominator of ln 2's convergents.
    with mpmath.workdps(120):
        ln2 = exact(mpmath.log(2))
    best = {(ln2 * k).limit_denominator(2**bits).denominator for k in (2, 4) for bits in range(54)}
    scales = sorted({q * m for q in best for m in range(1, 8) if q * m < 2**53})
    assert min(abs(ln2 * 4 * q - round(ln2 * 4 * q)) for q in scales) < Fraction(1, 2**50)
    rule = fx.Exponential(np.ldexp(np.array(scales, float), np.array([[0], [-1074], [-1076]])))
    shape = rule.scale.shape
    found = fx.sample(shape, rule, seed=0, dtype="float64")
    assert_same_bytes(found, one_by_one(shape, rule, seed=0, dtype="float64"))


WHOLES = [0, 1, 2, 127, 128, 255, 2**24 + 1, 2**32, 2**32 + 1, 2**60 + 2**36 + 1, 2**63 - 1]
SIGNED = np.array([*WHOLES, *(-x - 1 for x in WHOLES)])
UNSIGNED = np.array([*WHOLES, 2**63, 2**64 - 2, 2**64 - 1], "u8")


@pytest.mark.parametrize(
    ("dtype", "lows", "highs"),
    [("int64", SIGNED, UNSIGNED), ("uint64", UNSIGNED, UNSIGNED), ("int8", SIGNED, SIGNED)],
)
def test_integer_bounds_are_exact_whatever_their_sign(dtype, lows, highs):
    low, high = (x.ravel() for x in np.meshgrid(lows, highs))
    assert_as_scalars(*accepted(fx.Integers, dtype, low=low, high=high), dtype)


def test_a_scalar_bound_beside_an_array_can_be_past_every_dtype():
    assert_as_scalars(fx.Integers(UNSIGNED, 2**64), [], "uint64")


@pytest.mark.parametrize("dtype", ["float32", "int64", "uint64"])
def test_constants_from_integers_are_exact_or_rounded_once(dtype):
    for values in SIGNED, UNSIGNED:
        assert_as_scalars(*accepted(fx.Constant, dtype, value=values), dtype)
    assert fx.sample(11, fx.Constant(WHOLES), seed=0)[9] == rounded(WHOLES[9], "float32")


SHAPES = np.resize([1e-3, 0.5, 1, 2.5, 0.99, 40, 1e6], 600)
MEANS = np.resize([0, 1e-9, 3, 15.9, 16, 50, 1e4, 1e15, 7], 600)
CHANCES = np.resize([1, 1e-12, 0.03, 0.5, 0.9, 0.3, 1 - 1e-9, 0.01], 600)
MIXED = [
    fx.Gamma(SHAPES, MEANS),
    fx.Beta(SHAPES, SHAPES[::-1]),
    fx.ChiSquare(SHAPES),
    fx.StudentT(SHAPES + 0.2),
    *(kind(MEANS, SHAPES) for kind in (fx.Laplace, fx.Logistic, fx.Gumbel, fx.Cauchy)),
    fx.Weibull(SHAPES + 0.2, MEANS),
    fx.Pareto(SHAPES + 0.2),
    fx.Rayleigh(MEANS),
    fx.Poisson(MEANS),
    fx.Binomial(MEANS.astype(int), CHANCES),
    fx.NegativeBinomial(SHAPES, CHANCES),
    fx.Geometric(CHANCES),
]


@pytest.mark.parametrize("rule", MIXED, ids=lambda rule: type(rule).__name__)
@pytest.mark.sampled(3)
def test_neighbours_that_take_other_methods_change_nothing(rule):
    assert_as_scalars(rule, [], rule._default_dtype.name)


@needs_toolkit
@pytest.mark.parametrize("number", range(7))
def test_gpu_gives_released_rules_the_same_bytes(number):
    kind, columns = list(released_rules("float16"))[number]
    assert_as_scalars(accepted(kind, "float16", **columns)[0], [], "float16", on_gpu)


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
@pytest.mark.parametrize(
    "rule", [fx.Normal(1.5, SHAPES[:9]), fx.Uniform(0, SHAPES[:9]), fx.Constant(MEANS[:9])]
)
def test_both_components_of_a_complex_element_take_its_parameters(rule, dtype):
    found = fx.sample((2, 9), rule, seed=1, dtype=dtype)
    assert found.tobytes() == one_by_one((2, 9), rule, seed=1, dtype=dtype).tobytes()


CUTS = [
    (0, 1, -2, 2),
    (0, 1, -np.inf, np.inf),
    (0, 1, 0, np.inf),
    (0, 1, 0, 2.0**-20),
    (0, 1, -1, np.inf),
    (0, 1, -1e-3, 3),
    (0, 1, 1, 2),
    (0, 1, 5.5, 1e6),
    (30, 1, -np.inf, 0),
    (-64, 1, 0, np.inf),
    (-3, 1, 0, 1e-9),
    (0.1, 0.02, 0.06, 0.13),
    (0, 1e20, -1, 3),
    (0.1, 0, 0.1, 1),
    (7, 1, 0.3, 0.3),
]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_truncated_normals_second_formula_is_within_rounding_of_the_first(dtype):
    mean, std, low, high = np.array(CUTS).T[..., None]
    rule, shape = fx.TruncatedNormal(mean, std, low=low, high=high), (len(CUTS), 20_000)
    for i, found in enumerate(fx.sample(shape, rule, seed=0, dtype=dtype)):
        scalar = scalars_at(rule, shape, (i, 0))
        expected = fx.sample(shape, scalar, seed=0, dtype=dtype, index=i)
        # An interval that is lopsided crosses zero between two words.
        crosses = scalar.low < 0 < scalar.high and scalar.low != -scalar.high
        size = np.maximum(abs(expected), crosses * np.median(abs(expected)))
        assert (abs(found - expected) / size).max() <= 10 * np.finfo(dtype).eps, scalar
        assert scalar.low <= found.min() <= found.max() <= max(scalar.high, expected.max())

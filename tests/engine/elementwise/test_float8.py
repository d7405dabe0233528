"""A float8 value is the float32 value rounded once, as ml_dtypes rounds it."""

from math import inf

import ml_dtypes
import numpy as np
import pytest

import fillox as fx
from fillox.engine.core.dtypes import FLOATS
from fillox.engine.core.formats import FLOAT32
from fillox.engine.ir.program import Program
from fillox.engine.ir.spec import Formula, Input
from tests.reference.rules import sample
from tests.support.cases import FLOAT8S, assert_same_bytes
from tests.support.programs import on_both

pytestmark = pytest.mark.parametrize("dtype", FLOAT8S, ids=str)


def given(block, values):
    return values


def test_the_format_has_the_limits_of_ml_dtypes(dtype):
    stored, info = FLOATS[dtype], ml_dtypes.finfo(dtype)
    assert (stored.largest, stored.smallest_normal) == (info.max, info.smallest_normal)


@on_both
def test_rounding_is_right_on_and_beside_every_value_and_tie(fill, dtype):
    bits = (np.arange(1 << 13, dtype="u4") << 19)[:, None] + np.array([-1, 0, 1]).astype("u4")
    values = bits.view("f4")[~np.isnan(bits.view("f4"))]
    program = Program(Formula(given, (Input(FLOAT32, True),), FLOAT32), b"").added(FLOATS[dtype], 1)
    found = fill(np.full(values.size, -0.0, dtype), program, seed=0, arrays=(values,))
    with np.errstate(all="ignore"):
        assert_same_bytes(found, values.astype(dtype))


@pytest.mark.parametrize(
    "rule",
    [
        *map(fx.Constant, (0.1, -0.0, 464, 2.0**-10, 1.0625 + 2.0**-40)),
        fx.Bernoulli(0.3),
        fx.Uniform(),
        fx.Uniform(-448, 448),
        fx.Uniform(0.1, 0.7),
        fx.Normal(0, 67),
        fx.Normal(0, 2.0**-9),
        fx.Normal(0, 2.0**-15),
        fx.Exponential(),
        fx.LogNormal(0, 0.9),
        fx.TruncatedNormal(0.1, 0.3, low=-0.2, high=0.7),
        fx.TruncatedNormal(low=5.5, high=inf),
    ],
    ids=str,
)
def test_values_are_those_of_the_second_implementation(rule, dtype):
    expected = sample(range(1001), rule, dtype, seed=3)
    assert_same_bytes(fx.sample(1001, rule, seed=3, dtype=dtype), expected)


@pytest.mark.parametrize(
    "rule",
    [
        fx.orthogonal(3),
        fx.delta_orthogonal(),
        fx.dirac(),
        fx.bilinear(),
        fx.stft(),
        fx.positive_unit_ball(),
        fx.sparse_gaussian(0.3),
        fx.kaiming_normal(),
    ],
    ids=lambda rule: type(rule).__name__,
)
def test_a_scheme_is_its_float32_tensor_rounded(rule, dtype):
    expected = fx.sample((12, 6, 5), rule, seed=3).astype(dtype)
    assert_same_bytes(fx.fill(np.empty((12, 6, 5), dtype, "F"), rule, seed=3), expected)


def test_sparse_has_its_exact_count_though_many_normals_round_to_zero(dtype):
    values = fx.sample((50, 9), fx.sparse(0.3, 1e-5), seed=0, dtype=dtype).astype("f4")
    assert (values == 0).sum(axis=0).tolist() == [15] * 9

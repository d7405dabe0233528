"""Long fills, array parameters and `add`, against the CPU."""

from itertools import product

import numpy as np
import pytest

import fillox as fx
from fillox._check.run import OnGpu
from tests.engine.cuda.every_rule import RULES, hardest
from tests.gpu.common import BFLOAT16, IS_SMALL, RULE, SEED, expected, some

FLOATS = ["float32", "float64", "float16", BFLOAT16]
LONG = [RULE, fx.Uniform(), fx.TruncatedNormal(low=-3, high=5), fx.LogNormal(), fx.Gamma(0.7)]


@pytest.mark.parametrize(
    ("rule", "dtype"), some([*product(LONG, FLOATS), (fx.Poisson(30), "int32")]), ids=str
)
def test_twenty_million_values_equal_the_cpus(rule, dtype):
    count = 2003 if IS_SMALL else 20_000_003
    out = fx.fill(OnGpu(np.zeros(count, dtype)), rule, seed=SEED)
    is_same = out.get().tobytes() == expected(count, rule, dtype=dtype)
    assert is_same


@pytest.mark.parametrize("form", some(map(hardest, RULES)), ids=str)
def test_each_rule_with_arrays(form):
    out = (fx.add if form.adds else fx.fill)(OnGpu(form.start()), form.rule(OnGpu), seed=7)
    assert out.get().tobytes() == form.expected().tobytes()


def test_the_first_of_many_bad_elements_is_named():
    scales = np.ones(5000 if IS_SMALL else 5_000_000, "f4")
    scales[3210:] = -1
    with pytest.raises(ValueError, match=r"scale\[3210\]"):
        fx.fill(OnGpu(scales), fx.Rayleigh(OnGpu(scales)), seed=SEED)

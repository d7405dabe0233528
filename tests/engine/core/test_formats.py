"""Constants that are worked out in floats, against the same in exact arithmetic."""

import math
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fillox as fx
from fillox.engine.core.dtypes import FLOATS
from tests.reference.arithmetic import rounded
from tests.support.strategies import intervals, reals

pytestmark = pytest.mark.parametrize("dtype", list(FLOATS), ids=str)


def moderate(dtype):
    """Floats are not used for sums near float64's limit."""
    return reals(dtype).filter(lambda x: abs(x) < min(FLOATS[dtype].largest / 4, 1e300))


@settings(max_examples=300)
@given(data=st.data())
def test_floats_round_as_fractions_do_and_both_as_the_reference(dtype, data):
    stored, x = FLOATS[dtype], data.draw(moderate(dtype))
    for to_integer in round, math.floor, math.ceil:
        expected = float(rounded(x, dtype, to_integer))
        assert stored.round(x, to_integer) == stored.round(Fraction(x), to_integer) == expected
    just_under = Fraction(x) - Fraction(1, 1 << 1100)
    below = float(rounded(just_under, dtype, math.floor))
    assert stored.below(x) == stored.below(Fraction(x)) == below
    bits = int(rounded(x + 0.0, dtype).view(f"u{dtype.itemsize}"))
    assert stored.pattern(x) == stored.pattern(Fraction(x)) == bits


@settings(max_examples=300)
@given(data=st.data())
@pytest.mark.sampled(2)
def test_a_sum_of_floats_is_rounded_once(dtype, data):
    stored, x = FLOATS[dtype], data.draw(moderate(dtype))
    near, half = stored.round(x), stored.spacing(x) / 2
    nudge = half * data.draw(st.sampled_from([0, 2.0**-70, -(2.0**-70)]))
    for terms in (x, data.draw(moderate(dtype))), (near, half, nudge), (near + half, nudge):
        assert stored.sum(*terms) == float(rounded(sum(map(Fraction, terms)), dtype))


@settings(max_examples=500)
@given(data=st.data())
@pytest.mark.sampled(2)
def test_a_uniforms_program_is_that_of_exact_arithmetic(dtype, data):
    low, high = data.draw(intervals(dtype).filter(lambda x: -math.inf < x[0] < x[1] < math.inf))
    rule = fx.Uniform(low, high)

    def outcome(make, *arguments):
        try:
            return make(*arguments, dtype)
        except ValueError as error:
            return str(error)

    exact = outcome(rule._between, Fraction(low), Fraction(high), FLOATS[dtype])
    assert outcome(rule._program) == exact

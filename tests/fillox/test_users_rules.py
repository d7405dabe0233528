"""Rules that users write, and values of unusual types."""

import enum
import typing
import weakref
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
import torch

import fillox as fx


def test_a_subclass_with_its_own_state_is_not_mistaken_for_an_earlier_one():
    class Scaled(fx.VarianceScaling):
        def __init__(self, factor):
            super().__init__(1.0, "fan_in", "normal")
            self.factor = factor

        def resolve(self, shape):
            return fx.Constant(self.factor)

    assert [fx.fill(np.empty((2, 2)), Scaled(n), seed=0)[0, 0] for n in (1, 50)] == [1, 50]


def test_an_empty_tensor_takes_a_users_rule_and_its_default_dtype():
    class Tokens:
        def resolve(self, shape):
            return fx.Integers(0, 100 // shape[1])

    assert fx.sample((0, 3), Tokens(), seed=0).dtype == np.int64
    assert fx.sample((3, 0), Tokens(), seed=0).shape == (3, 0)


@pytest.mark.parametrize("kind", [np.int64, np.array, torch.tensor, Fraction, Decimal])
def test_a_constant_keeps_an_integer_that_a_float_would_round(kind):
    assert fx.sample(1, fx.Constant(kind(2**62 + 1)), seed=0, dtype="int64")[0] == 2**62 + 1


def test_a_rule_made_with_a_subclass_of_str_prints_as_plain_python():
    mode = enum.StrEnum("Mode", ["fan_out"]).fan_out
    rule = fx.kaiming_normal(mode=mode, layout=np.str_("in_out"))
    assert repr(rule) == repr(fx.kaiming_normal(mode="fan_out", layout="in_out"))


def test_an_error_about_the_dtype_names_the_scheme():
    with pytest.raises(TypeError, match=r"dtype must be .* The rule was VarianceScaling"):
        fx.sample((4, 4), fx.kaiming_normal(), seed=0, dtype="int32")


def test_annotations_can_be_resolved():
    assert fx.Stream in typing.get_args(typing.get_type_hints(fx.fill)["seed"])


def test_a_subclass_that_changes_its_parameter_is_followed():
    class Annealed(fx.Normal):
        pass

    rule = Annealed()
    for std in 1.0, 0.5:
        object.__setattr__(rule, "std", std)
        assert (fx.sample(9, rule, seed=0) == fx.sample(9, fx.Normal(0, std), seed=0)).all()


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("wrap", [weakref.proxy, np.ma.masked_array])
def test_what_passes_for_an_array_is_filled(wrap, dtype):
    out = fx.sample((4, 6), fx.Constant(0), seed=0, dtype=dtype)
    for rule in fx.Normal(), fx.orthogonal():
        fx.fill(wrap(out), rule, seed=0)
        assert (out == fx.sample((4, 6), rule, seed=0, dtype=dtype)).all()

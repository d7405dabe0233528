"""Complex tensors, as the real tensors of their components, whose shape is (*shape, 2)."""

import math

from fillox.engine.core.checks import brief
from fillox.engine.core.dtypes import COMPONENTS, DType, exact_pattern
from fillox.engine.core.part import MAX_ELEMENTS, Shape
from fillox.engine.elementwise.base import program
from fillox.engine.elementwise.constant import Constant
from fillox.engine.elementwise.lanewise import Whole
from fillox.engine.elementwise.normal import Normal
from fillox.engine.elementwise.truncated_normal import TruncatedNormal
from fillox.engine.elementwise.uniform import Uniform
from fillox.engine.ir.control import Four
from fillox.engine.ir.lanes import Lanes
from fillox.engine.ir.program import Program
from fillox.engine.ir.spec import Block
from fillox.engine.rules import Distribution
from fillox.engine.staging import Staged

_SHARE = math.sqrt(0.5)
"""A component's standard deviation, where the complex value's is 1."""


def alternating(block: Block, real: Lanes, imaginary: Lanes) -> list[Lanes]:
    return [real, imaginary] * 2


def sets_variance(rule: object) -> bool:
    """Whether the rule means its distribution's variance, rather than its bounds."""
    return getattr(rule, "_sets_variance", False)


class ComplexNormal(Normal):
    @classmethod
    def _values(cls, block: Block, dtype: DType, *parameters: Four) -> list[Lanes]:
        means, stds = parameters
        return Normal._values(block, dtype, means, [std * _SHARE for std in stds])

    @classmethod
    def _fits(cls, dtype: DType, *parameters: Lanes) -> Lanes:
        return Normal._fits(dtype, parameters[0], parameters[1] * _SHARE)


class ComplexConstant(Constant):
    @classmethod
    def _values(cls, block: Block, dtype: DType, *parameters: list[Whole]) -> list[Lanes]:
        first, _, third, _ = Constant._values(block, dtype, *parameters)
        return [first, first.like(0), third, third.like(0)]


def for_components(distribution: Staged) -> Staged:
    """`of_components` again, for a distribution with array parameters that it has taken."""
    if isinstance(distribution, Normal):
        return ComplexNormal(distribution.mean, distribution.std)
    return (
        ComplexConstant(distribution.value) if isinstance(distribution, Constant) else distribution
    )


def of_components(
    rule: object, distribution: Distribution, shape: Shape, dtype: DType
) -> Program | None:
    """The program of the components, for a rule that has resolved to this distribution."""
    if 2 * math.prod(shape) > MAX_ELEMENTS:
        raise ValueError(f"a complex tensor must have at most 2**57 elements, got shape {shape}.")
    real = COMPONENTS[dtype]
    match distribution:
        case Constant() | Normal() | Uniform() if distribution._arrays:
            return None
        case Constant(value):
            patterns = [exact_pattern(x, real, distribution) for x in (value.real, value.imag)]
            return Program.of_bits(alternating, real, patterns)
        case Normal(mean, std):
            return program(Normal(mean, std * _SHARE), real)
        case Uniform(low, high) if sets_variance(rule):
            return program(Uniform(low * _SHARE, high * _SHARE), real)
        case Uniform():
            return program(distribution, real)
        case TruncatedNormal(mean, std, low=low, high=high) if sets_variance(rule):
            cut = TruncatedNormal(mean, std * _SHARE, low=low * _SHARE, high=high * _SHARE)
            return program(cut, real)
    raise TypeError(
        f"{dtype} takes only Normal, Uniform, Constant and the variance-scaling rules, got "
        f"{brief(distribution)}. Fill out.real and out.imag, each under its own name."
    )

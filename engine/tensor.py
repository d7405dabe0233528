"""A whole tensor, known by its rule: everything about it but the seed, checked."""

from contextlib import suppress
from typing import NamedTuple

from fillox.engine.checks import brief
from fillox.engine.cpu.float_mode import call_in_default_mode, in_default_mode
from fillox.engine.distributions.base import Distribution, Elementwise, Rule, Writer
from fillox.engine.distributions.constant import Constant
from fillox.engine.dtypes import DType
from fillox.engine.part import Shape
from fillox.engine.stream import Stream


class Tensor(NamedTuple):
    distribution: Distribution
    shape: Shape
    dtype: DType

    def writer(self, stream: Stream, threads: int | None = None) -> Writer:
        """Use one writer for all the parts of a tensor: it keeps any work that they share."""
        write = self.distribution._writer(self.shape, self.dtype, stream, threads)
        return lambda out, part: call_in_default_mode(write, out, part)


def _for_empty(rule: Rule, shape: Shape) -> Distribution:
    """An empty tensor has no fans, and takes any rule. Only the rule's dtype still matters."""
    with suppress(ArithmeticError, LookupError, ValueError):
        if isinstance(distribution := rule.resolve(shape), Elementwise):
            return distribution
    return Constant(0)


@in_default_mode
def resolve(rule: Rule, shape: Shape, dtype: DType | None = None) -> Tensor:
    """Raises unless the rule suits the shape and the dtype, which defaults to the rule's own."""
    if isinstance(rule, type) or not hasattr(rule, "resolve"):
        remedy = "Call it first, as in Normal()." if callable(rule) else "Try fillox.Normal()."
        raise TypeError(f"rule must have a resolve(shape) method, got {rule!r}. {remedy}")
    if 0 in shape:
        rule = _for_empty(rule, shape)
    distribution = rule.resolve(shape)
    if not isinstance(distribution, Distribution):
        raise TypeError(
            f"rule's resolve(shape) must return a distribution, such as Normal(), "
            f"but that of {rule!r} returned {distribution!r}."
        )
    if dtype is None:
        dtype = distribution._default_dtype
    try:
        distribution._check(shape, dtype)
    except (TypeError, ValueError) as error:
        if distribution is rule:
            raise
        raise type(error)(f"{error} The rule was {brief(rule)}.") from None
    return Tensor(distribution, shape, dtype)

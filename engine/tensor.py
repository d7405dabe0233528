"""A whole tensor, known by its rule: everything about it but the seed, checked."""

from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

from fillox.engine.binding import require_broadcast
from fillox.engine.core.buffer import Buffer
from fillox.engine.core.checks import brief, real
from fillox.engine.core.dtypes import COMPONENTS, FLOATS, DType, working_dtype
from fillox.engine.core.part import Shape, everything
from fillox.engine.elementwise.base import Elementwise, program
from fillox.engine.elementwise.categorical import Categorical
from fillox.engine.elementwise.components import for_components, of_components
from fillox.engine.elementwise.constant import Constant
from fillox.engine.ir.program import Program
from fillox.engine.process.float_mode import in_default_mode
from fillox.engine.rules import Distribution, Rule
from fillox.engine.staging import Staged
from fillox.engine.structured.permutation import Permutation


class Tensor(NamedTuple):
    distribution: Distribution
    shape: Shape
    dtype: DType
    program: Program | None
    """None unless one kernel needs nothing else. For a complex dtype, that of the components."""
    arrays: tuple[Buffer, ...] = ()
    """Those that the distribution refers to, once an adapter has described them."""
    scale: float | None = None
    """If its values are to be added to the output, their factor."""

    @property
    def real_dtype(self) -> DType:
        return COMPONENTS.get(self.dtype, self.dtype)

    @property
    def staged(self) -> Staged:
        """The distribution that writes it, if it has no program and is not structured."""
        assert isinstance(self.distribution, Staged)
        return for_components(self.distribution) if self.dtype.kind == "c" else self.distribution

    @property
    def work(self) -> "Work":
        return self.program or self


def _for_empty(rule: Rule, shape: Shape) -> Distribution:
    """An empty tensor has no fans, and takes any rule. Only the rule's dtype still matters."""
    with suppress(ArithmeticError, LookupError, ValueError):
        if isinstance(distribution := rule.resolve(shape), Staged | Permutation):
            return distribution
    return Constant(0)


def _resolve(rule: Rule, shape: Shape, dtype: DType | None = None) -> Tensor:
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
        if dtype.kind == "c":
            made = of_components(rule, distribution, shape, dtype)
        else:
            made = distribution._check(shape, dtype)
        if distribution._arrays and isinstance(distribution, Staged):
            require_broadcast(distribution, everything(shape), local=False)
        return Tensor(distribution, shape, dtype, made)
    except (TypeError, ValueError) as error:
        if distribution is rule:
            raise
        raise type(error)(f"{error} The rule was {brief(rule)}.") from None


resolve = in_default_mode(_resolve)

Work: TypeAlias = Program | Tensor
"""A tensor's program, or the tensor itself if it has none."""


def _work(rule: Rule, shape: Shape, dtype: DType) -> Work:
    return _resolve(rule, shape, dtype).work


_remembered = lru_cache(maxsize=1024)(_work)


def work_for(rule: Any, shape: Shape, dtype: DType) -> Work:
    """As `resolve`, but quicker. The thread must be in default float mode."""
    # A user's rule can have state that its equality does not see.
    if not getattr(type(rule), "_is_ours", False) or getattr(rule, "_arrays", False):
        return _work(rule, shape, dtype)
    # isinstance is slow for abstract classes.
    if hasattr(rule, "_program") and dtype.kind != "c":
        return program(rule, dtype)
    # A row of parameters can be large, and is not to be kept alive.
    return (_work if hasattr(rule, "_field") else _remembered)(rule, shape, dtype)


def work_for_sum(rule: Any, shape: Shape, dtype: DType, scale: Any) -> Work:
    """As `work_for`, but what it gives adds `scale` times the values to an output of this dtype."""
    if not (stored := FLOATS.get(COMPONENTS.get(dtype, dtype))):
        raise TypeError(f"add needs a float or complex out, got {dtype}. Use out += sample(...).")
    if abs(scale := real("scale", scale) + 0.0) > stored.working.largest:
        raise ValueError(f"scale must fit {stored.working}, in which the sum is made, got {scale}.")
    tensor = _resolve(rule, shape, dtype if dtype.itemsize >= 4 else working_dtype(dtype))
    if not isinstance(tensor.distribution, Elementwise | Categorical):
        raise TypeError(
            f"add needs an element-wise rule, got {brief(rule)}. Use out += sample(...)."
        )
    return tensor.program.added(stored, scale) if tensor.program else tensor._replace(scale=scale)

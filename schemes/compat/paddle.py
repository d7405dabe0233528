"""PaddlePaddle's `uniform_random` operator."""

from fillox.engine.core.checks import integer
from fillox.engine.core.stream import Stream, random_seed
from fillox.engine.elementwise.uniform import Uniform
from fillox.schemes.compat._shared import uniform_between

__all__ = ["seed", "uniform_random"]


def uniform_random(min: float = -1, max: float = 1) -> Uniform:
    """Uniform on [min, max), which must not be empty."""
    rule = uniform_between(min=min, max=max)
    if rule.low == rule.high:
        raise ValueError(f"min must be less than max, got {rule.low} for both. Use Constant.")
    return rule


def seed(value: int = 0) -> int:
    """The seed that Paddle means: a fresh one for 0, and otherwise `value` itself."""
    return Stream(integer("seed", value)).seed or random_seed()

"""PaddlePaddle's `uniform_random` operator."""

from fillox.engine.core.checks import integer
from fillox.engine.core.stream import Stream, random_seed
from fillox.engine.elementwise.uniform import Uniform
from fillox.schemes.compat._shared import uniform_between

__all__ = ["seed", "uniform_random"]


def uniform_random(min: float = -1, max: float = 1) -> Uniform:
    """Uniform on [min, max), which must not be empty.

    Parameters
    ----------
    min, max : float
        Finite, with `min < max`.

    Examples
    --------
    >>> fx.compat.paddle.uniform_random()
    Uniform(low=-1.0, high=1.0)
    """
    rule = uniform_between(min=min, max=max)
    if rule.low == rule.high:
        raise ValueError(f"min must be less than max, got {rule.low} for both. Use Constant.")
    return rule


def seed(value: int = 0) -> int:
    """The seed that Paddle means: a fresh one for 0, and otherwise `value` itself.

    Parameters
    ----------
    value : int
        In [0, 2**128). Everywhere else in fillox, 0 is an ordinary seed.

    Examples
    --------
    >>> fx.compat.paddle.seed(7)
    7
    >>> fx.compat.paddle.seed(0) == fx.compat.paddle.seed(0)
    False
    """
    return Stream(integer("seed", value)).seed or random_seed()

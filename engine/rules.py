"""What every rule and distribution is."""

from abc import ABC, abstractmethod
from typing import ClassVar, Protocol

import numpy as np

from fillox.engine.core.checks import Immutable
from fillox.engine.core.dtypes import DType
from fillox.engine.core.part import Shape
from fillox.engine.ir.program import Program


class BuiltInRule(Immutable):
    """The base of fillox's own rules. mypy takes a list of several kinds for a list of these."""

    def resolve(self, shape: Shape) -> "Distribution":
        raise NotImplementedError


class Distribution(BuiltInRule, ABC):
    """A rule whose parameters no longer depend on a shape. Only fillox subclasses it.

    Examples
    --------
    >>> isinstance(fx.Normal(), fx.Distribution), isinstance(fx.lecun_normal(), fx.Distribution)
    (True, False)
    >>> isinstance(fx.lecun_normal().resolve((8, 4)), fx.Distribution)
    True
    """

    _default_dtype: ClassVar[DType] = np.dtype(np.float32)
    _arrays: ClassVar[tuple[str, ...]] = ()
    """The fields that refer to arrays. An instance that has some sets its own, and pickles it."""

    def resolve(self, shape: Shape) -> "Distribution":
        """The distribution itself, which makes it a rule.

        Parameters
        ----------
        shape : tuple of int
            Not used.

        Examples
        --------
        >>> fx.Normal(std=0.02).resolve((8, 4))
        Normal(mean=0.0, std=0.02)
        """
        return self

    @abstractmethod
    def _check(self, shape: Shape, dtype: DType) -> Program | None:
        """Raise if a whole tensor of this shape and dtype cannot be filled.

        Gives the program, if one kernel computes the tensor.
        """


class Rule(Protocol):
    """Anything that turns the shape of a whole tensor into a distribution.

    It is a protocol, for annotations. A rule of your own need not inherit from it.

    Examples
    --------
    >>> class Width:
    ...     def resolve(self, shape):
    ...         return fx.Constant(shape[-1])
    >>> fx.sample((2, 3), Width(), seed=0, index=np.s_[0, :2]).tolist()
    [3.0, 3.0]
    """

    def resolve(self, shape: Shape, /) -> Distribution:
        """The distribution of a whole tensor of this shape.

        Parameters
        ----------
        shape : tuple of int
            That of the whole tensor, also when only a part of it is filled.

        Examples
        --------
        >>> rule: fx.Rule = fx.lecun_normal()
        >>> rule.resolve((8, 4))
        Normal(mean=0.0, std=0.5)
        """
        ...

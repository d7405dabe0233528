"""What several frameworks' modules need."""

from abc import ABC, abstractmethod

from fillox.engine.core.checks import real
from fillox.engine.core.part import Shape, as_shape
from fillox.engine.elementwise.constant import Constant
from fillox.engine.elementwise.uniform import Uniform
from fillox.engine.process.float_mode import in_default_mode
from fillox.engine.rules import BuiltInRule, Distribution


class FrameworkRule(BuiltInRule, ABC):
    """A rule that reads a shape in its framework's own way. Its `repr` is the call that made it."""

    def __repr__(self) -> str:
        return f"compat.{type(self).__module__.rpartition('.')[2]}.{super().__repr__()}"

    @in_default_mode
    def resolve(self, shape: Shape) -> Distribution:
        """The distribution of each element of a whole tensor of this shape.

        Parameters
        ----------
        shape : tuple of int
            That of the whole tensor, with its axes in the framework's order.

        Examples
        --------
        >>> fx.compat.caffe.msra().resolve((10, 2, 4, 4))
        Normal(mean=0.0, std=0.25)
        """
        shape = as_shape(shape)
        return Constant(0) if 0 in shape else self._distribution(shape)

    @abstractmethod
    def _distribution(self, shape: Shape) -> Distribution: ...


def uniform_between(**bounds: object) -> Uniform:
    """Uniform, with errors that use the framework's names for its two bounds."""
    (lower, low), (upper, high) = ((name, real(name, value)) for name, value in bounds.items())
    if low > high:
        raise ValueError(
            f"{lower} must not exceed {upper}, got {lower}={low} and {upper}={high}. Swap them."
        )
    return Uniform(low, high)

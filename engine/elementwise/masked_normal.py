"""Normal values, each kept or zeroed on its own."""

from dataclasses import dataclass

from fillox.engine.core.dtypes import DType, exact_pattern, float_format
from fillox.engine.core.formats import BITS
from fillox.engine.elementwise import bernoulli
from fillox.engine.elementwise.base import Elementwise
from fillox.engine.elementwise.bernoulli import masked, threshold
from fillox.engine.elementwise.normal import Normal, box_muller, require_reach
from fillox.engine.elementwise.parameters import NON_NEGATIVE, PROBABILITY, REAL, Parameter
from fillox.engine.ir.control import Four
from fillox.engine.ir.lanes import Lanes
from fillox.engine.ir.program import Program
from fillox.engine.ir.spec import Block


def kept_normals(block: Block, mean: Lanes, std: Lanes, limit: Lanes) -> list[Lanes]:
    return masked(block, limit, box_muller(block, mean, std))


@dataclass(frozen=True, repr=False, eq=False)
class MaskedNormal(Elementwise):
    """Normal(mean, std) where Bernoulli(keep) is 1, and zero elsewhere.

    It is what `sparse_gaussian` gives.

    Parameters
    ----------
    keep : float or array
        The probability that an element is not set to zero.
    mean, std : float or array
        Those of the elements that are kept. `std` is 0 or more.

    Examples
    --------
    >>> x, mask = fx.sample(99, fx.Normal(), seed=0), fx.sample(99, fx.Bernoulli(0.3), seed=0)
    >>> np.array_equal(fx.sample(99, fx.MaskedNormal(0.3), seed=0), x * mask)
    True
    """

    keep: Parameter
    mean: Parameter = 0.0
    std: Parameter = 1.0

    _domains = {"keep": PROBABILITY, "mean": REAL, "std": NON_NEGATIVE}
    _span = 2

    def _program(self, dtype: DType) -> Program:
        stored, mean, std = float_format(dtype, self), self.mean + 0.0, self.std
        require_reach(dtype, stored, self, mean, std)
        if self.keep == 1:
            return Normal(self.mean, self.std)._program(dtype)
        limit = threshold(self.keep)
        if not std:
            transform = bernoulli.wide if dtype.itemsize == 8 else bernoulli.narrow
            value = exact_pattern(mean, dtype, self)
            return Program.of_bits(transform, dtype, (limit, value))
        working = stored.working
        return Program.of(kept_normals, stored, (working, mean), (working, std), (BITS[8], limit))

    @classmethod
    def _values(cls, block: Block, dtype: DType, *parameters: Four) -> list[Lanes]:
        return bernoulli.kept(block, parameters[0], Normal._values(block, dtype, *parameters[1:]))

    @classmethod
    def _fits(cls, dtype: DType, *parameters: Lanes) -> Lanes:
        return Normal._fits(dtype, *parameters[1:])

"""Normal values, each kept or zeroed on its own."""

from dataclasses import dataclass
from fractions import Fraction

from fillox.engine.checks import non_negative, probability, real
from fillox.engine.distributions import bernoulli
from fillox.engine.distributions.base import Elementwise
from fillox.engine.distributions.bernoulli import masked, threshold
from fillox.engine.distributions.normal import REACH, Normal, box_muller
from fillox.engine.dtypes import DType, exact_pattern, float_format, require_within
from fillox.engine.lanes import U32, Lanes
from fillox.engine.maths.philox import Planes
from fillox.engine.program import Formula, Program


def kept_normals(planes: Planes, mean: Lanes, std: Lanes, high: Lanes, low: Lanes) -> list[Lanes]:
    """`high` and `low` are floats only in name: their bits are the halves of the threshold."""
    limit = high.bits().resize(U32), low.bits().resize(U32)
    return masked(planes, limit, box_muller(planes, mean, std))


@dataclass(frozen=True, repr=False)
class MaskedNormal(Elementwise):
    """Normal(mean, std) where Bernoulli(keep) is 1, and zero elsewhere.

    It is what `sparse_gaussian` gives.
    """

    keep: float
    mean: float = 0.0
    std: float = 1.0

    def __post_init__(self) -> None:
        self._set(keep=probability("keep", self.keep), mean=real("mean", self.mean))
        self._set(std=non_negative("std", self.std))

    def _program(self, dtype: DType) -> Program:
        working = float_format(dtype, self).working
        mean, std = Fraction(self.mean), Fraction(self.std)
        require_within(dtype, self, abs(working.round(mean)) + REACH[working.bits] * std)
        if self.keep == 1:
            return Normal(self.mean, self.std)._program(dtype)
        limit = threshold(self.keep)
        if not std:
            transform = bernoulli.wide if dtype.itemsize == 8 else bernoulli.narrow
            value = exact_pattern(float(mean), dtype, self)
            return Program.of_bits(transform, dtype, (limit, value))
        slots = working.pattern(mean), working.pattern(std), *divmod(limit, 1 << 32)
        return Program(Formula(kept_normals, len(slots), dtype.itemsize, dtype.name), slots)

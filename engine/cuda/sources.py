"""Where a kernel gets the bytes of a block of four elements."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from fillox.engine.cuda.target import PtxTarget
from fillox.engine.lanes import U32, Lanes
from fillox.engine.maths.philox import planes_at
from fillox.engine.program import Formula


@dataclass(frozen=True)
class Drawn:
    """From a formula. The arguments are the seed's low and high halves, then the parameters."""

    formula: Formula
    rounds: int

    @property
    def name(self) -> str:
        return f"{self.formula.name}_{self.rounds}"

    @property
    def itemsize(self) -> int:
        return self.formula.itemsize

    @property
    def arguments(self) -> int:
        return 2 + self.formula.parameters

    def words(self, target: PtxTarget, block: Lanes, arguments: Sequence[Lanes]) -> list[Lanes]:
        """The block as memory holds it, in uint32."""
        low, high, *slots = arguments
        planes = planes_at(block.halves(), (high, low), self.rounds)
        packed = target.pack(self.formula, self.formula.values(planes, slots))
        return [half for x in packed for half in x.halves()[::-1]] if self.itemsize == 8 else packed


@dataclass(frozen=True)
class Copied:
    """From a contiguous array on the device, whose address is the only argument."""

    itemsize: int

    arguments = 1
    MARGIN = 64
    """Bytes on either side of the array that overhanging groups may read: two groups' worth."""

    @property
    def name(self) -> str:
        return f"copy_bits{8 * self.itemsize}"

    def words(self, target: PtxTarget, block: Lanes, arguments: Sequence[Lanes]) -> list[Lanes]:
        start = arguments[0] + block * (4 * self.itemsize)
        return [target.load(start + 4 * i, U32) for i in range(self.itemsize)]


Source: TypeAlias = Drawn | Copied

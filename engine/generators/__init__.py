"""Counter-based generators, which turn a seed and a block's number into its words."""

from functools import cache

from fillox.engine.core.stream import ROUNDS
from fillox.engine.generators.philox import Philox
from fillox.engine.ir.spec import Formula, KernelSpec

GENERATORS = {rounds: Philox(rounds) for rounds in ROUNDS}


@cache
def spec_of(formula: Formula, rounds: int) -> KernelSpec:
    return KernelSpec(GENERATORS[rounds], formula)

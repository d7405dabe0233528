"""Counter-based generators, which turn a seed and a block's number into its words."""

from collections.abc import Callable
from functools import cache

from fillox.engine.core.stream import ROUNDS, Algorithm
from fillox.engine.generators.ars import Ars
from fillox.engine.generators.philox import Philox
from fillox.engine.ir.spec import Formula, Generator, KernelSpec

_KINDS: dict[str, Callable[[int], Generator]] = {"philox": Philox, "ars": Ars}
GENERATORS = {(name, n): kind(n) for name, kind in _KINDS.items() for n in ROUNDS}


@cache
def spec_of(formula: Formula, algorithm: Algorithm) -> KernelSpec:
    return KernelSpec(GENERATORS[algorithm], formula)

"""A call from compiled code: the types of its arguments, checked, and their values as lanes."""

from collections.abc import Mapping, Sequence
from dataclasses import MISSING
from typing import Any

import numpy as np
from llvmlite import ir
from numba import TypingError, types

from fillox.engine.core.dtypes import DType
from fillox.engine.core.stream import Key
from fillox.engine.elementwise.lanewise import Whole, as_whole
from fillox.engine.generators import GENERATORS
from fillox.engine.ir.lanes import Lanes, Target
from fillox.engine.ir.spec import Generator, Pair

_KEY_LENGTHS = {("philox", 10): 2, ("philox", 7): 3, ("ars", 10): 4, ("ars", 7): 5}
"""The length is part of a tuple's type, and Numba converts none to another.

A named tuple could enter a `prange` only as the kernel's own argument.
"""
_GENERATORS = {types.UniTuple(types.uint64, n): GENERATORS[x] for x, n in _KEY_LENGTHS.items()}


def as_tuple(key: Key) -> tuple[np.uint64, ...]:
    """The seed's low and high halves, then zeros."""
    algorithm, seed = key
    return tuple(np.frombuffer(seed.ljust(8 * _KEY_LENGTHS[algorithm], b"\0"), np.uint64))


def require(holds: object, argument: str, wanted: str, given: object) -> None:
    if not holds:
        raise TypingError(f"{argument} must be {wanted}, got {given}.")


def dtype_of(argument: str, given: Any) -> DType:
    is_number = isinstance(given, types.Integer | types.Float | types.Boolean)
    require(is_number and str(given) != "float16", argument, "a real number", given)
    return np.dtype(str(types.unliteral(given)))


def require_count(given: Sequence[Any], leading: str, defaults: Mapping[str, object]) -> None:
    """`leading` names the arguments that come before the parameters."""
    count, least = len(given) - len(leading.split()), list(defaults.values()).count(MISSING)
    is_enough = count >= least and MISSING not in list(defaults.values())[count:]
    wanted = f"({', '.join([*leading.split(), *defaults])})"
    require(is_enough and count <= len(defaults), "the arguments", wanted, f"{len(given)} of them")


class Call:
    """Its arguments are a key, an index and some parameters, in a tuple."""

    def __init__(self, key: Any, index: Any, parameters: Mapping[str, Any]) -> None:
        require(key in _GENERATORS, "key", "from fillox.numba.key", key)
        require(isinstance(index, types.Integer), "the index", "an integer", index)
        self.generator: Generator = _GENERATORS[key]
        self._dtypes = [dtype_of(*pair) for pair in {"index": index, **parameters}.items()]

    def read(self, target: Target, arguments: ir.Value) -> tuple[Pair, Lanes, list[Whole]]:
        """The seed, the index and the parameters."""

        def item(*place: int) -> Lanes:
            return target.scalar(target.builder.extract_value(arguments, list(place)))

        index, *parameters = (as_whole(item(i), x) for i, x in enumerate(self._dtypes, 1))
        return (item(0, 1), item(0, 0)), index.bits, parameters

"""A call from compiled code: the types of its arguments, checked, and their values as lanes."""

from collections.abc import Mapping, Sequence
from dataclasses import MISSING
from typing import Any

import numpy as np
from llvmlite import ir
from numba import TypingError, types

from fillox.engine.core.dtypes import DType
from fillox.engine.elementwise.lanewise import Whole, as_whole
from fillox.engine.ir.lanes import Lanes, Target
from fillox.engine.ir.spec import Generator, Pair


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
    require(is_enough and count <= len(defaults), "the arguments", wanted, len(given))


class Call:
    """Its arguments are a key, an index and some parameters, in a tuple."""

    def __init__(self, key: Any, index: Any, parameters: Mapping[str, Any]) -> None:
        generator: Any = getattr(getattr(key, "instance_class", None), "_generator", None)
        require(generator, "key", "from fillox.numba.key", key)
        require(isinstance(index, types.Integer), "the index", "an integer", index)
        self.generator: Generator = generator
        self._dtypes = [dtype_of(*pair) for pair in {"index": index, **parameters}.items()]

    def read(self, target: Target, arguments: ir.Value) -> tuple[Pair, Lanes, list[Whole]]:
        """The seed, the index and the parameters."""

        def item(*place: int) -> Lanes:
            return target.scalar(target.builder.extract_value(arguments, list(place)))

        index, *parameters = (as_whole(item(i), x) for i, x in enumerate(self._dtypes, 1))
        return (item(0, 1), item(0, 0)), index.bits, parameters

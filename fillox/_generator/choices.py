"""The places that `Generator.choice` picks."""

import math
from typing import Any

import numpy as np

from fillox._generator.bit_generator import Fillox
from fillox._generator.draws import INT64, draw, permutations, write
from fillox.engine.core.dtypes import Array
from fillox.engine.core.part import as_shape
from fillox.engine.elementwise.categorical import Categorical
from fillox.engine.elementwise.exponential import Exponential
from fillox.engine.elementwise.integers import Integers
from fillox.engine.process.float_mode import in_default_mode


def places(source: Fillox, count: int, size: Any, replace: bool, p: Any) -> Any:
    """An array of numbers below `count`, or an int if `size` is None."""
    if replace and p is None:
        return draw(source, Integers, (0, count), size, INT64)
    shape = as_shape(() if size is None else size)
    rule, wanted = None if p is None else _categorical(p, count), math.prod(shape)
    if replace:
        chosen = write(source, rule, np.empty(shape, INT64))
    elif not 0 < wanted <= (count if rule is None else np.count_nonzero(rule.weights)):
        raise ValueError("there are too few to choose from.")
    elif rule is None:
        chosen = permutations(source, (count,), wanted)
    else:
        chosen = _first_to_arrive(source, rule.weights, wanted)
    return chosen.item() if size is None else chosen.reshape(shape)


def _categorical(p: Any, count: int) -> Categorical:
    """NumPy's tolerance follows the dtype of an array."""
    is_narrow = isinstance(p, np.ndarray) and p.dtype.kind == "f" and p.itemsize < 8
    tolerance, p = math.sqrt(np.finfo(p.dtype if is_narrow else float).eps), np.asarray(p, float)
    if p.shape != (count,) or not abs(p.sum() - 1) <= tolerance:
        raise ValueError("p must have a probability for each.")
    return Categorical(p)


@in_default_mode
def _first_to_arrive(source: Fillox, rates: Array, count: int) -> Array:
    """Exponential waits come in the order of weighted draws without replacement."""
    possible = np.flatnonzero(rates)
    with np.errstate(over="ignore"):
        waits = draw(source, Exponential, (), possible.size) / rates[possible]
    early = np.flatnonzero(waits <= np.partition(waits, count - 1)[count - 1])
    return possible[early[np.argsort(waits[early], kind="stable")[:count]]]

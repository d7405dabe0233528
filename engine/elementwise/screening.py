"""Looks for a bad element among array parameters, with a kernel, before anything is written."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

from fillox.engine.core.dtypes import FLOATS, DType
from fillox.engine.core.formats import BITS, FLOAT32
from fillox.engine.elementwise import lanewise
from fillox.engine.elementwise.parameters import Domain
from fillox.engine.ir.lanes import F32, U32, Lanes, all_of
from fillox.engine.ir.spec import Block, Formula


def _holds(domain: Domain, dtype: DType | None, x: Any) -> Lanes:
    real: Lanes = x.real if domain.is_exact else x
    least, greatest = domain.least, domain.greatest
    # Nothing is lost, and twice as many fit in a register.
    if dtype is not None and dtype in FLOATS and dtype.itemsize <= 4 and greatest < math.inf:
        real, least = real.to(F32), FLOAT32.round(max(float(least), -FLOAT32.largest), math.ceil)
        greatest = min(greatest, FLOAT32.largest)
    inside = (real >= least) & (real <= greatest)
    return inside & x.is_whole if domain.plain is int else inside


@cache
def flagging(fits: Callable[..., Any], dtype: DType, *given: Any) -> Formula:
    """That of a kernel which stores True for each bad element.

    It is given each parameter's domain and dtype, as `lanewise.formula` takes them.
    """
    domains, read = zip(*given, strict=True)

    def is_bad(*parameters: Any) -> Lanes:
        is_valid: Lanes = all_of(map(_holds, domains, read, parameters)) & fits(dtype, *parameters)
        return (~is_valid).resize(U32)

    def flags(block: Block, *parameters: Any) -> list[Lanes]:
        return list(map(is_bad, *parameters))

    return lanewise.formula("screen", flags, domains, read, BITS[1])._replace(is_pointwise=True)

"""A kind of rule in one dtype, whose parameters are known only inside a kernel."""

import math
import struct
from collections.abc import Sequence
from dataclasses import MISSING, fields
from typing import Any

import numpy as np

from fillox.engine.core.dtypes import COMPONENTS, FLOATS, DType, working_dtype
from fillox.engine.core.part import MAX_ELEMENTS
from fillox.engine.elementwise.components import for_components, of_components
from fillox.engine.elementwise.lanewise import Whole, as_whole, format_of
from fillox.engine.elementwise.screening import flagging
from fillox.engine.ir.lanes import F64, U32, U64, Lanes, Target, pick
from fillox.engine.ir.packing import decode, encode
from fillox.engine.ir.spec import Generator, Pair


def returned_dtype(dtype: DType) -> DType:
    """Numba has no narrower float than float32, which holds their values exactly."""
    return working_dtype(dtype) if dtype in FLOATS else dtype


def invalid_value(dtype: DType, is_count: bool) -> Any:
    if dtype.kind in "fc" and not is_count:
        return dtype.type(complex(math.nan, math.nan) if dtype.kind == "c" else math.nan)
    return np.False_ if dtype.kind == "b" else np.int64(-1).astype(dtype)


class Draws:
    """Raises unless some parameters would suit the dtype."""

    def __init__(self, kind: Any, dtype: DType) -> None:
        given = {x.name: x.default for x in fields(kind) if x.init}
        example = kind(**{x: int(x != "low") for x in given if given[x] is MISSING})
        self.defaults, self.domains = given, list(kind._domains.values())
        self.invalid = invalid_value(returned_dtype(dtype), example._default_dtype.kind == "i")
        if dtype.kind == "c":
            of_components(example, example, (), dtype)
            example = for_components(example)
        self.real, self.components = COMPONENTS.get(dtype, dtype), 1 + (dtype.kind == "c")
        self.size = MAX_ELEMENTS // self.components
        program = example._lanewise(self.real) if given else example._program(self.real)
        self.formula, self._example = program.formula, example
        self._fixed = () if given else [x for (x,) in struct.iter_unpack("<Q", program.scalars)]

    def scalars(self, target: Target, given: Sequence[Whole]) -> list[Lanes]:
        """The formula's, as `lanewise.packed` makes them. Those left out have their defaults."""
        omitted = list(self.defaults.values())[len(given) :]
        parameters = [*given, *(as_whole(target.scalar(F64(x)), np.dtype("f8")) for x in omitted)]
        scalars = [target.scalar(U64(x)) for x in self._fixed]
        for domain, x in zip(self.domains, parameters, strict=True):
            scalars += [x.bits] * domain.is_exact + [x.real.bits()]
        return scalars

    def accepts(self, index: Lanes, scalars: Sequence[Lanes]) -> Lanes:
        if not self.domains:
            return index < self.size
        screen = flagging(self._example._fits, self.real, *((x, None) for x in self.domains))
        no_words: Any = None
        return (index < self.size) & (screen.values(no_words, scalars)[0] == 0)

    def components_at(
        self, generator: Generator, seed: Pair, index: Lanes, scalars: Sequence[Lanes]
    ) -> list[Lanes]:
        """One element's. What its neighbours alone would need is never used, so LLVM drops it."""
        span, first = max(self._example._span, self.components), index * self.components
        place = first.resize(U32) & 3
        places = [place & 4 - span | i for i in range(span)] * (4 // span)
        block = generator.block((first >> 2).halves(), seed)._replace(places=places)
        values = self.formula.values(block, scalars)[:span]
        chosen = values if self.components > 1 else [pick(values, place)]
        return [decode(format_of(self.real), x) for x in encode(self.formula.stored, chosen, True)]

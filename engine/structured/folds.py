"""Sums and maxima of rows, by kernels, and so in one order on every back end."""

import operator
from collections.abc import Callable
from contextlib import ExitStack

from fillox.engine.core.buffer import Buffer
from fillox.engine.core.formats import BITS, FLOAT64
from fillox.engine.core.part import everything
from fillox.engine.ir.control import attempts, repeat
from fillox.engine.ir.lanes import F64, Lanes, larger, select, smaller
from fillox.engine.ir.program import Program
from fillox.engine.ir.spec import Block, Transform
from fillox.engine.staging import BackEnd

RUN = 64
"""This many terms are folded from left to right, then as many of those results, and so on."""


def _folding(combine: Callable[[Lanes, Lanes], Lanes]) -> Transform:
    def folded(block: Block, terms: Lanes, length: Lanes, results: Lanes) -> list[Lanes]:
        runs = (length + (RUN - 1)) // RUN

        def element(_: Lanes, index: Lanes) -> tuple[Lanes, Lanes]:
            # A lane that holds no element must still read one.
            index = smaller(index, results - 1)
            row = index // runs
            first = (index - row * runs) * RUN

            def term(i: Lanes | int) -> Lanes:
                place = row * length + smaller(first + i, length - 1)
                return place.target.load(terms + (place << 3), F64)

            def step(i: Lanes, total: Lanes) -> tuple[Lanes, list[Lanes]]:
                total = select(first + i < length, combine(total, term(i)), total)
                return i + 1 < smaller(length, RUN), [i + 1, total]

            return repeat([length.like(1), term(0)], step)[1], runs != runs

        zeros = [length.like(0).bits_as_float()] * 4
        return attempts([runs == runs] * 4, zeros, [block.indices()], element)

    return folded


SUM, GREATEST = _folding(operator.add), _folding(larger)


def fold(back_end: BackEnd, how: Transform, terms: Buffer, out: Buffer) -> None:
    """Each row of a contiguous float64 buffer, into a buffer whose rows have one element."""
    with ExitStack() as stack:
        while terms is not out:
            *rows, length = terms.shape
            part = everything((*rows, -(-length // RUN)))
            shorter = out
            if length > RUN:
                shorter = stack.enter_context(back_end.scratch(part.shape, terms.dtype))
            scalars = ((BITS[8], x) for x in (terms.address, length, part.size))
            back_end.run(Program.of(how, FLOAT64, *scalars), shorter, part)
            terms = shorter

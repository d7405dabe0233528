"""The Dirichlet distribution: gammas, each divided by the sum of its row."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from fillox.engine.core.buffer import Buffer
from fillox.engine.core.dtypes import FLOATS, DType, float_format
from fillox.engine.core.formats import FLOAT64
from fillox.engine.core.part import Part, Selection, Shape, everything
from fillox.engine.core.source import Source, view_of
from fillox.engine.elementwise import lanewise
from fillox.engine.elementwise.gamma import FIRST, centre, cubes, shrinkings
from fillox.engine.elementwise.lanewise import working_kind
from fillox.engine.elementwise.parameters import REAL, Parameter
from fillox.engine.elementwise.rows import SLAB, Rowwise, bands
from fillox.engine.ir.control import Four, rarely
from fillox.engine.ir.lanes import F64, Lanes, any_of, select
from fillox.engine.ir.program import Program
from fillox.engine.ir.spec import Block, Transform
from fillox.engine.maths.exponential import scaled_exp
from fillox.engine.maths.precise import LN2
from fillox.engine.staging import BackEnd
from fillox.engine.structured.folds import GREATEST, SUM, fold

_DOUBLE = np.dtype(np.float64)
_UNIT = 1 << 64
"""That of the logarithms, in which none overflows."""


@cache
def _programs(dtype: DType, alpha: DType) -> list[Program]:
    """Tiny shapes would shrink a whole row to 0, so each shrinks relative to its row's peak."""
    kind = working_kind(dtype)

    def logarithms(block: Block, shapes: Four) -> list[Lanes]:
        pairs = zip(shrinkings(block, kind, FIRST), shapes, strict=True)
        return [select(a < 1.0, x.to(F64) * (-LN2 / _UNIT / a), 0.0) for x, a in pairs]

    def terms(block: Block, shapes: Four, peaks: Four) -> list[Lanes]:
        def shrunk() -> list[Lanes]:
            each = zip(logarithms(block, shapes), peaks, plain, strict=True)
            return [scaled_exp((x - peak) * _UNIT, term) for x, peak, term in each]

        drawn = zip(cubes(block, kind, FIRST, shapes), shapes, strict=True)
        plain = [cube.to(F64) * centre(a) for cube, a in drawn]
        return rarely(any_of(a < 1.0 for a in shapes), shrunk, plain, is_rare=False)

    def shares(block: Block, terms: Four, totals: Four) -> list[Lanes]:
        return [(term / total).to(kind) for term, total in zip(terms, totals, strict=True)]

    def made(function: Callable[..., list[Lanes]], stored: Any, *read: DType) -> Program:
        name = f"dirichlet_{function.__name__}"
        return Program(lanewise.formula(name, function, [REAL] * len(read), read, stored), b"")

    return [
        made(logarithms, FLOAT64, alpha),
        made(terms, FLOAT64, alpha, _DOUBLE),
        made(shares, FLOATS[dtype], _DOUBLE, _DOUBLE),
    ]


def _columns(shape: Shape, chosen: Selection) -> Part:
    return Part(shape, (*map(range, shape[:-1]), chosen), (True,) * len(shape))


def _slabs(length: int) -> list[range]:
    return [range(length)[start : start + SLAB] for start in range(0, length, SLAB)]


def _write_band(
    back_end: BackEnd, out: Buffer, band: Part, wanted: Selection, alpha: Source
) -> None:
    """`band` is whole rows, of which `out` holds the wanted columns."""
    logarithms, terms, shares = _programs(out.dtype, alpha.buffer.dtype)
    *rows, length = shape = band.shape

    @contextmanager
    def drawn(program: Program, chosen: Selection, *reads: Source) -> Iterator[Buffer]:
        piece = _columns(shape, chosen)
        with back_end.scratch(piece.shape, _DOUBLE) as values:
            back_end.run(program, values, band.narrowed(piece), *(x.at(piece) for x in reads))
            yield values

    def folded(how: Transform, program: Program, *reads: Source) -> Buffer:
        """A slab is a power of the folds' run, so the cut changes no sum."""
        slabs = _slabs(length)
        partial = kept.enter_context(back_end.scratch((*rows, len(slabs)), _DOUBLE))
        for i, slab in enumerate(slabs):
            with drawn(program, slab, *reads) as values:
                to = view_of(partial, _columns(partial.shape, range(i, i + 1)))
                fold(back_end, how, values, to)
        return whole_rows(how, partial) if len(slabs) > 1 else partial

    def whole_rows(how: Transform, values: Buffer) -> Buffer:
        fold(back_end, how, values, to := kept.enter_context(back_end.scratch((*rows, 1), _DOUBLE)))
        return to

    def divide(values: Buffer, totals: Buffer, to: Buffer) -> None:
        sources = Source.of(values), Source.of(totals, to.shape)
        back_end.run(shares, to, everything(to.shape), *sources)

    with ExitStack() as kept:
        reads = alpha, Source.of(folded(GREATEST, logarithms, alpha), shape)
        if length <= SLAB and isinstance(wanted, range) and wanted == range(length):
            with drawn(terms, wanted, *reads) as values:
                divide(values, whole_rows(SUM, values), out)
            return
        totals = folded(SUM, terms, *reads)
        step = max(1, SLAB * length // band.size)
        for start in range(0, len(wanted), step):
            piece = _columns(out.shape, range(len(wanted))[start : start + step])
            with drawn(terms, wanted[start : start + step], *reads) as values:
                divide(values, totals, view_of(out, piece))


@dataclass(frozen=True, repr=False, eq=False)
class Dirichlet(Rowwise):
    """Rows along the last axis that sum to 1, with means proportional to `alpha`.

    Parameters
    ----------
    alpha : sequence or array
        0 or more each. Its last axis is as long as the shape's, and any others broadcast.

    Examples
    --------
    >>> rows = fx.sample((10**5, 2), fx.Dirichlet([1, 3]), seed=0, dtype="float64")
    >>> rows.mean(axis=0).round(2).tolist()
    [0.25, 0.75]
    """

    alpha: Parameter

    _field, _greatest = "alpha", 1e280

    def _check(self, shape: Shape, dtype: DType) -> None:
        float_format(dtype, self)
        if shape[-1:] != self._shape[-1:]:
            raise ValueError(
                f"shape must end in {self._shape[-1]}, the length of alpha's rows, got {shape}."
            )

    def _part_read(self, part: Part) -> Part:
        whole_rows = (*part.selections[:-1], range(part.whole[-1]))
        return Part(part.whole, whole_rows, (*part.kept[:-1], True))

    def _write(
        self, back_end: BackEnd, dtype: DType, out: Buffer, part: Part, reads: Sequence[Source]
    ) -> None:
        rows, wanted = self._part_read(part), part.selections[-1]
        if not part.kept[-1]:
            out = replace(out, shape=(*out.shape, 1), gaps=(*out.strides, 0))
        with ExitStack() as stack:
            if not reads:
                reads = [Source.of(stack.enter_context(back_end.holding(self.alpha)), rows.shape)]
            for band in bands(rows.shape, rows.shape[:-1]):
                to = Part(out.shape, (*band.selections[:-1], range(len(wanted))), band.kept)
                alpha = reads[0].at(band)
                _write_band(back_end, view_of(out, to), rows.narrowed(band), wanted, alpha)

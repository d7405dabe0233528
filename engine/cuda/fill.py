"""Writes a part of a tensor into device memory."""

from contextlib import nullcontext
from typing import NamedTuple

import numpy as np

from fillox.engine.cuda.geometry import launches
from fillox.engine.cuda.kernel import Kernel
from fillox.engine.cuda.runtime import Queue
from fillox.engine.cuda.sources import Copied, Drawn, Source
from fillox.engine.distributions.base import Elementwise, Writer, program
from fillox.engine.dtypes import DType
from fillox.engine.layout import Layout, arrange
from fillox.engine.part import Part, everything
from fillox.engine.stream import Stream
from fillox.engine.tensor import Tensor

PIECE_BYTES = 32 << 20


class Output(NamedTuple):
    """Device memory that has been checked, and is not empty. Strides are in bytes."""

    queue: Queue
    address: int
    strides: tuple[int, ...]


def write(out: Output, tensor: Tensor, part: Part, stream: Stream, threads: int | None) -> None:
    """The thread must be in default float mode, with the output's device selected."""
    if not isinstance(tensor.distribution, Elementwise):
        _copy_pieces(out, tensor.writer(stream, threads), part, tensor.dtype)
        return
    chosen = program(tensor.distribution, tensor.dtype)
    high, low = divmod(stream.seed, 1 << 64)
    layout = arrange(part, out.strides, tensor.dtype.itemsize)
    _run(out, Drawn(chosen.formula, stream.rounds), layout, [low, high, *chosen.parameters])


def _run(out: Output, source: Source, layout: Layout, arguments: list[int]) -> None:
    tables = [axis.table for axis in layout.axes if axis.table is not None]
    with out.queue.uploaded(np.concatenate(tables)) if tables else nullcontext(0) as address:
        for strided, groups, leading in launches(layout, out.address, source.itemsize, address):
            out.queue.launch(Kernel(source, strided), groups, leading + arguments)


def _copy_pieces(out: Output, writer: Writer, part: Part, dtype: DType) -> None:
    """For rules that need whole rows or matrices, which the CPU computes."""
    itemsize, margin = dtype.itemsize, Copied.MARGIN
    for where, piece in part.pieces(PIECE_BYTES // itemsize):
        padded = np.zeros(piece.size * itemsize + 2 * margin, np.uint8)
        values = padded[margin:-margin].view(dtype).reshape(piece.shape)
        writer(values, piece)
        offset = sum(cut.start * stride for cut, stride in zip(where, out.strides, strict=True))
        corner = out._replace(address=out.address + offset)
        layout = arrange(everything(piece.shape), out.strides, itemsize)
        if [axis.stride for axis in layout.axes] == [itemsize]:
            out.queue.write(corner.address, values)
        else:
            with out.queue.uploaded(padded) as address:
                _run(corner, Copied(itemsize), layout, [address + margin])

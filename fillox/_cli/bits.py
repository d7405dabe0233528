"""`fillox bits`."""

import sys

import click
import numpy as np

from fillox._cli import options
from fillox._cli.process import while_read
from fillox._parse.values import parse_size
from fillox.engine.core.part import MAX_ELEMENTS, everything
from fillox.engine.core.stream import GeneratorName, Stream, as_key
from fillox.engine.dispatch import writer
from fillox.engine.elementwise.bits import Bits
from fillox.engine.tensor import resolve

_WORDS_AT_A_TIME = 1 << 16


@click.command()
@options.seed
@options.name
@options.rounds()
@options.generator()
@options.parsed(
    "--bytes", parse_size, metavar="SIZE", help="As in 4096 or 1GiB.  [default: endless]"
)
def bits(seed: int, name: str, rounds: int, generator: GeneratorName, bytes: int | None) -> None:
    """Write the raw stream to standard output.

    The words are those of Bits(), 32 bits each and little-endian. They are not for cryptography.

    \b
    Examples:
      fillox bits --seed 0 | dieharder -g 200 -a
      fillox bits --seed 0 --name layers.0.weight --bytes 1GiB > words.bin
    """
    if sys.__stdout__ is None:
        raise ValueError("standard output is closed.")
    if sys.stdout.isatty():
        raise ValueError("raw bytes would garble a terminal. Pipe them, or redirect to a file.")
    left = 4 * MAX_ELEMENTS if bytes is None else bytes
    if left > 4 * MAX_ELEMENTS:
        raise ValueError(f"--bytes must be at most 2**60, the length of a stream, got {left}.")
    tensor = resolve(Bits(), (-(-left // 4),))
    write = writer(tensor.work, as_key(Stream(seed, rounds, generator), name), threads=1)
    words = np.empty(_WORDS_AT_A_TIME, tensor.dtype)
    # That is how an endless stream ends.
    with while_read(sys.stdout):
        for _, part in everything(tensor.shape).pieces(_WORDS_AT_A_TIME):
            write(piece := words[: part.size], part)
            left -= sys.stdout.buffer.write(piece.view(np.uint8)[:left].data)
        sys.stdout.buffer.flush()

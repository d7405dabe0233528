"""Endless streams of words that `fillox bits` cannot write: `python -m tools.verify.streams`."""

import signal
import sys
from itertools import count

import numpy as np

import fillox as fx
from fillox.engine.core.part import part_at
from fillox.engine.core.stream import as_key
from fillox.engine.dispatch import writer
from fillox.engine.generators import GENERATORS
from fillox.engine.generators.philox import Philox
from fillox.engine.tensor import resolve

WHOLE, PIECE, SIBLINGS = (1 << 58,), 1 << 18, 16


def weakened(rounds):
    """A `Stream` of fewer rounds than any that users can make."""
    GENERATORS["philox", rounds], stream = Philox(rounds), fx.Stream(0)
    object.__setattr__(stream, "rounds", rounds)
    return stream


def pieces(rule, stream, dtype=None, size=PIECE):
    """Consecutive pieces of an endless tensor, each in the same buffer."""
    tensor = resolve(rule, WHOLE, dtype and np.dtype(dtype))
    write, out = writer(tensor.work, as_key(stream), 1), np.empty(size, tensor.dtype)
    for start in count(0, size):
        write(out, part_at(WHOLE, slice(start, start + size)))
        yield out


def interleaved(streams):
    for parts in zip(*(pieces(fx.Bits(), s, size=PIECE // 4) for s in streams), strict=True):
        yield np.stack(parts, axis=1)


STREAMS = {
    "seeds": lambda rounds: interleaved(fx.Stream(seed, rounds) for seed in range(SIBLINGS)),
    "names": lambda rounds: interleaved(
        fx.Stream(0, rounds).child(f"layers.{i}.weight") for i in range(SIBLINGS)
    ),
    "planes": lambda rounds: pieces(fx.Bits(), fx.Stream(0, rounds), np.uint64),
    "weakened": lambda rounds: pieces(fx.Bits(), weakened(rounds)),
}

if __name__ == "__main__":
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    for piece in STREAMS[sys.argv[1]](int(sys.argv[2])):
        sys.stdout.buffer.write(piece)

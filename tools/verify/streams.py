"""Endless streams of words that `fillox bits` cannot write: `python -m tools.verify.streams`."""

import signal
import sys
from itertools import count

import numpy as np

import fillox as fx
from fillox.engine.generators import GENERATORS

WHOLE, PIECE, SIBLINGS = (1 << 58,), 1 << 18, 16


def weakened(rounds, generator="philox", seed=0):
    """A `Stream` of fewer rounds than any that users can make."""
    GENERATORS[generator, rounds] = type(GENERATORS[generator, 10])(rounds)
    stream = fx.Stream(seed, generator=generator)
    object.__setattr__(stream, "rounds", rounds)
    return stream


def pieces(rule, stream, dtype=np.uint32, size=PIECE):
    """Consecutive pieces of an endless tensor, each in the same buffer."""
    out = np.empty(size, dtype)
    for start in count(0, size):
        part = slice(start, start + size)
        yield fx.fill(out, rule, seed=stream, shape=WHOLE, index=part, threads=1)


def interleaved(streams):
    for parts in zip(*(pieces(fx.Bits(), s, size=PIECE // 4) for s in streams), strict=True):
        yield np.stack(parts, axis=1)


STREAMS = {
    "seeds": lambda *how: interleaved(fx.Stream(seed, *how) for seed in range(SIBLINGS)),
    "names": lambda *how: interleaved(
        fx.Stream(0, *how).child(f"layers.{i}.weight") for i in range(SIBLINGS)
    ),
    "planes": lambda *how: pieces(fx.Bits(), fx.Stream(0, *how), np.uint64),
    "weakened": lambda *how: pieces(fx.Bits(), weakened(*how)),
}

if __name__ == "__main__":
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    _, kind, rounds, generator = sys.argv
    for piece in STREAMS[kind](int(rounds), generator):
        sys.stdout.buffer.write(piece)

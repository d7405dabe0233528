"""Runs a hand-made `Program` on either back end."""

import pytest

from fillox.engine.core.buffer import array_buffer
from fillox.engine.core.part import part_held_by
from fillox.engine.core.source import Source
from fillox.engine.core.stream import as_key
from fillox.engine.dispatch import prepare, run
from tests.engine.cuda.interpreted import TURING, InterpretedGpu, needs_toolkit


def on_cpu(out, program, *, seed, shape=None, index=None, arrays=(), threads=None):
    part, reads = (
        part_held_by(out.shape, shape, index),
        tuple(Source.of(array_buffer(x)) for x in arrays),
    )
    run(prepare(program, as_key(seed), array_buffer(out), part, reads), threads)
    return out


def on_gpu(out, program, **arguments):
    return InterpretedGpu().fill(out, program, **arguments)


def on_oldest_gpu(out, program, **arguments):
    return InterpretedGpu(TURING).fill(out, program, **arguments)


def on(*targets):
    """Gives a test each of these as `fill`."""
    rows = [pytest.param(x, marks=() if x is on_cpu else needs_toolkit) for x in targets]
    return pytest.mark.parametrize("fill", rows)


on_both = on(on_cpu, on_gpu)

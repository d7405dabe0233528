"""The fastest kind of peer for uniform floats: xoshiro128+ in every lane, with streaming stores.

It cannot seek, and its values depend on the vector width and the threads. The generator is
Blackman and Vigna's.
"""

from dataclasses import replace
from functools import cache
from pathlib import Path
from zlib import crc32

import numpy as np
from llvmlite import ir

from fillox._bench.cases import on_threads
from fillox.engine.cpu import tile
from fillox.engine.cpu.isa import instruction_set
from fillox.engine.cpu.memory import CACHE_LINE, fence, pointer
from fillox.engine.cpu.vectors import VectorTarget
from fillox.engine.ir.control import repeat
from fillox.engine.ir.lanes import U32, Lanes
from fillox.engine.process.jit import emitted, native

LANES = 16
"""A cache line. With AVX2 that is two registers, which hide each other's latency."""


@emitted()
def _write_lines(builder, start, stop, seeds):
    isa = instruction_set()
    target = VectorTarget(builder, replace(isa, registers=LANES // isa.lanes))
    vector, order = ir.VectorType(U32, LANES), tuple(range(LANES))

    def step(to, a, b, c, d):
        uniforms = ((a + d) >> 8).signed_to_float() * 2.0**-24
        tile.store(target, uniforms.bits().value, to.value, isa.streams)
        c, d, to = c ^ a, d ^ b, to + CACHE_LINE
        return to < target.scalar(stop), [to, a ^ d, b ^ c, c ^ b << 9, d << 11 | d >> 21]

    words = (
        builder.load(pointer(builder, seeds, vector, 4 * LANES * i), align=4) for i in range(4)
    )
    repeat([target.scalar(start), *(Lanes(target, U32, x, order) for x in words)], step)


@cache
def _kernel():
    def kernel(start, stop, seeds):
        _write_lines(start, stop, seeds)
        fence()

    return native(kernel, f"xoshiro_{crc32(Path(__file__).read_bytes())}")


def fill(seeds, out):
    """The whole cache lines of a float32 array that has some, from uint32 `seeds[4, LANES]`."""
    start, stop = out.ctypes.data, out.ctypes.data + out.nbytes
    _kernel().call(start + -start % CACHE_LINE, stop - stop % CACHE_LINE, seeds.ctypes.data)


def run(out, threads):
    seeds = np.random.default_rng(0).integers(1, 2**32, (threads, 4, LANES), np.uint32)
    return on_threads(fill, list(seeds), out)

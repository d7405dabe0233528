"""A GPU made of the PTX interpreter, under the CUDA back end's own host code."""

import ctypes
from collections import defaultdict
from contextlib import contextmanager
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest

from fillox._check.cases import fills
from fillox.engine.core.buffer import CudaBuffer
from fillox.engine.core.part import part_held_by
from fillox.engine.core.source import Source
from fillox.engine.core.stream import PLAIN, as_key
from fillox.engine.cuda import compiler
from fillox.engine.cuda.geometry import Span
from fillox.engine.dispatch import prepare, require_valid, run
from fillox.engine.elementwise.base import program
from fillox.engine.elementwise.parameters import unmarked
from fillox.engine.generators import spec_of
from fillox.engine.ir.program import Program
from fillox.engine.tensor import resolve, work_for, work_for_sum
from tests.engine.cuda.interpreter import execute
from tests.engine.cuda.memory import Fault, Memory

needs_toolkit = pytest.mark.toolkit

TURING, HOPPER = (7, 5), (9, 0)
compiled = cache(compiler.ptx)
_GUARD = 64


def spec_for(rule, dtype, algorithm=PLAIN):
    return spec_of(program(rule, np.dtype(dtype)).formula, algorithm)


def cases_by_spec():
    """The cases that each kernel fills, and under None those that are not so simple. No sums."""
    found = defaultdict(list)
    for case in fills():
        drawn = resolve(case.rule, case.parts[0][0], case.dtype).program
        if case.scale is None:
            found[drawn and spec_of(drawn.formula, (case.generator, case.rounds))].append(case)
    return dict(found)


class InterpretedGpu:
    """Stands in for `runtime.Queue`. By default, each thread takes two steps of the loop."""

    device = SimpleNamespace(multiprocessors=1)

    def __init__(self, capability=HOPPER, grid=None, edit=lambda ptx: ptx):
        self.capability, self.grid, self.edit = capability, grid, edit
        self.memory, self.launched, self.uploads = Memory(), [], 0

    def launch(self, kernel, blocks, threads, arguments):
        self.launched.append(kernel)
        ptx, words = self.edit(compiled(kernel, self.capability)), np.frombuffer(arguments, "u8")
        if not kernel.batched:
            blocks, threads = self.grid or (-(-int(Span(*words[:4]).groups) // 64), 32)
        execute(ptx, blocks, threads, words.tolist(), self.memory)

    def uploads_freely(self):
        return True

    def write(self, address, array):
        assert array.flags.c_contiguous
        self.memory.copy_in(address, array.tobytes())

    def read(self, address, array):
        array.reshape(-1).view("u1")[:] = self.memory.load(np.array([address], "u8"), array.nbytes)[
            0
        ]

    @contextmanager
    def allocated(self, size):
        address = self.memory.allocate(size).address
        yield address
        self.memory.free(address)

    @contextmanager
    def uploaded(self, array):
        self.uploads += 1
        with self.allocated(array.nbytes) as address:
            self.write(address, array)
            yield address

    def buffer(self, address, shape, strides, dtype):
        return CudaBuffer(address, shape, strides, np.dtype(dtype), None, self)

    def _copy_of(self, array):
        low, high = np.lib.array_utils.byte_bounds(array)
        allocation = self.memory.allocate(high - low)
        self.memory.copy_in(allocation.address, ctypes.string_at(low, high - low))
        address = allocation.address + array.ctypes.data - low
        return self.buffer(address, array.shape, array.strides, array.dtype)

    def add(self, out, rule, *, scale=1.0, **arguments):
        return self.fill(out, rule, scale=scale, **arguments)

    def fill(
        self, out, rule, *, seed, name="", shape=None, index=None, offset=0, arrays=(), scale=None
    ):
        """Fill device memory that is laid out as `out` is, and copy it to `out`.

        Its lowest byte is `offset` elements past a 16-byte boundary. Faults unless every byte of
        every element is written exactly once, and no other. The rule can be a `Program`, which
        reads `arrays`.
        """
        low, high = np.lib.array_utils.byte_bounds(out)
        start = _GUARD + offset * out.itemsize + out.ctypes.data - low
        allocation = self.memory.allocate(high - low + offset * out.itemsize + 2 * _GUARD)
        bits = f"V{out.itemsize}"
        on_device = np.ndarray(out.shape, bits, allocation.data, start, out.strides)
        part = part_held_by(out.shape, shape, index)
        if scale is not None:
            work = work_for_sum(rule, part.whole, out.dtype, scale)
        else:
            work = rule if isinstance(rule, Program) else work_for(rule, part.whole, out.dtype)
        if scale is not None or (isinstance(rule, Program) and rule.formula.adds):
            on_device[...] = out.view(bits)
        gaps = None if out.flags.c_contiguous else out.strides
        buffer = self.buffer(allocation.address + start, out.shape, gaps, out.dtype)
        if not isinstance(work, Program) and (names := work.distribution._arrays):
            given = (np.asarray(unmarked(getattr(work.distribution, x))) for x in names)
            work = work._replace(arrays=tuple(map(self._copy_of, given)))
            require_valid(work, buffer, part, 1)
        reads = tuple(Source.of(self._copy_of(x)) for x in arrays)
        run(prepare(work, as_key(seed, name), buffer, part, reads), 1)

        wanted = np.zeros_like(allocation.written)
        np.ndarray((*out.shape, out.itemsize), bool, wanted, start, (*out.strides, 1))[...] = True
        if (allocation.written & ~wanted).any():
            raise Fault("a byte outside the output was written")
        if (wanted & ~allocation.written).any():
            raise Fault("a byte of the output was not written")
        out.view(bits)[...] = on_device
        self.memory.free(allocation.address)
        return out

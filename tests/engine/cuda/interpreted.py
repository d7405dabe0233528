"""A GPU made of the PTX interpreter, under the CUDA back end's own host code."""

import sys
from collections import defaultdict
from contextlib import contextmanager
from functools import cache

import numpy as np
import pytest

from fillox._buffers.request import Request
from fillox._check.cases import cases
from fillox.engine.cuda import runtime
from fillox.engine.cuda.fill import Output, write
from fillox.engine.cuda.sources import Drawn
from fillox.engine.distributions.base import Elementwise, program
from tests.engine.cuda.interpreter import execute
from tests.engine.cuda.memory import Fault, Memory

needs_toolkit = pytest.mark.skipif(sys.platform != "linux", reason="NVIDIA's compilers need Linux")

TURING, HOPPER = (7, 5), (9, 0)
compiled = cache(runtime.ptx)
_GUARD = 64


def source_of(rule, dtype, rounds=10):
    return Drawn(program(rule, np.dtype(dtype)).formula, rounds)


def cases_by_source():
    """The digest cases that each kernel computes, and under None those that the CPU does."""
    found = defaultdict(list)
    for case in cases():
        chosen = case.rule.resolve(case.parts[0][0])
        drawn = isinstance(chosen, Elementwise)
        found[source_of(chosen, case.dtype, case.rounds) if drawn else None].append(case)
    return dict(found)


class InterpretedGpu:
    """Stands in for `runtime.Queue`. By default, each thread takes two steps of the loop."""

    def __init__(self, capability=HOPPER, grid=None, edit=lambda ptx: ptx):
        self.capability, self.grid, self.edit = capability, grid, edit
        self.memory, self.launched, self.uploads = Memory(), [], 0

    def launch(self, kernel, groups, arguments):
        self.launched.append(kernel)
        ptx = self.edit(compiled(kernel, self.capability))
        execute(ptx, *(self.grid or (-(-groups // 64), 32)), arguments, self.memory)

    def write(self, address, array):
        assert array.flags.c_contiguous
        self.memory.copy_in(address, array.tobytes())

    @contextmanager
    def uploaded(self, array):
        self.uploads += 1
        address = self.memory.allocate(array.nbytes).address
        self.write(address, array)
        yield address
        self.memory.free(address)

    def fill(self, out, rule, *, offset=0, index=None, **arguments):
        """Fill device memory that is laid out as `out` is, and copy it to `out`.

        Its lowest byte is `offset` elements past a 16-byte boundary. Faults unless every byte of
        every element is written exactly once, and no other.
        """
        low, high = np.lib.array_utils.byte_bounds(out)
        start = _GUARD + offset * out.itemsize + out.ctypes.data - low
        allocation = self.memory.allocate(high - low + offset * out.itemsize + 2 * _GUARD)
        accepted = Request(rule, selection=index, **arguments).accept(out.shape, out.dtype)
        write(Output(self, allocation.address + start, out.strides), *accepted, threads=1)

        wanted = np.zeros_like(allocation.written)
        np.ndarray((*out.shape, out.itemsize), bool, wanted, start, (*out.strides, 1))[...] = True
        if (allocation.written & ~wanted).any():
            raise Fault("a byte outside the output was written")
        if (wanted & ~allocation.written).any():
            raise Fault("a byte of the output was not written")
        bits = f"u{out.itemsize}"
        out.view(bits)[...] = np.ndarray(out.shape, bits, allocation.data, start, out.strides)
        self.memory.free(allocation.address)
        return out

"""How an output is cut into groups, one for each step of a thread.

A run is a row of elements that are consecutive in the stream. A group is the whole Philox blocks
of a run that make one 16-byte store, or two for 8-byte dtypes, and can hang over the run's ends.
Groups are numbered in a mixed radix whose digits are the other axes and the place within the run.
"""

import math
from collections.abc import Iterator
from itertools import product
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from fillox.engine.core.dtypes import Array
from fillox.engine.core.placement import Axis, Placement
from fillox.engine.core.source import Stride

STORE_BYTES = 16
MAX_DIGITS = 6
"""Each digit costs every launch four arguments. Further axes are counted through on the host."""
MOST_THREADS = 256
"""In a block. Kernels are compiled for no more."""

T = TypeVar("T")
"""An int on the host, and lanes in a kernel."""


class Span(NamedTuple, Generic[T]):
    """Every kernel's first arguments, and all that one needs for a single contiguous run."""

    address: T
    position: T
    groups: T
    run_length: T


class Read(NamedTuple, Generic[T]):
    """One follows for each array that is read."""

    address: T
    run_stride: T


class Scatter(NamedTuple, Generic[T]):
    """What a strided kernel takes next. Then come MAX_DIGITS of `Digit`, and of reads' strides."""

    run_stride: T
    digits: T
    """How many digits are in use."""
    run_digit: T
    """Which digit is the place within the run."""
    tabled: T
    """Bit k is set if digit k's step is the address of a table of positions. Each read has
    MAX_DIGITS more such bits, for its strides."""


class Digit(NamedTuple, Generic[T]):
    length: T
    reciprocal: T
    """(2^64 - 1) // length, since a GPU has no instruction that divides integers."""
    stride: T
    step: T


class Launch(NamedTuple):
    strided: bool
    groups: int
    arguments: list[int]
    """Those of the kernel's spec follow these."""


class Grid(NamedTuple):
    """How groups are shared among threads. `python -m asv_bench.gpu_check` tries other numbers."""

    threads: int = MOST_THREADS
    steps: int = 8
    """What a thread aims for. Its set-up takes as many instructions as a group of uniforms."""
    fewest: int = 1 << 10
    """Threads for each multiprocessor, below which it would wait on them."""
    most: int = 1 << 14
    """Many times what it holds at once, so that the last of them leave little of the GPU idle."""

    def blocks(self, groups: int, multiprocessors: int) -> int:
        threads, steps, fewest, most = self
        each = min(max(groups // (steps * multiprocessors), fewest), most) // threads
        return min(each * multiprocessors, -(-groups // threads))

    def shares(self, groups: list[int], multiprocessors: int) -> list[int]:
        """The blocks of several launches that are made as one."""
        total = sum(groups)
        steps = -(-total // (self.blocks(total, multiprocessors) * self.threads))
        return [-(-own // (steps * self.threads)) for own in groups]


def count_arguments(strided: bool, reads: int) -> int:
    scatter = len(Scatter._fields) + MAX_DIGITS * (len(Digit._fields) + reads)
    return len(Span._fields) + reads * len(Read._fields) + strided * scatter


def group_size(itemsize: int) -> int:
    """Elements in a group."""
    return max(4, STORE_BYTES // itemsize)


def _lead(address: int, position: int, itemsize: int, size: int) -> int:
    """By how many elements a run's first group starts before it."""
    return position % 4 + address // itemsize % size // 4 * 4


def one_run(address: int, position: int, length: int, itemsize: int, adds: bool) -> Launch:
    """What `launches` gives for a contiguous output that is all that is read, but quicker."""
    size = group_size(itemsize)
    groups = -(-(_lead(address, position, itemsize, size) + length) // size)
    return Launch(False, groups, [address, position, groups, length, *[address, itemsize] * adds])


def tables_of(placement: Placement) -> list[Array]:
    listed = (x for axis in placement.axes for x in (axis.table, *axis.reads))
    return [x for x in listed if isinstance(x, np.ndarray)]


def launches(placement: Placement, itemsize: int, tables: int) -> Iterator[Launch]:
    """One launch, unless the placement has more axes than a kernel has digits.

    `tables` is the device address of `tables_of` it, end to end.
    """
    addresses = {}
    for table in tables_of(placement):
        addresses[id(table)], tables = tables, tables + table.nbytes
    axes, unread = list(placement.axes), (0,) * len(placement.reads)
    run = axes.pop() if axes[-1].step == 1 else Axis(1, itemsize, 1, None, unread)
    axes.sort(key=lambda axis: -axis.length)
    inner, outer = axes[: MAX_DIGITS - 1], axes[MAX_DIGITS - 1 :]
    for index in product(*(range(axis.length) for axis in outer)):
        position, address, reads, _ = placement
        for i, axis in zip(index, outer, strict=True):
            address += i * axis.stride
            reads = tuple(x + _share(i, step) for x, step in zip(reads, axis.reads, strict=True))
            position += _share(i, axis.step if axis.table is None else axis.table)
        yield _launch(Placement(position, address, reads, inner), run, itemsize, addresses)


def _share(i: int, step: Stride) -> int:
    return i * step if isinstance(step, int) else int(step[i])


def _launch(placement: Placement, run: Axis, itemsize: int, tables: dict[int, int]) -> Launch:
    """`tables` has each one's device address, by its id."""
    (position, address, reads, axes), size = placement, group_size(itemsize)
    # The most by which a run's first group starts before it. The kernel finds the exact number.
    in_step = all(a.table is None and a.step % 4 == a.stride % STORE_BYTES == 0 for a in axes)
    lead = _lead(address, position, itemsize, size) if in_step else size - 1
    along = Axis(-(-(lead + run.length) // size), 0, 0, None, (0,) * len(reads))
    groups = math.prod(axis.length for axis in (along, *axes))
    arguments = list(Span(address, position, groups, run.length))
    for read in map(Read, reads, map(int, run.reads)):
        arguments += (x % (1 << 64) for x in read)
    if not axes and run.stride == itemsize:
        return Launch(False, groups, arguments)

    # Neighbouring threads write neighbouring bytes, however the output is transposed.
    order = sorted([along, *axes], key=lambda a: abs(size * run.stride if a is along else a.stride))
    digits: list[int] = []
    tabled = 0
    for k, axis in enumerate(order):
        steps = [axis.step if axis.table is None else axis.table, *axis.reads]
        tabled |= sum(1 << k + MAX_DIGITS * i for i, x in enumerate(steps) if id(x) in tables)
        step, *strides = (x if isinstance(x, int) else tables[id(x)] for x in steps)
        digits += [*Digit(axis.length, ((1 << 64) - 1) // axis.length, axis.stride, step), *strides]
    run_digit = [axis is along for axis in order].index(True)
    arguments += [*Scatter(run.stride, len(order), run_digit, tabled), *digits]
    unused = [0] * (count_arguments(True, len(reads)) - len(arguments))
    return Launch(True, groups, [x % (1 << 64) for x in arguments] + unused)

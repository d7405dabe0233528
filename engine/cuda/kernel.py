"""The code of every kernel: a grid-stride loop that finds a group, computes it and stores it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import NamedTuple

from llvmlite import ir

from fillox.engine.cuda.geometry import (
    MAX_DIGITS,
    STORE_BYTES,
    Digit,
    Scatter,
    Span,
    count_arguments,
    group_size,
)
from fillox.engine.cuda.sources import Source
from fillox.engine.cuda.target import PtxTarget
from fillox.engine.lanes import U64, Lanes, join, select


class Kernel(NamedTuple):
    source: Source
    strided: bool
    """False for a single contiguous run, which needs fewer arguments and instructions."""

    @property
    def name(self) -> str:
        return self.source.name + "_strided" * self.strided

    @property
    def arguments(self) -> int:
        return count_arguments(self.strided) + self.source.arguments


class _Group(NamedTuple):
    block: Lanes
    address: Lanes
    column: Lanes
    """The first element's place in the run. It wraps below zero where the group starts early."""


def emit(target: PtxTarget, kernel: Kernel, arguments: Sequence[Lanes]) -> None:
    """The kernel's body, given its uint64 arguments."""
    source, given = kernel.source, iter(arguments)
    span, itemsize = Span(*islice(given, len(Span._fields))), source.itemsize
    size, threads = group_size(itemsize), target.special("ntid")
    first = target.special("ctaid") * threads + target.special("tid")
    step = target.special("nctaid") * threads

    def write(group: _Group, stride: Lanes) -> None:
        own = arguments[count_arguments(kernel.strided) :]
        words = [w for i in range(size // 4) for w in source.words(target, group.block + i, own)]
        _store(target, group, words, span.run_length, stride, itemsize)

    with target.builder.if_then((first < span.groups).value):
        if kernel.strided:
            scatter = Scatter(*islice(given, len(Scatter._fields)))
            with _loop(target, [first], [step], span.groups) as (number,):
                run = _find_run(target, span, scatter, given, number)
                write(_in_run(run, scatter.run_stride, itemsize), scatter.run_stride)
        else:
            # Stepping all three fields takes fewer instructions than working them out afresh.
            stride = step.like(itemsize)
            start, end = (
                _in_run([span.address, span.position, place], stride, itemsize)
                for place in (first, span.groups)
            )
            steps = _Group(step * (size // 4), step * (size * itemsize), step * size)
            with _loop(target, start, steps, end.block) as fields:
                write(_Group(*fields), stride)


@contextmanager
def _loop(
    target: PtxTarget, starts: Sequence[Lanes], steps: Sequence[Lanes], end: Lanes
) -> Iterator[list[Lanes]]:
    """Run the body, step each variable, and repeat while the first is below `end`."""
    builder, before = target.builder, target.builder.block
    body, done = builder.append_basic_block(), builder.append_basic_block()
    builder.branch(body)
    builder.position_at_end(body)
    variables = _merge(target, [(before, starts)])
    yield variables
    stepped = [x + step for x, step in zip(variables, steps, strict=True)]
    for x, following in zip(variables, stepped, strict=True):
        x.value.add_incoming(following.value, builder.block)
    builder.cbranch((stepped[0] < end).value, body, done)
    builder.position_at_end(done)


def _merge(target: PtxTarget, paths: list[tuple[ir.Block, Sequence[Lanes]]]) -> list[Lanes]:
    """At the start of a block, the uint64 values of whichever path led to it."""
    phis = [target.builder.phi(U64) for _ in paths[0][1]]
    for block, values in paths:
        for phi, x in zip(phis, values, strict=True):
            phi.add_incoming(x.value, block)
    return [target.scalar(phi) for phi in phis]


def _in_run(run: list[Lanes], stride: Lanes, itemsize: int) -> _Group:
    """The group at a place in a run, given as `_find_run` gives it."""
    address, position, place = run
    size = group_size(itemsize)
    # Groups start on a block of the stream and, if some block does, on 16 bytes of memory.
    lead = (position & 3) | ((address / itemsize) & (size - 4))
    block = (position >> 2) - (lead >> 2) + place * (size // 4)
    return _Group(block, address - lead * stride + place * (stride * size), place * size - lead)


def _find_run(
    target: PtxTarget, span: Span[Lanes], scatter: Scatter[Lanes], given: Iterator[Lanes], n: Lanes
) -> list[Lanes]:
    """The address and position of group n's run, and its place there. Takes the digits."""
    builder, last = target.builder, target.builder.append_basic_block()
    found = [span.address, span.position, n]
    paths: list[tuple[ir.Block, Sequence[Lanes]]] = []

    def advanced(k: int, digit: Digit[Lanes], index: Lanes) -> list[Lanes]:
        address, position, place = found
        return [
            address + index * digit.stride,
            position + _share(target, digit, index, (scatter.tabled & 1 << k) > 0),
            select(scatter.run_digit.equals(k), index, place),
        ]

    for k in range(MAX_DIGITS):
        digit = Digit(*islice(given, len(Digit._fields)))
        # What is left of the number is the last digit, with no division.
        final, further = builder.append_basic_block(), builder.append_basic_block()
        builder.cbranch((scatter.digits > k + 1).value, further, final)
        builder.position_at_end(final)
        values = advanced(k, digit, n)
        paths.append((builder.block, values))
        builder.branch(last)
        builder.position_at_end(further)
        n, index = _divide(target, n, digit)
        found = advanced(k, digit, index)
    builder.unreachable()
    builder.position_at_end(last)
    return _merge(target, paths)


def _divide(target: PtxTarget, number: Lanes, digit: Digit[Lanes]) -> tuple[Lanes, Lanes]:
    """Quotient and remainder. The estimate is at most one short, for any number below 2^63."""
    estimate = target.high_product(number, digit.reciprocal)
    rest = number - estimate * digit.length
    exact = rest < digit.length
    return select(exact, estimate, estimate + 1), select(exact, rest, rest - digit.length)


def _share(target: PtxTarget, digit: Digit[Lanes], index: Lanes, tabled: Lanes) -> Lanes:
    """What an index adds to the position in the stream."""
    stepped, before = index * digit.step, target.builder.block
    with target.builder.if_then(tabled.value, likely=False):
        listed, inside = target.load(digit.step + index * 8, U64), target.builder.block
    return _merge(target, [(before, [stepped]), (inside, [listed])])[0]


def _store(
    target: PtxTarget,
    group: _Group,
    words: list[Lanes],
    length: Lanes,
    stride: Lanes,
    itemsize: int,
) -> None:
    builder, size = target.builder, group_size(itemsize)
    dense = stride.equals(itemsize) & (length > size - 1)
    inside = group.column < select(dense, length - (size - 1), 0)
    aligned = (group.address & (STORE_BYTES - 1)).equals(0)
    with builder.if_else((inside & aligned).value, likely=True) as (at_once, one_by_one):
        with at_once:
            for i in range(0, len(words), 4):
                target.store(group.address + 4 * i, words[i : i + 4])
        with one_by_one:
            address = group.address
            for i, element in enumerate(_elements(words, itemsize)):
                with builder.if_then((group.column + i < length).value):
                    target.store(address, [element])
                address += stride


def _elements(words: list[Lanes], itemsize: int) -> list[Lanes]:
    if itemsize == 8:
        return [join(high, low) for low, high in zip(words[::2], words[1::2], strict=True)]
    bits = 8 * itemsize
    return [(w >> shift).resize(ir.IntType(bits)) for w in words for shift in range(0, 32, bits)]

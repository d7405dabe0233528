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
    Read,
    Scatter,
    Span,
    count_arguments,
    group_size,
)
from fillox.engine.cuda.target import PtxTarget
from fillox.engine.ir.control import arriving, or_arriving
from fillox.engine.ir.lanes import U64, Lanes, join, select
from fillox.engine.ir.spec import KernelSpec


class Kernel(NamedTuple):
    spec: KernelSpec
    strided: bool
    """False for a single contiguous run, which needs fewer arguments and instructions."""

    @property
    def name(self) -> str:
        return self.spec.name() + "_strided" * self.strided

    @property
    def arguments(self) -> int:
        formula = self.spec.formula
        return count_arguments(self.strided, len(formula.arrays)) + formula.arguments


class _Start(NamedTuple):
    """That of a group."""

    block: Lanes
    address: Lanes
    column: Lanes
    """The first element's place in the run. It wraps below zero where the group starts early."""


def emit(target: PtxTarget, kernel: Kernel, arguments: Sequence[Lanes]) -> None:
    """The kernel's body, given its uint64 arguments."""
    (generator, formula), given = kernel.spec, iter(arguments)
    span, itemsize = Span(*islice(given, len(Span._fields))), formula.stored.itemsize
    reads = [Read(*islice(given, len(Read._fields))) for _ in formula.arrays]
    seed_low, seed_high, *scalars = arguments[-formula.arguments :]
    size, threads = group_size(itemsize), target.special("ntid")
    first = target.special("ctaid") * threads + target.special("tid")
    step = target.special("nctaid") * threads

    def block_words(group: _Start, i: int, runs: Sequence[Lanes]) -> list[Lanes]:
        """The group's block i as memory holds it, in uint32."""
        # Elements that hang over the run's ends read its first one.
        columns = [group.column + (4 * i + j) for j in range(4)]
        inside = [select(column < span.run_length, column, 0) for column in columns]
        arrays = [
            [target.load(run + column * read.run_stride, ir.IntType(x.bits)) for column in inside]
            for run, read, x in zip(runs, reads, formula.arrays, strict=True)
        ]
        block = generator.block((group.block + i).halves(), (seed_high, seed_low))
        packed = target.pack(formula, formula.values(block, scalars, arrays))
        return [half for x in packed for half in x.halves()[::-1]] if itemsize == 8 else packed

    def write(group: _Start, stride: Lanes, runs: Sequence[Lanes]) -> None:
        words = [word for i in range(size // 4) for word in block_words(group, i, runs)]
        _store(target, group, words, span.run_length, stride, itemsize)

    with target.builder.if_then((first < span.groups).value):
        runs = [read.address for read in reads]
        if kernel.strided:
            scatter = Scatter(*islice(given, len(Scatter._fields)))
            with _stepping(target, [first], [step], span.groups) as (number,):
                run = _find_run(
                    target, [span.address, span.position, number, *runs], scatter, given
                )
                write(_in_run(run[:3], scatter.run_stride, itemsize), scatter.run_stride, run[3:])
        else:
            # Stepping all three fields takes fewer instructions than working them out afresh.
            stride = step.like(itemsize)
            start, end = (
                _in_run([span.address, span.position, place], stride, itemsize)
                for place in (first, span.groups)
            )
            steps = _Start(step * (size // 4), step * (size * itemsize), step * size)
            with _stepping(target, start, steps, end.block) as fields:
                write(_Start(*fields), stride, runs)


@contextmanager
def _stepping(
    target: PtxTarget, starts: Sequence[Lanes], steps: Sequence[Lanes], end: Lanes
) -> Iterator[list[Lanes]]:
    """Run the body, step each variable, and repeat while the first is below `end`."""
    builder, before = target.builder, target.builder.block
    body, done = builder.append_basic_block(), builder.append_basic_block()
    builder.branch(body)
    builder.position_at_end(body)
    variables = arriving(starts, before)
    yield variables
    stepped = [x + step for x, step in zip(variables, steps, strict=True)]
    or_arriving(variables, stepped, builder.block)
    builder.cbranch((stepped[0] < end).value, body, done)
    builder.position_at_end(done)


def _in_run(run: list[Lanes], stride: Lanes, itemsize: int) -> _Start:
    """The group at a place in a run, given as `_find_run` gives it."""
    address, position, place = run
    size = group_size(itemsize)
    # Groups start on a block of the stream and, if some block does, on 16 bytes of memory.
    lead = (position & 3) | ((address // itemsize) & (size - 4))
    block = (position >> 2) - (lead >> 2) + place * (size // 4)
    return _Start(block, address - lead * stride + place * (stride * size), place * size - lead)


def _find_run(
    target: PtxTarget, found: list[Lanes], scatter: Scatter[Lanes], given: Iterator[Lanes]
) -> list[Lanes]:
    """From the first run and a group's number, that group's run and place there. Takes the digits.

    Each is a list: the address, the position, the number or place, then the reads' addresses.
    """
    builder, last, n = target.builder, target.builder.append_basic_block(), found[2]
    paths: list[tuple[list[Lanes], ir.Block]] = []

    def advanced(k: int, digit: Digit[Lanes], strides: list[Lanes], index: Lanes) -> list[Lanes]:
        address, position, place, *reads = found
        shares = [
            _share(target, step, index, (scatter.tabled & 1 << k + MAX_DIGITS * i) > 0)
            for i, step in enumerate([digit.step, *strides])
        ]
        return [
            address + index * digit.stride,
            position + shares[0],
            select(scatter.run_digit == k, index, place),
            *(read + share for read, share in zip(reads, shares[1:], strict=True)),
        ]

    for k in range(MAX_DIGITS):
        digit, strides = Digit(*islice(given, len(Digit._fields))), [next(given) for _ in found[3:]]
        # What is left of the number is the last digit, with no division.
        final, further = builder.append_basic_block(), builder.append_basic_block()
        builder.cbranch((scatter.digits > k + 1).value, further, final)
        builder.position_at_end(final)
        paths.append((advanced(k, digit, strides, n), builder.block))
        builder.branch(last)
        builder.position_at_end(further)
        n, index = _divide(target, n, digit)
        found = advanced(k, digit, strides, index)
    builder.unreachable()
    builder.position_at_end(last)
    merged = arriving(*paths[0])
    for path in paths[1:]:
        or_arriving(merged, *path)
    return merged


def _divide(target: PtxTarget, number: Lanes, digit: Digit[Lanes]) -> tuple[Lanes, Lanes]:
    """Quotient and remainder. The estimate is at most one short, for any number below 2^63."""
    estimate = target.high_product(number, digit.reciprocal)
    rest = number - estimate * digit.length
    exact = rest < digit.length
    return select(exact, estimate, estimate + 1), select(exact, rest, rest - digit.length)


def _share(target: PtxTarget, step: Lanes, index: Lanes, tabled: Lanes) -> Lanes:
    """What an index adds to the position in the stream, or to the address of a read."""
    stepped, before = index * step, target.builder.block
    with target.builder.if_then(tabled.value, likely=False):
        listed, inside = target.load(step + index * 8, U64), target.builder.block
    return or_arriving(arriving([stepped], before), [listed], inside)[0]


def _store(
    target: PtxTarget,
    group: _Start,
    words: list[Lanes],
    length: Lanes,
    stride: Lanes,
    itemsize: int,
) -> None:
    builder, size = target.builder, group_size(itemsize)
    dense = (stride == itemsize) & (length > size - 1)
    inside = group.column < select(dense, length - (size - 1), 0)
    aligned = (group.address & (STORE_BYTES - 1)) == 0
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

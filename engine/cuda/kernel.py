"""The code of every kernel: a grid-stride loop that finds a group, computes it and stores it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import NamedTuple

from llvmlite import ir

from fillox.engine.cuda.geometry import (
    MAX_DIGITS,
    Digit,
    Read,
    Scatter,
    Span,
    count_arguments,
    group_size,
)
from fillox.engine.cuda.memory import Group, load, report, store
from fillox.engine.cuda.target import PtxTarget
from fillox.engine.ir.control import arriving, loop, or_arriving
from fillox.engine.ir.lanes import U64, Lanes, select
from fillox.engine.ir.spec import Block, KernelSpec


class Kernel(NamedTuple):
    spec: KernelSpec
    strided: bool = False
    """False for a single contiguous run, which needs fewer arguments and instructions."""
    batched: bool = False
    """Whether it does several launches' work, given the address of a table and their number.

    The table has each one's first block, then the number of blocks, then each one's arguments.
    """
    searches: bool = False
    """Whether it stores nothing, but finds the first True. It takes the address of its verdict."""

    @property
    def name(self) -> str:
        traits = [trait for trait, has in zip(self._fields[1:], self[1:], strict=True) if has]
        return re.sub(r"\W", "_", "_".join([self.spec.name(), *traits]), flags=re.ASCII)

    @property
    def arguments(self) -> int:
        formula = self.spec.formula
        leading = count_arguments(self.strided, len(formula.arrays)) + self.searches
        return 2 if self.batched else leading + formula.arguments


def emit(target: PtxTarget, kernel: Kernel, arguments: Sequence[Lanes]) -> None:
    """The kernel's body, given its uint64 arguments."""
    cta, ctas, threads = map(target.special, ("ctaid", "nctaid", "ntid"))
    if kernel.batched:
        count = kernel._replace(batched=False).arguments
        cta, ctas, arguments = _own_launch(target, cta, count, *arguments)
    first, step = cta * threads + target.special("tid"), ctas * threads

    (generator, formula), given = kernel.spec, iter(arguments)
    span, itemsize = Span(*islice(given, len(Span._fields))), formula.stored.itemsize
    reads = [Read(*islice(given, len(Read._fields))) for _ in formula.arrays]
    seed_low, seed_high, *scalars = arguments[-formula.arguments :]
    size, length = group_size(itemsize), span.run_length

    def blocks(group: Group, runs: Sequence[Lanes]) -> Iterator[tuple[Block, list[list[Lanes]]]]:
        for i in range(size // 4):
            arrays = [
                load(target, Read(run, read.run_stride), group.column + 4 * i, length, x.itemsize)
                for run, read, x in zip(runs, reads, formula.arrays, strict=True)
            ]
            yield generator.block((group.block + i).halves(), (seed_high, seed_low)), arrays

    def write(group: Group, stride: Lanes, runs: Sequence[Lanes]) -> None:
        words = target.words(formula, scalars, blocks(group, runs))
        if kernel.searches:
            report(target, group, words, length, arguments[-formula.arguments - 1])
        else:
            store(target, group, words, length, stride, itemsize)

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
            steps = Group(step * (size // 4), step * (size * itemsize), step * size)
            with _stepping(target, start, steps, end.block) as fields:
                write(Group(*fields), stride, runs)


def _own_launch(
    target: PtxTarget, cta: Lanes, count: int, table: Lanes, launches: Lanes
) -> tuple[Lanes, Lanes, list[Lanes]]:
    """For one block of a batch: its number in its own launch, that one's blocks, and arguments."""

    def entry(i: Lanes) -> Lanes:
        return target.load(table + i * 8, U64)

    def halved(_: Lanes, low: Lanes, high: Lanes) -> list[Lanes]:
        middle = (low + high) >> 1
        has_begun = entry(middle) <= cta
        return [select(has_begun, middle, low), select(has_begun, high, middle)]

    own, _ = loop([cta.like(0), launches], lambda low, high: low + 1 < high, halved, 64)
    start, row = entry(own), launches + 1 + own * count
    return cta - start, entry(own + 1) - start, [entry(row + i) for i in range(count)]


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


def _in_run(run: list[Lanes], stride: Lanes, itemsize: int) -> Group:
    """The group at a place in a run, given as `_find_run` gives it."""
    address, position, place = run
    size = group_size(itemsize)
    # Groups start on a block of the stream and, if some block does, on 16 bytes of memory.
    lead = (position & 3) | ((address // itemsize) & (size - 4))
    block = (position >> 2) - (lead >> 2) + place * (size // 4)
    return Group(block, address - lead * stride + place * (stride * size), place * size - lead)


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

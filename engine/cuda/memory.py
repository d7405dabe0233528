"""How a kernel reads and writes a group: 16 bytes at a time if it can, or else by the element."""

from typing import NamedTuple

from llvmlite import ir

from fillox.engine.cuda.geometry import STORE_BYTES, Read, group_size
from fillox.engine.cuda.target import PtxTarget
from fillox.engine.ir.control import arriving, or_arriving
from fillox.engine.ir.lanes import U32, Lanes, any_of, join, select


class Group(NamedTuple):
    """Where one starts."""

    block: Lanes
    address: Lanes
    column: Lanes
    """The first element's place in the run. It wraps below zero where the group starts early."""


def _is_one_piece(column: Lanes, count: int, length: Lanes, stride: Lanes, itemsize: int) -> Lanes:
    """Whether that many elements are all in the run, and side by side in memory."""
    dense = (stride == itemsize) & (length > count - 1)
    return column < select(dense, length - (count - 1), 0)


def _elements(words: list[Lanes], itemsize: int) -> list[Lanes]:
    if itemsize == 8:
        return [join(high, low) for low, high in zip(words[::2], words[1::2], strict=True)]
    bits = 8 * itemsize
    return [(w >> shift).resize(ir.IntType(bits)) for w in words for shift in range(0, 32, bits)]


def load(
    target: PtxTarget, read: Read[Lanes], column: Lanes, length: Lanes, itemsize: int
) -> list[Lanes]:
    """Four elements of a run. Those that hang over its ends read its first one."""
    builder, (run, stride), piece = target.builder, read, min(4 * itemsize, STORE_BYTES)
    first = run + column * itemsize
    is_wide = _is_one_piece(column, 4, length, stride, itemsize) & ((first & (piece - 1)) == 0)
    with builder.if_else(is_wide.value, likely=True) as (at_once, one_by_one):
        with at_once:
            starts = range(0, 4 * itemsize, piece)
            words = [x for i in starts for x in target.load_words(first + i, piece // 4)]
            wide = _elements(words, itemsize), builder.block
        with one_by_one:
            columns = (select(column + i < length, column + i, 0) for i in range(4))
            kind = ir.IntType(8 * itemsize)
            narrow = [target.load(run + x * stride, kind) for x in columns], builder.block
    return or_arriving(arriving(*wide), *narrow)


def store(
    target: PtxTarget, group: Group, words: list[Lanes], length: Lanes, stride: Lanes, itemsize: int
) -> None:
    builder = target.builder
    inside = _is_one_piece(group.column, group_size(itemsize), length, stride, itemsize)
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


def report(
    target: PtxTarget, group: Group, words: list[Lanes], length: Lanes, verdict: Lanes
) -> None:
    """Lower the uint64 at `verdict` to the position of the group's first byte that is not 0."""
    with target.builder.if_then(any_of(word != 0 for word in words).value, likely=False):
        first = ~verdict.like(0)
        for i, flag in reversed(list(enumerate(_elements(words, 1)))):
            is_true = (flag.resize(U32) != 0) & (group.column + i < length)
            first = select(is_true, group.block * 4 + i, first)
        target.lower(verdict, first)

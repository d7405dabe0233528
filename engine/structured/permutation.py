"""Random permutations, of which any element can be computed alone."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from fillox.engine.core.dtypes import DType
from fillox.engine.core.formats import BITS
from fillox.engine.core.part import MAX_ELEMENTS, Shape
from fillox.engine.elementwise.counting import as_stored, count_error, largest_count
from fillox.engine.elementwise.lanewise import format_of
from fillox.engine.ir.control import attempts, loop, repeat
from fillox.engine.ir.lanes import U32, U64, Lanes, join, pick, select, wide_product
from fillox.engine.ir.program import Program
from fillox.engine.ir.spec import Block, Transform
from fillox.engine.rules import Distribution

SHORT = 32
"""A Feistel network mixes lines this short too slowly, so their elements are ranked by keys."""
_KEY_PLANE = 8


def _ranked(block: Block, index: Lanes, n: Lanes) -> Lanes:
    """How many in the line have a lesser 64-bit word than this element, or an equal one earlier."""

    def keys(number: Lanes) -> list[Lanes]:
        return list(map(join, *block.at(number.halves()).planes(0, 1)))

    own, start = pick(keys(index >> 2), index), index - index % n

    def count(number: Lanes, rank: Lanes) -> tuple[Lanes, list[Lanes]]:
        for i, key in enumerate(keys(number)):
            place = 4 * number + i
            is_before = (key < own) | ((key == own) & (place < index))
            rank += (is_before & (place - start < n)).resize(U64)
        return 4 * number + 4 < start + n, [number + 1, rank]

    return repeat([start >> 2, index ^ index], count)[1]


def _mixed(x: Lanes, key: Lanes) -> Lanes:
    """The multipliers are those of Wellons's hash lowbias32. Only the top bits are used."""
    x = (x ^ key) * 0x7FEB352D
    x = (x ^ x >> 15) * 0x846CA68B
    return (x ^ x >> 16) * 0x7FEB352D


def _enciphered(place: Lanes, keys: list[Lanes], n: Lanes, bits: Lanes) -> Lanes:
    """A Feistel network on `height` x 2^bits numbers, run again until it lands below n.

    It adds where others use XOR, which would give only even permutations.
    """
    shift, mask = bits.resize(U32), (1 << bits.resize(U32)) - 1
    height = ((n - 1 >> bits) + 1).resize(U32)

    def network(_: Lanes, x: Lanes, is_out: Lanes) -> list[Lanes]:
        high, low = (x >> bits).resize(U32), x.resize(U32) & mask
        for first, second in zip(keys[::2], keys[1::2], strict=True):
            low = low + (_mixed(high, first) >> 32 - shift) & mask
            high += wide_product(_mixed(low, second), height)[0]
            high = select(high < high - height, high, high - height)
        x = high.resize(U64) << bits | low.resize(U64)
        return [x, x >= n]

    # Fewer than 2^bits numbers lie beyond n, so the walk has ended by then.
    return loop([place, place == place], lambda _, is_out: is_out, network, 1 << 30)[0]


@cache
def _transform(dtype: DType, key_blocks: int, has_lines: bool) -> Transform:
    """With one line the keys are scalars, which leave the kernel's loop."""

    def permuted(block: Block, n: Lanes, bits: Lanes) -> list[Lanes]:
        def element(_: Lanes, index: Lanes) -> tuple[Lanes, Lanes]:
            if not key_blocks:
                return _ranked(block, index, n), n != n
            line = index // n if has_lines else n.like(0)
            planes = block.at(line.halves()).planes(*range(_KEY_PLANE, _KEY_PLANE + key_blocks))
            keys = [key for plane in planes for key in plane]
            return _enciphered(index - line * n, keys, n, bits), n != n

        # An idle lane can have any index, from which a walk might never end.
        end = n if key_blocks and not has_lines else n.like(MAX_ELEMENTS)
        indices = [select(index < end, index, 0) for index in block.indices()]
        return as_stored(attempts([n == n] * 4, indices, [indices], element), dtype)

    return permuted


@dataclass(frozen=True, repr=False)
class Permutation(Distribution):
    """Each line along the last axis is its own permutation of 0 to n - 1.

    Any part costs only that part, so the first k elements are a sample without replacement.

    Examples
    --------
    >>> sorted(fx.sample(5, fx.Permutation(), seed=0).tolist())
    [0, 1, 2, 3, 4]
    >>> len(set(fx.sample(10**15, fx.Permutation(), seed=0, index=np.s_[:1000])))
    1000
    """

    _default_dtype = np.dtype(np.int64)

    def _check(self, shape: Shape, dtype: DType) -> Program:
        if not shape:
            raise ValueError("Permutation() needs a shape of rank 1 or more, got ().")
        if (n := shape[-1]) - 1 > largest_count(dtype):
            raise count_error(dtype, f"A permutation of {n}")
        bits = max(n.bit_length() - 1, 0) // 2
        # Enough rounds that no pair of values is likelier than it should be by 1 in 2^32.
        key_blocks = 0 if n <= SHORT else 1 - -16 // bits
        transform = _transform(dtype, key_blocks, n > SHORT and any(x > 1 for x in shape[:-1]))
        return Program.of(transform, format_of(dtype), (BITS[8], n), (BITS[8], bits))

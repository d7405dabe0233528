"""Rounding to 16 bits, and packing narrow values into the words that are stored."""

from collections.abc import Callable

from fillox.engine.lanes import Lanes, select
from fillox.engine.program import Formula


def to_bfloat16(x: Lanes) -> Lanes:
    """The bits of a finite float32 rounded to nearest even, in the low half of a uint32."""
    bits = x.bits()
    return (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16


def to_float16(x: Lanes) -> Lanes:
    """As `to_bfloat16`, for a result that is finite, where no instruction does it."""
    size = x.bits() & 0x7FFFFFFF
    normal = (size - ((112 << 23) - 0xFFF) + ((size >> 13) & 1)) >> 13
    # Next to 1/2, float32 has the spacing of float16's subnormals, so the sum does the rounding.
    subnormal = (size.bits_as_float() + 0.5).bits() - (126 << 23)
    return select(size < 113 << 23, subnormal, normal) | ((x.bits() >> 16) & 0x8000)


def stored_bits(
    formula: Formula, values: list[Lanes], float16: Callable[[Lanes], Lanes] = to_float16
) -> list[Lanes]:
    """Each value rounded to the dtype, in the low bits of a uint32 or uint64."""
    convert = {"float16": float16, "bfloat16": to_bfloat16}.get(formula.floats, Lanes.bits)
    return [convert(x) for x in values]


def pack(
    formula: Formula, values: list[Lanes], float16: Callable[[Lanes], Lanes] = to_float16
) -> list[Lanes]:
    """A block's values as little-endian memory holds them: uint32, or uint64 for 8-byte dtypes."""
    packed = stored_bits(formula, values, float16)
    for shift in (8, 16):
        if shift >= 8 * formula.itemsize:
            packed = [a | b << shift for a, b in zip(packed[::2], packed[1::2], strict=True)]
    return packed

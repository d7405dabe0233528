"""Between the bits that memory holds and the values that kernels compute with."""

from collections.abc import Callable
from functools import partial

from fillox.engine.core.formats import BFLOAT16, FLOAT8S, FLOAT16, FLOAT32, FloatFormat, Format
from fillox.engine.ir.lanes import U32, U64, Kind, Lanes, select


def word_kind(stored: Format) -> Kind:
    """The integers in which a kernel holds one element."""
    return U64 if stored.itemsize == 8 else U32


def decode(stored: Format, bits: Lanes) -> Lanes:
    """The value of an element: its integer, or its float in the working precision."""
    word = bits.resize(word_kind(stored))
    if not isinstance(stored, FloatFormat):
        return word
    if stored is BFLOAT16:
        word <<= 16
    elif stored.bits < 32:
        sign, dropped = 1 << stored.bits - 1, 24 - stored.precision
        size = (word & sign - 1) << dropped
        finite = (size.bits_as_float() * float(1 << 127 - stored.bias)).bits()
        size = select(size < stored.overflow << dropped, finite, size | 255 << 23)
        word = size | (word & sign) << 32 - stored.bits
    return word.bits_as_float()


def quiet_nan(stored: FloatFormat, like: Lanes) -> Lanes:
    """The NaN that every way of rounding to `stored` turns into all ones but the sign."""
    working = stored.working
    dropped = working.precision - stored.precision
    return like.bits().like((1 << working.bits - 1) - (1 << dropped)).bits_as_float()


def to_bfloat16(x: Lanes) -> Lanes:
    """The bits of a float32 rounded to nearest even, in the low half of a uint32."""
    bits = x.bits()
    return (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16


def narrowed(stored: FloatFormat, x: Lanes, finite: bool = True) -> Lanes:
    """As `to_bfloat16`, for a format of less range. A result known to be finite is cheaper."""
    sign, dropped, rebias = 1 << stored.bits - 1, 24 - stored.precision, 127 - stored.bias << 23
    size, under_half = x.bits() & 0x7FFFFFFF, (1 << dropped - 1) - 1
    normal = (size - (rebias - under_half) + ((size >> dropped) & 1)) >> dropped
    if not finite:
        normal = select(normal < stored.overflow, normal, stored.overflow)
        normal = select(size > 255 << 23, sign - 1, normal)
    # Next to this, float32 has the spacing of the subnormals, so the sum does the rounding.
    anchor = stored.smallest_normal * (1 << dropped)
    subnormal = (size.bits_as_float() + anchor).bits() - FLOAT32.pattern(anchor)
    magnitude = select(size < rebias + (1 << 23), subnormal, normal)
    return magnitude | ((x.bits() >> 32 - stored.bits) & sign)


to_float16 = partial(narrowed, FLOAT16)


def encode(
    stored: Format, values: list[Lanes], finite: bool, float16: Callable[..., Lanes] = to_float16
) -> list[Lanes]:
    """Each value rounded to the format, in the low bits of a uint32 or uint64."""
    if stored is FLOAT16:
        return [float16(x, finite) for x in values]
    if stored in FLOAT8S:
        return [narrowed(stored, x, finite) for x in values]
    return [to_bfloat16(x) if stored is BFLOAT16 else x.bits() for x in values]


def pack(stored: Format, bits: list[Lanes]) -> list[Lanes]:
    """Encoded values as little-endian memory holds them: uint32, or uint64 for 8-byte formats."""
    for shift in (8, 16):
        if shift >= stored.bits:
            bits = [a | b << shift for a, b in zip(bits[::2], bits[1::2], strict=True)]
    return bits

"""Between the bits that memory holds and the values that kernels compute with."""

from collections.abc import Callable

from fillox.engine.core.formats import BFLOAT16, FLOAT16, FloatFormat, Format
from fillox.engine.ir.lanes import U32, U64, Kind, Lanes, select


def word_kind(stored: Format) -> Kind:
    """The integers in which a kernel holds one element."""
    return U64 if stored.itemsize == 8 else U32


def decode(stored: Format, bits: Lanes) -> Lanes:
    """The value of an element: its integer, or its float in the working precision."""
    word = bits.resize(word_kind(stored))
    if stored is FLOAT16:
        size = (word & 0x7FFF) << 13
        finite = (size.bits_as_float() * float(1 << 112)).bits()
        word = select(size < 31 << 23, finite, size | 255 << 23) | (word & 0x8000) << 16
    elif stored is BFLOAT16:
        word <<= 16
    return word.bits_as_float() if isinstance(stored, FloatFormat) else word


def quiet_nan(stored: FloatFormat, like: Lanes) -> Lanes:
    """The NaN that every way of rounding to `stored` turns into all ones but the sign."""
    working = stored.working
    dropped = working.precision - stored.precision
    return like.bits().like((1 << working.bits - 1) - (1 << dropped)).bits_as_float()


def to_bfloat16(x: Lanes) -> Lanes:
    """The bits of a float32 rounded to nearest even, in the low half of a uint32."""
    bits = x.bits()
    return (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16


def to_float16(x: Lanes, finite: bool = True) -> Lanes:
    """As `to_bfloat16`, where no instruction does it. A result known to be finite is cheaper."""
    size = x.bits() & 0x7FFFFFFF
    normal = (size - ((112 << 23) - 0xFFF) + ((size >> 13) & 1)) >> 13
    if not finite:
        normal = select(size > 255 << 23, 0x7FFF, select(normal < 0x7C00, normal, 0x7C00))
    # Next to 1/2, float32 has the spacing of float16's subnormals, so the sum does the rounding.
    subnormal = (size.bits_as_float() + 0.5).bits() - (126 << 23)
    return select(size < 113 << 23, subnormal, normal) | ((x.bits() >> 16) & 0x8000)


def encode(
    stored: Format, values: list[Lanes], finite: bool, float16: Callable[..., Lanes] = to_float16
) -> list[Lanes]:
    """Each value rounded to the format, in the low bits of a uint32 or uint64."""
    if stored is FLOAT16:
        return [float16(x, finite) for x in values]
    return [to_bfloat16(x) if stored is BFLOAT16 else x.bits() for x in values]


def pack(stored: Format, bits: list[Lanes]) -> list[Lanes]:
    """Encoded values as little-endian memory holds them: uint32, or uint64 for 8-byte formats."""
    for shift in (8, 16):
        if shift >= stored.bits:
            bits = [a | b << shift for a, b in zip(bits[::2], bits[1::2], strict=True)]
    return bits

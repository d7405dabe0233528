"""What each PTX instruction computes, after NVIDIA's PTX ISA manual, on arrays of bit patterns.

Anything not listed is refused. That includes approximate and flush-to-zero arithmetic, and
an add or multiply without `.rn`, which ptxas would be free to fuse.
"""

import ctypes
import operator
import re
from functools import cache

import ml_dtypes
import numpy as np

from tests.engine.cuda.memory import Fault


@cache
def _fused(dtype):
    """The C library's fma, which is correctly rounded."""
    name, kind = ("fmaf", ctypes.c_float) if dtype == np.float32 else ("fma", ctypes.c_double)
    function = ctypes.CFUNCTYPE(kind, kind, kind, kind)((name, ctypes.CDLL("libm.so.6")))
    return np.frompyfunc(function, 3, 1)


def _fma(x, y, z):
    return _fused(x.dtype)(x, y, z).astype(x.dtype)


def _dtype(kind):
    if kind == "pred":
        return np.dtype(bool)
    return np.dtype({"s": "i", "b": "u"}.get(kind[0], kind[0]) + str(int(kind[1:]) // 8))


def _read(bits, kind):
    dtype = _dtype(kind)
    return bits.astype(f"u{dtype.itemsize}").view(dtype)


def _bits(values):
    return values.view(f"u{values.itemsize}").astype(np.uint64)


def _shift(direction):
    def shift(x, count):
        most = 8 * x.itemsize - 1
        # Counts are clamped to the width, unlike on x86.
        partly = direction(x, np.minimum(count, most).astype(x.dtype))
        return direction(partly, (count > most).astype(x.dtype))

    return shift


def _high_product(x, y):
    return ((x.astype(object) * y.astype(object)) >> 8 * x.itemsize).astype(x.dtype)


def _wide_product(x, y):
    wide = f"{x.dtype.kind}{2 * x.itemsize}"
    return x.astype(wide) * y.astype(wide)


def _permute(a, b, selector):
    if (selector & 0x8888).any():
        raise Fault("unknown instruction: prmt that copies a sign")
    both = a.astype(np.uint64) | b.astype(np.uint64) << 32
    picked = [(both >> 8 * (selector >> 4 * i & 7) & 0xFF) << 8 * i for i in range(4)]
    return np.bitwise_or.reduce(picked).astype(np.uint32)


def _insert(field, base, start, length):
    mask = ((np.uint64(1) << length.astype(np.uint64)) - 1 << start).astype(base.dtype)
    return base & ~mask | field << start & mask


def _extreme(function, wins_a_tie):
    """A NaN loses, and -0 is less than +0."""
    return lambda x, y: np.where(x == y, np.where(wins_a_tie(x), x, y), function(x, y))


def _truncated(x):
    if not ((x >= 0) & (x < 2.0**64)).all():
        raise Fault("a float is out of an integer's range, where processors disagree")
    return x.astype(np.uint64)


def _pair(dtype):
    def narrowed(x):
        # A GPU drops a NaN's sign and payload.
        return np.where(np.isnan(x), 0x7FFF, _bits(x.astype(dtype))).astype("u4")

    return lambda high, low: narrowed(high) << 16 | narrowed(low)


def _paired_extreme(name, dtype):
    """On both halves of a uint32. A NaN wins, and comes out as all ones but the sign."""

    def half(x, y):
        x, y = (z.astype("u2").view(dtype).astype("f4") for z in (x, y))
        return np.where(np.isnan(x) | np.isnan(y), np.nan, _TABLE[name][1](x, y))

    return lambda x, y: _pair(dtype)(half(x >> 16, y >> 16), half(x, y))


def _as_mask(compare):
    return lambda x, y: compare(x, y) * np.uint32(0xFFFFFFFF)


_INTEGER = r"[usb](?:16|32|64)"
_FLOAT = "f32|f64"
_ANY = f"{_INTEGER}|{_FLOAT}|pred"

# name: (the types that it takes, its function, the operands whose type is not the instruction's)
_TABLE = {
    "mov": (_ANY, lambda x: x, {}),
    "cvta.to.global": ("u64", lambda x: x, {}),
    "add": (_INTEGER, operator.add, {}),
    "sub": (_INTEGER, operator.sub, {}),
    "neg": (_INTEGER, operator.neg, {}),
    "min": (f"{_INTEGER}|{_FLOAT}", _extreme(np.fmin, np.signbit), {}),
    "max": (f"{_INTEGER}|{_FLOAT}", _extreme(np.fmax, lambda x: ~np.signbit(x)), {}),
    "mul.lo": (_INTEGER, operator.mul, {}),
    "mad.lo": (_INTEGER, lambda x, y, z: x * y + z, {}),
    "div": ("u16|u32|u64", operator.floordiv, {}),
    "rem": ("u16|u32|u64", operator.mod, {}),
    "mul.hi": (_INTEGER, _high_product, {}),
    "mul.wide": ("[us](?:16|32)", _wide_product, {}),
    "and": (f"{_INTEGER}|pred", operator.and_, {}),
    "or": (f"{_INTEGER}|pred", operator.or_, {}),
    "xor": (f"{_INTEGER}|pred", operator.xor, {}),
    "not": (f"{_INTEGER}|pred", operator.invert, {}),
    "shl": (_INTEGER, _shift(operator.lshift), {1: "u32"}),
    "shr": (_INTEGER, _shift(operator.rshift), {1: "u32"}),
    "shf.l.wrap": ("b32", lambda low, high, n: high << n % 32 | low >> 1 >> 31 - n % 32, {}),
    "bfe": ("u32|u64", lambda x, start, length: x >> start & (x.dtype.type(1) << length) - 1, {}),
    "bfi": ("b32|b64", _insert, {}),
    "prmt": ("b32", _permute, {}),
    "selp": (_ANY, lambda x, y, condition: np.where(condition, x, y), {2: "pred"}),
    "setp.eq": (_ANY, operator.eq, {}),
    "setp.ne": (_INTEGER, operator.ne, {}),
    "setp.neu": (_FLOAT, operator.ne, {}),
    "setp.nan": (_FLOAT, lambda x, y: np.isnan(x) | np.isnan(y), {}),
    "setp.num": (_FLOAT, lambda x, y: ~np.isnan(x) & ~np.isnan(y), {}),
    "setp.ltu": (_FLOAT, lambda x, y: ~(x >= y), {}),
    "setp.leu": (_FLOAT, lambda x, y: ~(x > y), {}),
    "setp.gtu": (_FLOAT, lambda x, y: ~(x <= y), {}),
    "setp.geu": (_FLOAT, lambda x, y: ~(x < y), {}),
    "setp.lt": (_ANY, operator.lt, {}),
    "setp.le": (_ANY, operator.le, {}),
    "setp.gt": (_ANY, operator.gt, {}),
    "setp.ge": (_ANY, operator.ge, {}),
    "add.rn": (_FLOAT, operator.add, {}),
    "sub.rn": (_FLOAT, operator.sub, {}),
    "mul.rn": (_FLOAT, operator.mul, {}),
    "div.rn": (_FLOAT, operator.truediv, {}),
    "fma.rn": (_FLOAT, _fma, {}),
    "sqrt.rn": (_FLOAT, np.sqrt, {}),
    "cvt.rn.f32": ("[us](?:16|32)|f64", lambda x: x.astype(np.float32), {}),
    "cvt.rn.f64": ("[us](?:16|32|64)", lambda x: x.astype(np.float64), {}),
    "cvt.f64": ("f32", lambda x: x.astype(np.float64), {}),
    "cvt.rmi.f64": ("f64", np.floor, {}),
    "cvt.rzi.u64": ("f64", _truncated, {}),
    "cvt.rn.f16x2": ("f32", _pair(np.float16), {}),
    "cvt.rn.bf16x2": ("f32", _pair(ml_dtypes.bfloat16), {}),
    **{
        f"cvt.{kind}": (f"{_INTEGER}|[us]8", lambda x, kind=kind: x.astype(_dtype(kind)), {})
        for kind in ("u16", "s16", "u32", "s32", "u64", "s64")
    },
}
for _name in "eq", "neu", "lt", "le", "gt", "ge":
    _TABLE[f"set.{_name}.u32"] = "f32", _as_mask(_TABLE[f"setp.{_name}"][1]), {}
_PAIRS = {"f16x2": np.float16, "bf16x2": ml_dtypes.bfloat16}


@cache
def arithmetic(opcode):
    """A function from the operands' bits, as uint64 arrays, to the result's."""
    name, _, kind = opcode.rpartition(".")
    if name in ("min.NaN", "max.NaN") and kind in _PAIRS:
        return lambda x, y: _bits(_paired_extreme(name[:3], _PAIRS[kind])(x, y))
    if name not in _TABLE or not re.fullmatch(_TABLE[name][0], kind):
        raise Fault(f"unknown instruction {opcode}")
    _, function, others = _TABLE[name]
    return lambda *xs: _bits(function(*(_read(x, others.get(i, kind)) for i, x in enumerate(xs))))

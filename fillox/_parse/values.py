"""Shapes, dtypes, sizes and seeds as people type them."""

import re
from fractions import Fraction

from fillox._parse.messages import unknown
from fillox.engine.core.checks import brief
from fillox.engine.core.dtypes import DTYPES, DType
from fillox.engine.core.part import Shape, as_shape
from fillox.engine.core.stream import Stream

MAX_VALUE_LENGTH = 1000

# The exponent is short, so that no text can ask for a huge power of ten.
_NUMBER = r"\d+(?:_\d+)*(?:\.\d*)?(?:e\+?\d{1,2})?"
_BETWEEN_SIZES = re.compile(r"\s*[,x\N{MULTIPLICATION SIGN}]\s*|\s+")
_SHORT_DTYPES = {
    "bf16": "bfloat16",
    "fp16": "float16",
    "fp32": "float32",
    "fp64": "float64",
    "half": "float16",
    "double": "float64",
}


def _tidy(argument: str, text: str) -> str:
    if len(text) > MAX_VALUE_LENGTH:
        raise ValueError(f"{argument} must have at most {MAX_VALUE_LENGTH} characters.")
    return text.strip().lower()


def parse_shape(text: str) -> Shape:
    """From `4096,1024`, `4096x1024`, `(4096, 1024)` or `1e9`. `()` is a scalar's."""
    inner = _tidy("shape", text)
    if inner[:1] + inner[-1:] in ("()", "[]"):
        inner = inner[1:-1].strip()
        if not inner:
            return ()
    words = _BETWEEN_SIZES.split(inner.removesuffix(",").rstrip())
    if not all(re.fullmatch(_NUMBER, word) and Fraction(word).denominator == 1 for word in words):
        raise ValueError(
            f"shape must be whole numbers, as in 4096,1024 or 4096x1024 or 1e9, got {brief(text)}."
        )
    if any(re.fullmatch(r"0\d+|\d+\.\d{3}", word) for word in words):
        raise ValueError(
            f"shape {brief(text)} seems to have thousands separators. Write 1000000 or 1e6."
        )
    return as_shape([int(Fraction(word)) for word in words])


def parse_dtype(text: object) -> DType:
    if not isinstance(text, str):
        raise TypeError(f'dtype must be a name such as "bfloat16", got {brief(text)}.')
    name = re.sub(r"^(torch|np|numpy|jnp)\.", "", _tidy("dtype", text))
    name = _SHORT_DTYPES.get(name, name)
    if name in ("float", "int"):
        raise ValueError(f"unknown dtype {name!r}. Give its width, as in {name}32 or {name}64.")
    if name not in DTYPES:
        raise unknown("dtype", name, DTYPES)
    return DTYPES[name]


def parse_size(text: str, argument: str = "size") -> int:
    """Bytes, from `4096`, `1e9`, `5GB` (powers of 1000) or `2GiB` (powers of 1024)."""
    match = re.fullmatch(rf"({_NUMBER})\s*(?:([kmgtp])(i?))?b?", _tidy(argument, text))
    if not match:
        raise ValueError(f"{argument} must be bytes, as in 4096, 5GB or 2GiB, got {brief(text)}.")
    number, prefix, binary = match.groups()
    unit: int = (1024 if binary else 1000) ** " kmgtp".index(prefix or " ")
    return int(Fraction(number) * unit)


def parse_seed(text: str) -> int:
    """From decimal digits, or hexadecimal ones after `0x`."""
    digits = _tidy("seed", text)
    try:
        seed = int(digits, 16 if digits.startswith("0x") else 10)
    except ValueError:
        raise ValueError(f"seed must be an int from 0 to 2**128 - 1, got {brief(text)}.") from None
    return Stream(seed).seed

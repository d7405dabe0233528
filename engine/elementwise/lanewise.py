"""Formulas whose inputs are a rule's own parameters, each a scalar or an array of any dtype.

All the set-up is then in the kernel, and gives an element the same bytes either way.
"""

import struct
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from fillox.engine.core.dtypes import FLOATS, DType
from fillox.engine.core.formats import BITS, FLOAT64, Format
from fillox.engine.elementwise.parameters import Domain
from fillox.engine.ir.lanes import F32, F64, U64, Kind, Lanes, floor, select
from fillox.engine.ir.spec import Block, Formula, Input


class Whole(NamedTuple):
    """A parameter that is needed exactly. Like an int, it has a `real`."""

    bits: Lanes
    """Its whole part, mod 2^64."""
    real: Lanes
    is_whole: Lanes

    def like(self, number: int) -> "Whole":
        return Whole(self.bits.like(number % (1 << 64)), self.real.like(number), self.is_whole)

    def at_most(self, other: "Whole") -> Lanes:
        """Two that round to one float64 differ by little, so their bits tell the order."""
        is_tie = self.real == other.real
        return (self.real < other.real) | (is_tie & (other.bits - self.bits < 1 << 63))


def working_kind(dtype: DType) -> Kind:
    return F64 if dtype.itemsize == 8 else F32


def format_of(dtype: DType) -> Format:
    return FLOATS.get(dtype) or BITS[dtype.itemsize]


def as_whole(x: Lanes, dtype: DType) -> Whole:
    """From a decoded element of an array of this dtype."""
    if x.is_float:
        x = x.to(F64)
        size = abs(x).truncated()
        return Whole(select(x < 0.0, -size, size), x, (x == floor(x)) & (abs(x) < float(1 << 64)))
    sign = (dtype.kind == "i") << 8 * dtype.itemsize - 1
    bits = (x.resize(U64) ^ sign) - sign
    real = bits.unsigned_to_float() if dtype == "u8" else bits.signed_to_float()
    return Whole(bits, real, bits == bits)


def formula(
    name: str,
    function: Callable[..., list[Lanes]],
    domains: Sequence[Domain],
    dtypes: Sequence[DType | None],
    stored: Format,
) -> Formula:
    """That of function(block, *parameters), which takes four float64 or `Whole` for each.

    `dtypes` has each array's, and None for each scalar.
    """

    def parameters(given: Iterator[Any]) -> Iterator[Sequence[Lanes | Whole]]:
        for domain, dtype in zip(domains, dtypes, strict=True):
            if dtype is not None:
                wholes = [as_whole(x, dtype) for x in next(given)]
                yield wholes if domain.is_exact else [x.real + 0.0 for x in wholes]
            elif domain.is_exact:
                bits, real = next(given), next(given)
                yield [Whole(bits, real, real == floor(real))] * 4
            else:
                yield [next(given) + 0.0] * 4

    def transform(block: Block, *given: Any) -> list[Lanes]:
        return function(block, *parameters(iter(given)))

    inputs: list[Input] = []
    for domain, dtype in zip(domains, dtypes, strict=True):
        scalar = [Input(BITS[8])] * domain.is_exact + [Input(FLOAT64)]
        inputs += scalar if dtype is None else [Input(format_of(dtype), is_array=True)]
    transform.__name__ = name
    return Formula(transform, tuple(inputs), stored)


def packed(domain: Domain, number: float) -> bytes:
    """A scalar, as such a formula takes it."""
    if not domain.is_exact:
        return struct.pack("<d", number)
    return struct.pack("<Qd", int(number) % (1 << 64) if number - number == 0 else 0, number)


def for_each(function: Callable[..., Any], *parameters: Sequence[Any]) -> list[Any]:
    """`map`, which calls the function only once if every parameter is a scalar."""
    if all(x is four[0] for four in parameters for x in four):
        return [function(*(four[0] for four in parameters))] * len(parameters[0])
    return list(map(function, *parameters))

"""What every element-wise distribution is."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import fields, replace
from functools import cache, lru_cache
from typing import Any, ClassVar

from fillox.engine.core.buffer import Buffer
from fillox.engine.core.dtypes import DType, float_format
from fillox.engine.core.formats import Format
from fillox.engine.core.part import Part, Shape, part_at
from fillox.engine.core.source import Source, without_repeats
from fillox.engine.elementwise import lanewise
from fillox.engine.elementwise.parameters import Domain, as_array, is_array
from fillox.engine.elementwise.screening import flagging
from fillox.engine.ir.lanes import Lanes
from fillox.engine.ir.program import Program
from fillox.engine.ir.spec import Block, Formula
from fillox.engine.staging import BackEnd, BadElementError, Staged, fetched


class Elementwise(Staged):
    """A distribution in which each value depends only on its own block's words and parameters.

    Declare it with `eq=False`, since a dataclass's own comparison cannot take arrays.
    """

    __slots__ = ("_latest",)
    _latest: tuple[DType, Program]
    """A slot, so that it is no part of the distribution's value."""

    _domains: ClassVar[dict[str, Domain]] = {}
    """Each parameter's, in the order of the fields."""
    _span: ClassVar[int] = 1
    """How many neighbours are computed from the same words."""
    _is_quick: ClassVar[bool] = False
    """Whether `_program` takes no longer than to look for an equal distribution's."""

    def __post_init__(self) -> None:
        for name, (least, greatest, check, plain, is_exact) in self._domains.items():
            if type(value := getattr(self, name)) is plain and least <= value <= greatest:
                continue
            if type(value) is not int and is_array(value):
                self._set(**{name: as_array(name, value, is_exact)}, _arrays=(*self._arrays, name))
            else:
                object.__setattr__(self, name, check(name, value))
        if not self._arrays:
            self._relate()

    def _relate(self) -> None:
        """Raise unless scalar parameters, each in its domain, also suit one another."""

    def _stored(self, dtype: DType) -> Format:
        """Raises if no parameters would suit the dtype."""
        return float_format(dtype, self)

    @abstractmethod
    def _program(self, dtype: DType) -> Program:
        """Check scalar parameters against the dtype, and turn them into a kernel's."""

    @classmethod
    def _values(cls, block: Block, dtype: DType, *parameters: Any) -> list[Lanes]:
        """What `_program` stores, from the four values of each parameter: see `lanewise`."""
        raise NotImplementedError

    @classmethod
    def _fits(cls, dtype: DType, *parameters: Any) -> Any:
        """Where one element's parameters, each in its domain, are not refused: a mask, or True."""
        return True

    def _dtypes(self, reads: Sequence[Source]) -> list[DType | None]:
        dtypes = {name: x.buffer.dtype for name, x in zip(self._arrays, reads, strict=True)}
        return list(map(dtypes.get, self._domains))

    def _lanewise(self, dtype: DType, reads: Sequence[Source] = ()) -> Program:
        """The program of `_values`."""
        made = _formula(type(self), dtype, self._stored(dtype), *self._dtypes(reads))
        return Program(made, self._scalars())

    def _scalars(self) -> bytes:
        scalars = (x for x in self._domains.items() if x[0] not in self._arrays)
        return b"".join(lanewise.packed(domain, getattr(self, name)) for name, domain in scalars)

    def _check(self, shape: Shape, dtype: DType) -> Program | None:
        if not self._arrays:
            return program(self, dtype)
        self._stored(dtype)
        return None

    def _require_valid(self, back_end: BackEnd, dtype: DType, reads: Sequence[Source]) -> None:
        given: Any = zip(self._domains.values(), self._dtypes(reads), strict=True)
        screen = Program(flagging(self._fits, dtype, *given), self._scalars())
        if (place := back_end.first_true(screen, *without_repeats(reads))) is None:
            return
        # The scalar rule has the words for what is wrong.
        element, numbers = part_at(reads[0].shape, tuple(place)), {}
        try:
            for name, source in zip(self._arrays, reads, strict=True):
                blamed, domain = [name], self._domains[name]
                number = fetched(back_end, source.at(element)).item() + 0
                is_int = domain.plain is int and number % 1 == 0
                numbers[name] = domain.check(name, int(number) if is_int else number)
            blamed = list(self._arrays)
            scalar = replace(self, **numbers)  # type: ignore[type-var]
            scalar._program(dtype)
            raise ValueError(f"{scalar!r} is at the very edge of what {dtype} holds.")
        except (TypeError, ValueError) as error:
            raise BadElementError(place, blamed, error) from None

    def _write(
        self, back_end: BackEnd, dtype: DType, out: Buffer, part: Part, reads: Sequence[Source]
    ) -> None:
        back_end.store(self._lanewise(dtype, reads), out, part, *reads)

    def _identity(self) -> tuple[object, ...]:
        names = _compared(type(self))
        return tuple(id(getattr(self, x)) if x in self._arrays else getattr(self, x) for x in names)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Elementwise) or type(other) is not type(self):
            return NotImplemented
        return self._identity() == other._identity()

    def __hash__(self) -> int:
        if self._arrays:
            raise TypeError(f"a {type(self).__name__} that refers to arrays is unhashable.")
        return hash(self._identity())

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)


@cache
def _compared(kind: Any) -> list[str]:
    return [field.name for field in fields(kind) if field.compare]


@cache
def _formula(kind: type[Elementwise], dtype: DType, stored: Format, *read: DType | None) -> Formula:
    def values(block: Block, *parameters: Any) -> list[Lanes]:
        return kind._values(block, dtype, *parameters)

    name = next(base for base in kind.__mro__ if "_domains" in vars(base)).__name__
    return lanewise.formula(name, values, list(kind._domains.values()), read, stored)


def program(distribution: Elementwise, dtype: DType) -> Program:
    latest: tuple[DType, Program] | None = getattr(distribution, "_latest", None)
    if latest and latest[0] is dtype:
        return latest[1]
    made = distribution._program(dtype) if distribution._is_quick else _shared(distribution, dtype)
    if distribution._is_ours:
        object.__setattr__(distribution, "_latest", (dtype, made))
    return made


@lru_cache(maxsize=1024)
def _shared(distribution: Elementwise, dtype: DType) -> Program:
    return distribution._program(dtype)

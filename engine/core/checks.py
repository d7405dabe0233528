"""Checks of users' arguments, and the base of the immutable values built from them."""

import math
import operator
import reprlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from typing import Any, ClassVar, TypeVar

import numpy as np

from fillox.engine.process.float_mode import call_in_default_mode, in_default_mode, is_default

_Choice = TypeVar("_Choice", bound=str)

_SHORT = reprlib.Repr()
_SHORT.maxstring, _SHORT.maxother, _SHORT.maxlevel = 160, 200, 2


class Immutable:
    """Base of frozen dataclasses, declared with `repr=False`, whose `repr` rebuilds them."""

    _is_ours: ClassVar[bool]
    """False for users' subclasses."""

    def __init_subclass__(cls) -> None:
        cls._is_ours = cls.__module__.startswith("fillox.")
        # A thread that flushes subnormals would read such a parameter as zero.
        if "__post_init__" in vars(cls):
            check = vars(cls)["__post_init__"]

            def guarded(self: Immutable, *given: object) -> None:
                if given or not is_default():
                    call_in_default_mode(check, self, *given)
                else:
                    check(self)

            cls.__post_init__ = guarded  # type: ignore[attr-defined]

    @in_default_mode
    def __repr__(self) -> str:
        given = (field.name for field in fields(self) if field.init)  # type: ignore[arg-type]
        arguments = ", ".join(f"{name}={literal(getattr(self, name))}" for name in given)
        return f"{type(self).__name__}({arguments})"

    def _set(self, **checked: object) -> None:
        """Replace fields by their checked forms. For `__post_init__` only."""
        # torch.compile cannot trace a write to __dict__ in torch 2.10 and earlier.
        for name, value in checked.items():
            object.__setattr__(self, name, value)


def literal(value: object) -> str:
    """Python source for a value. Unlike `repr`, right for infinities, -0j and subclasses of str."""
    if isinstance(value, complex):
        return f"complex({literal(value.real)}, {literal(value.imag)})"
    if isinstance(value, str):
        return str.__repr__(value)
    return f"float('{value}')" if isinstance(value, float) and math.isinf(value) else repr(value)


def brief(value: object) -> str:
    """A `repr` of bounded length. It leaves an ordinary rule whole."""
    return _SHORT.repr(value)


def placed(place: object, error: Exception) -> Exception:
    """The error, saying in which file or which tensor the bad input lies."""
    return (TypeError if isinstance(error, TypeError) else ValueError)(f"{place}: {error}")


@contextmanager
def within(place: object) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError) as error:
        raise placed(place, error) from None


def real(argument: str, value: Any, *, infinite: bool = False) -> float:
    """`value` as a float, which is never NaN, and infinite only if allowed."""
    if type(value) is float and value - value == 0.0:
        return value
    if type(value) is int and -(1 << 53) < value < 1 << 53:
        return float(value)
    number = _as_float(argument, value)
    if math.isfinite(number) or (infinite and math.isinf(number)):
        return number
    raise ValueError(f"{argument} must be {'a number' if infinite else 'finite'}, got {number}.")


@in_default_mode
def _as_float(argument: str, value: Any) -> float:
    scalar = hasattr(value, "__float__") and getattr(value, "ndim", 0) == 0
    if not scalar or isinstance(value, (bool, np.bool_, complex, np.complexfloating, str, bytes)):
        raise TypeError(f"{argument} must be a real number, got {value!r}.")
    try:
        return float(value)
    except OverflowError:
        raise ValueError(f"{argument} overflows a float. Use a smaller number.") from None


def non_negative(argument: str, value: Any) -> float:
    number = real(argument, value)
    if number < 0:
        raise ValueError(f"{argument} must be 0 or more, got {number}.")
    return number


def probability(argument: str, value: Any) -> float:
    number = real(argument, value)
    if not 0 <= number <= 1:
        raise ValueError(f"{argument} must be between 0 and 1, got {number}.")
    return number


def integer(argument: str, value: Any, *, least: int | None = None) -> int:
    """`value` as a Python int. Bools and whole floats are refused."""
    if type(value) is not int:
        try:
            if isinstance(value, bool | np.bool_):
                raise TypeError
            value = operator.index(value)
        except TypeError:
            raise TypeError(f"{argument} must be an int, got {value!r}.") from None
    if least is not None and value < least:
        raise ValueError(f"{argument} must be {least} or more, got {value}.")
    return int(value)


def as_threads(threads: int | None) -> int | None:
    return None if threads is None else integer("threads", threads, least=1)


def flag(argument: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{argument} must be True or False, got {value!r}.")
    return bool(value)


def one_of(argument: str, value: _Choice, choices: Iterable[str]) -> _Choice:
    names = list(choices)
    if not isinstance(value, str) or value not in names:
        raise ValueError(f"{argument} must be one of {', '.join(map(repr, names))}, got {value!r}.")
    return value


def require_ordered(low: float, high: float) -> None:
    if low > high:
        raise ValueError(f"low must not exceed high, got low={low} and high={high}. Swap them.")

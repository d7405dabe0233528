"""Parts of error messages about text that came from outside."""

import difflib
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from fillox.engine.checks import brief


def unknown(kind: str, word: str, choices: Collection[str]) -> ValueError:
    close = difflib.get_close_matches(word[:100], choices, n=1)
    remedy = f"Did you mean {close[0]}?" if close else f"Use one of {', '.join(choices)}."
    return ValueError(f"unknown {kind} {brief(word)}. {remedy}")


@contextmanager
def within(place: object) -> Iterator[None]:
    """Say in which file, or which tensor of it, the bad input lies."""
    try:
        yield
    except (ValueError, TypeError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{place}: {error}") from None

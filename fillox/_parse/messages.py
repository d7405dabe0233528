"""Parts of error messages about text that came from outside."""

import difflib
from collections.abc import Collection

from fillox.engine.core.checks import brief


def unknown(kind: str, word: str, choices: Collection[str]) -> ValueError:
    close = difflib.get_close_matches(word[:100], choices, n=1)
    remedy = f"Did you mean {close[0]}?" if close else f"Use one of {', '.join(choices)}."
    return ValueError(f"unknown {kind} {brief(word)}. {remedy}")

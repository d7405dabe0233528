"""Reads JSON and other text of bounded size, and checks the types in it."""

import json
from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import Any, TypeVar

from fillox._parse.messages import unknown
from fillox.engine.core.checks import brief

T = TypeVar("T")
_KINDS = {dict: "a table", list: "a list", str: "text", int: "a whole number"}


def read_bytes(path: Path, limit: int) -> bytes:
    with path.open("rb") as file:
        data = file.read(limit + 1)
    if len(data) > limit:
        raise ValueError(f"it is larger than the limit of {limit >> 20} MiB.")
    return data


def read_text(path: Path, limit: int) -> str:
    data = read_bytes(path, limit)
    try:
        # By the byte-order mark: Windows tools save UTF-8 with one, or UTF-16.
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line} is not UTF-8 text. Save the file as UTF-8.") from None


def json_table(text: str, what: str) -> dict[str, Any]:
    try:
        found = json.loads(text, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{what} is not valid JSON: {error}.") from None
    return typed(what, found, dict)


def stored_table(data: bytes, what: str) -> dict[str, Any]:
    """JSON that other programs must load, and they take only UTF-8 with no byte-order mark."""
    try:
        return json_table(data.decode(), what)
    except UnicodeDecodeError as error:
        raise ValueError(f"{what} is not UTF-8 text, from byte {error.start}.") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table = dict(pairs)
    if len(table) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {brief(key)} appears twice")
    return table


def typed(what: str, value: object, kind: type[T]) -> T:
    if type(value) is not kind:
        raise ValueError(f"{what} must be {_KINDS[kind]}, got {brief(value)}.")
    return value


def require_keys(
    table: dict[str, Any], required: Collection[str], optional: Collection[str] = ()
) -> None:
    for key in table:
        if key not in required and key not in optional:
            raise unknown("key", key, [*required, *optional])
    for key in required:
        if key not in table:
            raise ValueError(f"the key {key!r} is missing.")

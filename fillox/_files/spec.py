"""Reads a TOML list of tensors."""

import re
import tomllib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from fillox._files.documents import read_text, require_keys, typed
from fillox._files.entries import Drawn
from fillox._files.header import MAX_TENSORS, require_few_tensors
from fillox._parse.rules import parse_rule
from fillox._parse.values import parse_dtype, parse_seed, parse_shape
from fillox.engine.core.checks import brief, within
from fillox.engine.core.dtypes import DType
from fillox.engine.core.part import Shape, as_shape
from fillox.engine.core.stream import Stream
from fillox.engine.tensor import resolve

MAX_SPEC_BYTES = 4 << 20
MAX_WORD_LENGTH = 2000
MAX_NAME_LENGTH = 4000
# tomllib builds a table for each part of a dotted key, in time quadratic in the key's parts.
MAX_DOTS_A_KEY = 32
MAX_DOTS = 500_000

_COMMENT_OR_STRING = re.compile(
    r"""
    \# [^\n]*+
    | "{3} (?: [^"\\] | \\. | "(?!"") )*+ "*
    | '{3} (?: [^'] | '(?!'') )*+ '*
    | " (?: [^"\\\n] | \\[^\n] )*+ "?
    | ' [^'\n]*+ '?
    """,
    re.VERBOSE | re.DOTALL,
)
_TOO_COSTLY = {
    f"a key with more dots than the limit of {MAX_DOTS_A_KEY}": re.compile(
        rf"""\.(?:[\w"\- \t]++\.){{{MAX_DOTS_A_KEY}}}"""
    ),
    f"a number or word over the limit of {MAX_WORD_LENGTH:,} characters": re.compile(
        rf"(?<!\w)\w{{{MAX_WORD_LENGTH + 1}}}"
    ),
}


class Spec(NamedTuple):
    root: Stream
    entries: list[Drawn]


def read_spec(path: Path, dtype: DType | None = None) -> Spec:
    """`dtype` takes the place of the one at the top of the file."""
    with within(path):
        table = _load(read_text(path, MAX_SPEC_BYTES))
        require_keys(table, ("tensors",), ("seed", "rounds", "generator", "dtype"))
        seed = table.get("seed", 0)
        seed = parse_seed(seed) if isinstance(seed, str) else typed("seed", seed, int)
        root = Stream(seed, table.get("rounds", 10), table.get("generator", "philox"))
        stated = parse_dtype(table["dtype"]) if "dtype" in table else None
        tensors = list(islice(_flatten(typed("tensors", table["tensors"], dict)), MAX_TENSORS + 1))
        require_few_tensors(len(tensors))
        default = stated if dtype is None else dtype
        return Spec(root, [_entry(key, fields, default) for key, fields in tensors])


def _load(text: str) -> dict[str, Any]:
    # Comments and strings cost little, whatever they hold. Each leaves a mark, and its line ends.
    bare = _COMMENT_OR_STRING.sub(lambda found: '"' + "\n" * found[0].count("\n"), text)
    if bare.count(".") > MAX_DOTS:
        raise ValueError(f"it has more dots than the limit of {MAX_DOTS:,}. Put keys in quotes.")
    for what, pattern in _TOO_COSTLY.items():
        if found := pattern.search(bare):
            line = bare.count("\n", 0, found.start()) + 1
            raise ValueError(f"line {line} has {what}.")
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it is not valid TOML: {error}.") from None


def _flatten(tables: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """[tensors.encoder.weight], with no quotes, makes nested tables. It means the same."""
    pending = [("", key, value) for key, value in reversed(tables.items())]
    while pending:
        prefix, key, value = pending.pop()
        if len(name := prefix + key) > MAX_NAME_LENGTH:
            raise ValueError(f"{brief(name)} is over the limit of {MAX_NAME_LENGTH:,} characters.")
        members = value.values() if isinstance(value, dict) else ()
        if members and all(isinstance(member, dict) for member in members):
            prefix = f"{name}."
            pending += ((prefix, inner, x) for inner, x in reversed(value.items()))
        else:
            yield name, value


def _entry(key: str, fields: Any, default: DType | None) -> Drawn:
    with within(f"tensor {brief(key)}"):
        require_keys(typed("it", fields, dict), ("shape", "rule"), ("dtype",))
        rule = parse_rule(fields["rule"])
        dtype = parse_dtype(fields["dtype"]) if "dtype" in fields else default
        tensor = resolve(rule, _shape(fields["shape"]), dtype)
        return Drawn(key, tensor.shape, tensor.dtype, rule, key)


def _shape(value: Any) -> Shape:
    if isinstance(value, str):
        return parse_shape(value)
    sizes = value if isinstance(value, list) else [value]
    # TOML reads 1e9 as a float.
    return as_shape([int(n) if isinstance(n, float) and n.is_integer() else n for n in sizes])

"""Reads a TOML list of tensors."""

import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from fillox._files.documents import read_text, require_keys, typed
from fillox._files.entries import Drawn
from fillox._files.header import require_few_tensors
from fillox._parse.messages import within
from fillox._parse.rules import parse_rule
from fillox._parse.values import parse_dtype, parse_seed, parse_shape
from fillox.engine.checks import brief
from fillox.engine.dtypes import DType
from fillox.engine.part import Shape, as_shape
from fillox.engine.stream import Stream
from fillox.engine.tensor import resolve

MAX_SPEC_BYTES = 4 << 20
MAX_LINE_LENGTH = 2000
# tomllib builds a table for each part of a dotted key, in time quadratic in the key's parts.
MAX_DOTS_A_LINE = 32
MAX_DOTS = 500_000

_DOT = re.compile(r"(?<!\.)\.(?!\.)")


class Spec(NamedTuple):
    root: Stream
    entries: list[Drawn]


def read_spec(path: Path, dtype: DType | None = None) -> Spec:
    """`dtype` takes the place of the one at the top of the file."""
    with within(path):
        table = _load(read_text(path, MAX_SPEC_BYTES))
        require_keys(table, ("tensors",), ("seed", "rounds", "dtype"))
        seed = table.get("seed", 0)
        seed = parse_seed(seed) if isinstance(seed, str) else typed("seed", seed, int)
        root = Stream(seed, table.get("rounds", 10))
        stated = parse_dtype(table["dtype"]) if "dtype" in table else None
        tensors = list(_flatten(typed("tensors", table["tensors"], dict)))
        require_few_tensors(len(tensors))
        default = stated if dtype is None else dtype
        return Spec(root, [_entry(key, fields, default) for key, fields in tensors])


def _load(text: str) -> dict[str, Any]:
    if text.count(".") > MAX_DOTS:
        raise ValueError(f"it has more dots than the limit of {MAX_DOTS:,}. Use shorter keys.")
    for number, line in enumerate(text.split("\n"), 1):
        if len(line) > MAX_LINE_LENGTH:
            raise ValueError(f"line {number} is over the limit of {MAX_LINE_LENGTH} characters.")
        if len(_DOT.findall(line)) > MAX_DOTS_A_LINE:
            raise ValueError(f"line {number} has more dots than the limit of {MAX_DOTS_A_LINE}.")
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it is not valid TOML: {error}.") from None


def _flatten(tables: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """[tensors.encoder.weight], with no quotes, makes nested tables. It means the same."""
    for key, value in tables.items():
        members = value.values() if isinstance(value, dict) else ()
        if members and all(isinstance(member, dict) for member in members):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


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

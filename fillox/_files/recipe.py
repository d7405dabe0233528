"""The recipe in each safetensors file. docs/checkpoints.md defines it; each version is for ever."""

import re
from contextlib import suppress
from typing import Any, NamedTuple

from fillox._files.documents import json_table, require_keys, typed
from fillox._files.entries import Drawn, Entry, Outline
from fillox._files.header import MAX_TENSORS, Header, compact, describe
from fillox._parse.rules import parse_rule
from fillox._parse.values import parse_seed
from fillox.engine.core.checks import brief, within
from fillox.engine.core.dtypes import as_dtype
from fillox.engine.core.stream import Stream
from fillox.engine.tensor import resolve

KEY = "fillox.recipe"
_STREAM_FIELDS = {1: ("seed", "rounds"), 2: ("seed", "rounds", "generator")}
"""By version. Philox's files have the first, so that release 1.0 can read them."""
BLANK_DIGEST = "0" * 64
_FOR_TRANSFORMERS = {"format": "pt"}


class Shard(NamedTuple):
    """A file's place in a checkpoint."""

    checkpoint: str
    """The same in all of its shards, and in no other checkpoint's."""
    number: int
    of: int


class Digested(NamedTuple):
    """A stored tensor that cannot be regenerated."""

    outline: Outline
    sha256: str


class Recipe(NamedTuple):
    root: Stream
    shard: Shard | None
    tensors: list[Drawn | Digested]
    """In the order of their data."""


def step_for(entry: Entry) -> dict[str, Any]:
    """An entry's part of the recipe. If that is a digest, it is still blank."""
    if isinstance(entry, Drawn):
        tensor = entry.resolve()
        # The distribution comes first: it has a public spelling even if the user wrote the rule.
        for text in repr(tensor.distribution), repr(entry.rule):
            with suppress(ValueError, TypeError):
                if resolve(parse_rule(text), entry.shape, entry.dtype) == tensor:
                    return describe(entry) | {"rule": text, "name": entry.name}
    return describe(entry) | {"sha256": BLANK_DIGEST}


def metadata_for(root: Stream, steps: dict[str, Any], shard: Shard | None) -> dict[str, str]:
    version = 1 if root.generator == "philox" else 2
    # The seed is text, since many JSON readers round large numbers.
    stream = {x: getattr(root, x) for x in _STREAM_FIELDS[version]} | {"seed": str(root.seed)}
    recipe = {"version": version, **stream, "tensors": steps}
    if shard:
        recipe["shard"] = {"checkpoint": shard.checkpoint, "number": shard.number, "of": shard.of}
    return _FOR_TRANSFORMERS | {KEY: compact(recipe)}


def read_recipe(header: Header) -> Recipe:
    if KEY not in header.metadata:
        raise ValueError("it has no recipe, so fillox did not write it, or it was saved again.")
    recipe = json_table(header.metadata[KEY], "its recipe")
    version = typed("its recipe's version", recipe.get("version"), int)
    if version not in _STREAM_FIELDS:
        raise ValueError(
            f"its recipe has version {brief(version)}, and this release reads versions 1 and 2. "
            "Upgrade fillox."
        )
    if not header.metadata.items() >= _FOR_TRANSFORMERS.items():
        raise ValueError(f"its header is damaged: it lacks {compact(_FOR_TRANSFORMERS)}.")
    with within("its recipe is damaged"):
        require_keys(recipe, ("version", *_STREAM_FIELDS[version], "tensors"), ("shard",))
        seed, *algorithm = (recipe[field] for field in _STREAM_FIELDS[version])
        root = Stream(parse_seed(typed("seed", seed, str)), *algorithm)
        shard = _read_shard(recipe["shard"]) if "shard" in recipe else None
        steps = typed("tensors", recipe["tensors"], dict)
    for key in sorted(steps.keys() ^ {outline.key for outline in header.outlines}):
        raise ValueError(
            f"tensor {brief(key)} is not in {'the file' if key in steps else 'its recipe'}."
        )
    return Recipe(
        root, shard, [_read_step(outline, steps[outline.key]) for outline in header.outlines]
    )


def _read_shard(fields: Any) -> Shard:
    require_keys(typed("shard", fields, dict), ("checkpoint", "number", "of"))
    number, count = typed("number", fields["number"], int), typed("of", fields["of"], int)
    if not 1 <= number <= count <= MAX_TENSORS:
        raise ValueError(f"there is no shard {brief(number)} of {brief(count)}.")
    return Shard(_digest(fields["checkpoint"]), number, count)


def _read_step(outline: Outline, step: Any) -> Drawn | Digested:
    with within(f"tensor {brief(outline.key)}"):
        source = ("sha256",) if "sha256" in typed("its recipe", step, dict) else ("rule", "name")
        require_keys(step, ("dtype", "shape", *source))
        for field, found in describe(outline).items():
            if found != step[field]:
                raise ValueError(
                    f"its {field} is {found}, but its recipe says {brief(step[field])}."
                )
        if "sha256" in step:
            return Digested(outline, _digest(step["sha256"]))
        name, dtype = typed("name", step["name"], str), as_dtype(outline.dtype)
        drawn = Drawn(outline.key, outline.shape, dtype, parse_rule(step["rule"]), name)
        drawn.resolve()
        return drawn


def _digest(text: Any) -> str:
    if not re.fullmatch("[0-9a-f]{64}", digest := typed("a digest", text, str)):
        raise ValueError(f"a digest must be 64 hexadecimal digits, got {brief(text)}.")
    return digest

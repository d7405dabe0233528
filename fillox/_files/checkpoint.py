"""Writes a folder of safetensors shards, named and indexed as transformers expects."""

import hashlib
import json
import math
import os
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from fillox._files.disk import finish
from fillox._files.entries import Entry
from fillox._files.header import require_few_tensors
from fillox._files.pour import Meter, Progress
from fillox._files.recipe import BLANK_DIGEST, Shard
from fillox._files.safetensors import SafetensorsFile
from fillox._files.staging import publish, require_replaceable, staging, turn
from fillox._parse.values import parse_size
from fillox.engine.core.checks import brief, integer
from fillox.engine.core.stream import Stream

SINGLE = "model.safetensors"
INDEX = "model.safetensors.index.json"
_SHARD = re.compile(r"model-\d{5,}-of-\d{5,}\.safetensors")


def shard_name(number: int, count: int) -> str:
    return SINGLE if count == 1 else f"model-{number:05}-of-{count:05}.safetensors"


def checked_shards(
    entries: Sequence[Entry], root: Stream, max_shard_size: float | str
) -> dict[str, SafetensorsFile]:
    """Each file's tensors, in order. A tensor is never cut, so a large one has a file to itself."""
    if isinstance(max_shard_size, str):
        max_shard_size = parse_size(max_shard_size, "max_shard_size")
    elif isinstance(max_shard_size, float) and max_shard_size.is_integer():
        max_shard_size = int(max_shard_size)
    limit = integer("max_shard_size", max_shard_size, least=1)
    require_few_tensors(len(entries))
    if not entries:
        raise ValueError("there are no tensors to write.")
    [(key, uses)] = Counter(entry.key for entry in entries).most_common(1)
    if uses > 1:
        raise ValueError(f"{uses} tensors have the key {brief(key)}. Give each its own.")
    groups: list[list[Entry]] = []
    room = -1
    for entry in entries:
        if entry.nbytes > room:
            groups.append([])
            room = limit
        groups[-1].append(entry)
        room -= entry.nbytes
    return {
        shard_name(i, len(groups)): SafetensorsFile(group, root)
        for i, group in enumerate(groups, 1)
    }


def write_checkpoint(
    folder: str | os.PathLike[str],
    entries: Sequence[Entry],
    root: Stream,
    *,
    max_shard_size: float | str = "5GB",
    files: Mapping[str, bytes] | None = None,
    force: bool = False,
    threads: int | None = None,
    progress: Progress | None = None,
    committing: Callable[[], object] = lambda: None,
) -> list[Path]:
    """Write the entries, and `files` such as config.json beside them. Returns the shards' paths.

    `root` is the stream of the seed. `force` replaces an earlier checkpoint, and `files` that
    differ. Anything else in the folder is left alone. `committing` is called when only renames and
    tidying remain.
    """
    folder = Path(folder)
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is not a folder. Choose another output.")
    shards = checked_shards(entries, root, max_shard_size)
    extras = dict(files or {})
    index = {INDEX: _index(shards)} if len(shards) > 1 else {}
    blank = _headers(shards, BLANK_DIGEST)

    total = sum(entry.nbytes for entry in entries)
    with staging(folder, total + sum(map(len, (extras | blank | index).values())), folder) as stage:
        with turn(stage):
            require_replaceable(_in_the_way(folder, _differing(folder, extras)), force)
        meter = Meter(total, progress)
        for name, shard in shards.items():
            shard.write_body(stage / name, len(blank[name]), threads, meter)
        identity = hashlib.sha256(b"".join(_headers(shards, BLANK_DIGEST).values())).hexdigest()
        for name, start in (extras | _headers(shards, identity) | index).items():
            finish(stage / name, start)
        with turn(stage):
            # Looked for again, since writing can take hours.
            changed = _differing(folder, extras)
            require_replaceable(old := _in_the_way(folder, changed), force)
            publish(stage, [*changed, *shards, *index], old, committing)
    return [folder / name for name in shards]


def _headers(shards: dict[str, SafetensorsFile], identity: str) -> dict[str, bytes]:
    return {
        name: shard.header(Shard(identity, number, len(shards)))
        for number, (name, shard) in enumerate(shards.items(), 1)
    }


def _index(shards: dict[str, SafetensorsFile]) -> bytes:
    entries = [entry for shard in shards.values() for entry in shard.entries]
    metadata = {
        "total_parameters": sum(math.prod(entry.shape) for entry in entries),
        "total_size": sum(entry.nbytes for entry in entries),
    }
    places = {entry.key: name for name, shard in shards.items() for entry in shard.entries}
    return json.dumps({"metadata": metadata, "weight_map": places}, indent=2).encode() + b"\n"


def _differing(folder: Path, extras: Mapping[str, bytes]) -> list[str]:
    return [name for name, data in extras.items() if not _holds(folder / name, data)]


def _holds(path: Path, data: bytes) -> bool:
    return path.is_file() and path.stat().st_size == len(data) and path.read_bytes() == data


def _in_the_way(folder: Path, extras: Sequence[str]) -> list[Path]:
    shards = sorted(path.name for path in folder.glob("model-*") if _SHARD.fullmatch(path.name))
    paths = [folder / name for name in (INDEX, SINGLE, *shards, *extras)]
    return [path for path in paths if os.path.lexists(path)]

"""Checks safetensors files against their recipes."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from statistics import mode
from typing import BinaryIO, NamedTuple

import numpy as np

from fillox._files.checkpoint import INDEX, shard_name
from fillox._files.documents import read_bytes, stored_table, typed
from fillox._files.entries import Drawn, Outline
from fillox._files.header import MAX_HEADER_BYTES, read_header
from fillox._files.pour import PIECE_BYTES, Meter, Progress, Sink, pour
from fillox._files.recipe import Digested, Recipe, read_recipe
from fillox.engine.core.checks import brief

_SIDECARS = "._", ".#"
"""macOS's attributes and an editor's lock, each named after the file that it is about."""


class Mismatch(Exception):
    """What is stored is not what fillox wrote, or cannot be shown to be."""


class Verified(NamedTuple):
    files: int
    regenerated: int
    digested: int
    nbytes: int


class _Stored(NamedTuple):
    path: Path
    header_size: int
    outlines: list[Outline]
    recipe: Recipe


def verify(path: Path, threads: int | None = None, progress: Progress | None = None) -> Verified:
    """Check a file, or all the safetensors files of a folder. Raises at the first `Mismatch`."""
    if path.is_dir():
        found = sorted(path.glob("*.safetensors"))
        files = [_open(file) for file in found if not file.name.startswith(_SIDECARS)]
        if not files:
            raise Mismatch(f"{path}: it holds no .safetensors file.")
        if any(file.recipe.shard for file in files) or (path / INDEX).exists():
            _require_one_whole_checkpoint(path, files)
    elif path.suffix.lower() == ".npy":
        raise ValueError(f"{path}: a .npy file has no recipe. Write .safetensors to verify later.")
    elif path.suffix.lower() == ".json":
        raise ValueError(f"{path} holds no tensors. To verify a checkpoint, pass its folder.")
    else:
        files = [_open(path)]
    total = sum(outline.nbytes for file in files for outline in file.outlines)
    meter = Meter(total, progress)
    for file in files:
        _compare(file, threads, meter)
    drawn = [isinstance(tensor, Drawn) for file in files for tensor in file.recipe.tensors]
    return Verified(len(files), drawn.count(True), drawn.count(False), total)


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError) as error:
        raise Mismatch(f"{path}: {error}") from None


def _open(path: Path) -> _Stored:
    with _blaming(path):
        if path.exists() and not path.is_file():
            raise ValueError("it is not a regular file.")
        with path.open("rb") as file:
            header = read_header(file)
        return _Stored(path, header.size, header.outlines, read_recipe(header))


def _require_one_whole_checkpoint(folder: Path, files: list[_Stored]) -> None:
    shards = [file.recipe.shard for file in files if file.recipe.shard]
    if not shards:
        raise Mismatch(f"{folder}: it has an index, but no shard of a checkpoint.")
    # The odd one out is the one to name.
    identities = [shard.checkpoint for shard in shards]
    chosen = shards[identities.index(mode(identities))]
    for file in files:
        shard = file.recipe.shard
        if not shard or (shard.checkpoint, shard.of) != (chosen.checkpoint, chosen.of):
            raise Mismatch(f"{file.path}: it is not part of the checkpoint in this folder.")
        if file.path.name != (name := shard_name(shard.number, shard.of)):
            raise Mismatch(f"{file.path}: it was written as {name}, then copied or renamed.")
    for number in range(1, chosen.of + 1):
        if not (path := folder / shard_name(number, chosen.of)).exists():
            raise Mismatch(f"{path}: this shard is missing.")
    if chosen.of > 1 or (folder / INDEX).exists():
        _require_right_index(folder / INDEX, files)


def _require_right_index(path: Path, files: list[_Stored]) -> None:
    with _blaming(path):
        if not path.is_file():
            raise ValueError("the index is missing.")
        index = stored_table(read_bytes(path, MAX_HEADER_BYTES), "it")
        typed("its metadata", index.get("metadata"), dict)
        listed = typed("weight_map", index.get("weight_map"), dict)
        found = {outline.key: file.path.name for file in files for outline in file.outlines}
        for key in found | listed:
            if key not in found or listed.get(key) != found[key]:
                raise ValueError(f"it is wrong about where tensor {brief(key)} is.")


def _compare(stored: _Stored, threads: int | None, meter: Meter) -> None:
    with _blaming(stored.path), stored.path.open("rb") as file:
        file.seek(stored.header_size)
        for _, group in groupby(stored.recipe.tensors, type):
            tensors = list(group)
            drawn = (tensor for tensor in tensors if isinstance(tensor, Drawn))
            pour(((t, [_comparer(file, t)]) for t in drawn), stored.recipe.root, threads, meter)
            for tensor in tensors:
                if isinstance(tensor, Digested):
                    _compare_digest(file, tensor, meter)


def _comparer(file: BinaryIO, outline: Outline) -> Sink:
    done = 0

    def compare(expected: memoryview) -> None:
        nonlocal done
        found = np.frombuffer(file.read(len(expected)), np.uint8)
        differs = found != np.frombuffer(expected, np.uint8)
        if differs.any():
            element = (done + int(differs.argmax())) // outline.dtype.itemsize
            index = [int(i) for i in np.unravel_index(element, outline.shape)]
            raise ValueError(
                f"tensor {brief(outline.key)} differs from its recipe, first at {index}."
            )
        done += len(expected)

    return compare


def _compare_digest(file: BinaryIO, tensor: Digested, meter: Meter) -> None:
    digest = hashlib.sha256()
    for left in range(tensor.outline.nbytes, 0, -PIECE_BYTES):
        digest.update(piece := file.read(min(left, PIECE_BYTES)))
        meter.advance(len(piece))
    if digest.hexdigest() != tensor.sha256:
        raise ValueError(f"tensor {brief(tensor.outline.key)} differs from its stored digest.")

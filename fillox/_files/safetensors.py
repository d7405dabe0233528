"""Writes one safetensors file, with its recipe."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from fillox._files.disk import body_of
from fillox._files.entries import Drawn, Entry
from fillox._files.header import METADATA, encode_header
from fillox._files.pour import Meter, Sink, pour
from fillox._files.recipe import Shard, metadata_for, step_for
from fillox.engine.core.checks import brief, within
from fillox.engine.core.stream import Stream


class SafetensorsFile:
    """Checked when made. Its header has the same length before and after `write_body`."""

    def __init__(self, entries: Sequence[Entry], root: Stream) -> None:
        # Widest first, so that every tensor is aligned when the file is mapped.
        self.entries = sorted(entries, key=lambda entry: -entry.dtype.itemsize)
        self.root = root
        self.steps = {}
        for entry in self.entries:
            with within(f"tensor {brief(entry.key)}"):
                if entry.key == METADATA:
                    raise ValueError("safetensors reserves that key. Use another.")
                if entry.dtype.name == "complex128":
                    raise TypeError("safetensors has no complex128. Use complex64, or a .npy file.")
                # Both must be valid names.
                root.child(entry.key).child(entry.name if isinstance(entry, Drawn) else "")
                self.steps[entry.key] = step_for(entry)

    def header(self, shard: Shard | None = None) -> bytes:
        return encode_header(self.entries, metadata_for(self.root, self.steps, shard))

    def write_body(self, path: Path, header_size: int, threads: int | None, meter: Meter) -> None:
        hashes = {key: hashlib.sha256() for key, step in self.steps.items() if "sha256" in step}
        with body_of(path, header_size, sum(entry.nbytes for entry in self.entries)) as append:

            def sinks(key: str) -> list[Sink]:
                return [append, hashes[key].update] if key in hashes else [append]

            pour(((entry, sinks(entry.key)) for entry in self.entries), self.root, threads, meter)
        for key, digest in hashes.items():
            self.note_digest(key, digest.hexdigest())

    def note_digest(self, key: str, digest: str) -> None:
        """Keep it if the recipe has no rule for that tensor."""
        if "sha256" in self.steps[key]:
            self.steps[key]["sha256"] = digest

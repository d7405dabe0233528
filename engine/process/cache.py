"""A disk cache for compiled code, in which any fault is only a miss.

Numba's own misses edits to other files, mixes up entries when processes race, and crashes on a
damaged file. This one keeps one self-checking file for each function, source tree and target.
"""

import os
import sys
import uuid
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import llvmlite
import numba

from fillox.engine.process.numba_private import processor, user_cache_dir


def _engine_digest() -> str:
    """Covers all code that can reach a kernel. Empty if the sources are not there to read."""
    sources = sorted(Path(__file__).parent.parent.rglob("*.py"))
    return sha256(b"".join(path.read_bytes() for path in sources)).hexdigest() if sources else ""


_ENGINE = _engine_digest()


def directory() -> Path:
    chosen = os.environ.get("FILLOX_CACHE_DIR")
    return Path(chosen or user_cache_dir("fillox", appauthor=False))


class CacheFile:
    """That of one function, whose name must identify its code. The default target is this CPU."""

    def __init__(self, name: str, target: object = None) -> None:
        tools = sys.version, numba.__version__, llvmlite.__version__, repr(numba.config.OPT)
        key = sha256(repr((_ENGINE, tools, target or processor())).encode()).hexdigest()
        self._path = directory() / key[:32] / name

    def _checksum(self, payload: bytes) -> bytes:
        """Includes the file's name, so that an intact one in the wrong place is a miss too."""
        return sha256(f"{self._path.parent.name}/{self._path.name}".encode() + payload).digest()

    def load(self) -> bytes | None:
        try:
            stored = self._path.read_bytes()
        except OSError:
            return None
        checksum, payload = stored[:32], stored[32:]
        return payload if checksum == self._checksum(payload) else None

    def save(self, payload: bytes) -> None:
        if not _ENGINE:
            return
        unfinished = self._path.with_name(uuid.uuid4().hex)
        with suppress(OSError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            try:
                unfinished.write_bytes(self._checksum(payload) + payload)
                unfinished.replace(self._path)
            finally:
                unfinished.unlink(missing_ok=True)

"""A disk cache for compiled code, in which any fault is only a miss.

Numba's own misses edits to other files, mixes up entries when processes race, and crashes on a
damaged file. This one keeps one self-checking file for each function, source tree and CPU. It
plugs into Numba's internals, which the tests pin.
"""

import os
import pickle
import sys
import uuid
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core import serialize
from numba.core.compiler import CompileResult
from numba.misc.appdirs import user_cache_dir


def _engine_digest() -> str:
    """Covers all code that can reach a kernel. Empty if the sources are not there to read."""
    sources = sorted(Path(__file__).parent.parent.rglob("*.py"))
    return sha256(b"".join(path.read_bytes() for path in sources)).hexdigest() if sources else ""


_ENGINE = _engine_digest()


def directory() -> Path:
    chosen = os.environ.get("FILLOX_CACHE_DIR")
    return Path(chosen or user_cache_dir("fillox", appauthor=False))


class DiskCache:
    """Stands in for the `_cache` of a Numba function with one signature and a unique name."""

    def __init__(self, name: str) -> None:
        self.name = name

    def _path(self, codegen: Any) -> Path:
        tools = sys.version, numba.__version__, llvmlite.__version__, repr(numba.config.OPT)
        key = sha256(repr((_ENGINE, tools, codegen.magic_tuple())).encode()).hexdigest()
        return directory() / key[:32] / self.name

    @staticmethod
    def _checksum(path: Path, payload: bytes) -> bytes:
        """Includes the entry's name, so that an intact file in the wrong place is a miss too."""
        return sha256(f"{path.parent.name}/{path.name}".encode() + payload).digest()

    def load_overload(self, signature: object, context: Any) -> CompileResult | None:
        path = self._path(context.codegen())
        try:
            stored = path.read_bytes()
        except OSError:
            return None
        checksum, payload = stored[:32], stored[32:]
        if checksum != self._checksum(path, payload):
            return None
        # Numba would also import all of its compiler here, which loaded code does not need.
        return CompileResult._rebuild(context, *pickle.loads(payload))

    def save_overload(self, signature: object, result: CompileResult) -> None:
        if not _ENGINE:
            return
        path, payload = self._path(result.codegen), serialize.dumps(result._reduce())
        unfinished = path.with_name(uuid.uuid4().hex)
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                unfinished.write_bytes(self._checksum(path, payload) + payload)
                unfinished.replace(path)
            finally:
                unfinished.unlink(missing_ok=True)

"""Puts bytes on the disk. A file's header goes in last, so an unfinished file never loads."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fillox._files.pour import Sink


@contextmanager
def body_of(path: Path, header_size: int) -> Iterator[Sink]:
    """Create the file, and append to it after a gap for the header."""
    with path.open("xb") as file:

        def append(data: memoryview) -> None:
            file.write(data)
            if sys.platform == "linux" and len(data) >= 1 << 20:
                # This starts the write-back now. Otherwise the disk idles until the final sync.
                start = file.tell() - len(data)
                os.posix_fadvise(file.fileno(), start, len(data), os.POSIX_FADV_DONTNEED)

        file.seek(header_size)
        yield append


def finish(path: Path, start: bytes) -> None:
    """Write a file's header, or the whole of a small file, and wait for the disk."""
    path.touch()
    with path.open("r+b") as file:
        file.write(start)
        file.flush()
        os.fsync(file.fileno())

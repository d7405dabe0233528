"""Puts bytes on the disk. A file's header goes in last, so an unfinished file never loads."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fillox._files.pour import Sink

_WRITE_BACK_BYTES = 32 << 20


@contextmanager
def body_of(path: Path, header_size: int, body_size: int) -> Iterator[Sink]:
    """Create the file, and append to it after a gap for the header."""
    with path.open("xb") as file:
        _reserve(file.fileno(), header_size + body_size)
        file.seek(header_size)
        sent = 0

        def append(data: memoryview) -> None:
            nonlocal sent
            file.write(data)
            if sys.platform == "linux" and (waiting := file.tell() - sent) >= _WRITE_BACK_BYTES:
                # This starts the write-back now. Otherwise the disk idles until the final sync.
                os.posix_fadvise(file.fileno(), sent, waiting, os.POSIX_FADV_DONTNEED)
                sent += waiting

        yield append


def _reserve(descriptor: int, size: int) -> None:
    """Meets a quota at once, and makes the writes faster."""
    if sys.platform == "linux":
        try:
            os.posix_fallocate(descriptor, 0, size)
        except OSError as error:
            if error.errno not in (errno.EOPNOTSUPP, errno.EINVAL):
                raise


def finish(path: Path, start: bytes) -> None:
    """Write a file's header, or the whole of a small file, and wait for the disk."""
    path.touch()
    with path.open("r+b") as file:
        file.write(start)
        file.flush()
        os.fsync(file.fileno())

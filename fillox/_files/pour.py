"""Generates tensors piece by piece, while other threads write, hash or compare earlier pieces."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeAlias

import numpy as np

from fillox._files.entries import Drawn, Entry
from fillox.engine.core.part import everything
from fillox.engine.core.stream import Stream
from fillox.engine.cpu.pool import default_threads

Sink: TypeAlias = Callable[[memoryview], object]
"""Takes a tensor's next bytes, which are valid only during the call."""
Progress: TypeAlias = Callable[[int, int], object]
"""progress(bytes done, bytes in all)."""

PIECE_BYTES = 4 << 20
_BUFFERS = 4


class Meter:
    """Adds up the pieces of a job for a `Progress`."""

    def __init__(self, total: int, progress: Progress | None) -> None:
        self._done, self._total, self._progress = 0, total, progress
        self.advance(0)

    def advance(self, count: int) -> None:
        self._done += count
        if self._progress:
            self._progress(self._done, self._total)


def pour(
    jobs: Iterable[tuple[Entry, Sequence[Sink]]], root: Stream, threads: int | None, meter: Meter
) -> None:
    """Give each entry's bytes to its one or two sinks.

    All first sinks are called in order from one thread, and all second sinks from another. The
    earliest error of any of them is raised here.
    """
    free = [np.empty(PIECE_BYTES, np.uint8) for _ in range(_BUFFERS)]
    busy: deque[tuple[list[Future[object]], int]] = deque()

    def finish_oldest() -> None:
        futures, count = busy.popleft()
        for future in futures:
            future.result()
        meter.advance(count)

    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        for entry, sinks in jobs:
            write = entry.writer(root, threads or _spare_cores(entry, sinks))
            itemsize = entry.dtype.itemsize
            for _, part in everything(entry.shape).pieces(PIECE_BYTES // itemsize):
                if len(busy) == _BUFFERS:
                    finish_oldest()
                free.append(free.pop(0))
                piece = free[-1][: part.size * itemsize]
                write(piece.view(entry.dtype).reshape(part.shape), part)
                lanes = zip((first, second), sinks, strict=False)
                busy.append(([lane.submit(sink, piece.data) for lane, sink in lanes], piece.size))
        while busy:
            finish_oldest()


def _spare_cores(entry: Entry, sinks: Sequence[Sink]) -> int | None:
    """Sinks are slower than an element-wise draw, whose idle threads would spin on their cores."""
    if isinstance(entry, Drawn) and entry.resolve().program:
        return max(1, default_threads() - len(sinks))
    return None

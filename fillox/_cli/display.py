"""The progress bar, and the wording of sizes and rates."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console
from rich.filesize import decimal

from fillox._files.pour import Progress


@contextmanager
def progress_bar(verb: str) -> Iterator[Progress]:
    """Drawn on standard error, and only if that is a terminal."""
    columns = (
        bars.TextColumn(verb),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.DownloadColumn(),
        bars.TransferSpeedColumn(),
        bars.TimeRemainingColumn(),
    )
    console, hidden = Console(stderr=True), not sys.stderr.isatty()
    with bars.Progress(*columns, console=console, transient=True, disable=hidden) as bar:
        task = bar.add_task(verb, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def rate(nbytes: int, seconds: float) -> str:
    return f"{decimal(nbytes)} in {seconds:.2f} s, {decimal(int(nbytes / seconds))}/s"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"

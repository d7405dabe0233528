"""The signals and standard streams of the command's own process."""

import errno
import os
import signal
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from io import TextIOWrapper
from typing import Any, NoReturn

import click

_STOPPING = [x for x in signal.Signals if x.name in ("SIGINT", "SIGTERM", "SIGHUP")]


def take_over() -> None:
    """Neither a signal nor the state of a stream may then keep a run from ending properly."""
    for number in _STOPPING:
        # nohup ignores SIGHUP, and must go on doing so.
        if signal.getsignal(number) in (signal.SIG_DFL, signal.default_int_handler):
            signal.signal(number, _stop)
    for name in "stdin", "stdout", "stderr":
        if (stream := getattr(sys, name)) is None:
            # Otherwise the next file to be opened, such as the output, would take its number.
            setattr(sys, name, open(os.devnull, "r+", errors="ignore"))  # noqa: PTH123, SIM115
        elif name != "stdin" and isinstance(stream, TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def _stop(number: int, _: object) -> NoReturn:
    """A job scheduler or a closed terminal lets a run tidy up, as Ctrl-C does."""
    raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)


def ignore_stops() -> None:
    """For the rest of the process: once the output is going in, "stopped" would be untrue."""
    for number in _STOPPING:
        if signal.getsignal(number) is _stop:
            signal.signal(number, signal.SIG_IGN)


@contextmanager
def while_read(stream: Any) -> Iterator[None]:
    """A reader that has had enough, as `head` has, is no failure."""
    try:
        yield
    except OSError as error:
        # Windows says EINVAL.
        closed = error.errno == errno.EINVAL and stat.S_ISFIFO(os.fstat(stream.fileno()).st_mode)
        if not (closed or isinstance(error, BrokenPipeError)):
            raise
        # Later writes, and Python's last flush, would fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def say(line: str, *, err: bool = False) -> None:
    with while_read(sys.stderr if err else sys.stdout):
        click.echo(line, err=err)

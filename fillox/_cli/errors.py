"""Turns whatever a command refuses into one line on standard error."""

import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import click


class Refusal(click.ClickException):
    """Status 2, which leaves 1 to mean that a check ran and found a difference."""

    exit_code = 2

    def __init__(self, message: str) -> None:
        super().__init__(printable(" ".join(message.split())))


def printable(text: str) -> str:
    """Names come from files, and must not be able to steer the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


@contextmanager
def _as_refusals() -> Iterator[None]:
    try:
        yield
    except (click.exceptions.NoArgsIsHelpError, BrokenPipeError):
        raise
    except click.UsageError as error:
        raise Refusal(error.format_message()) from None
    except OSError as error:
        named = error.filename and error.strerror
        raise Refusal(f"{error.filename}: {error.strerror}." if named else str(error)) from None
    except MemoryError as error:
        raise Refusal(f"Out of memory. {error}") from None
    except (ValueError, TypeError, ImportError) as error:
        raise Refusal(str(error)) from None
    except KeyboardInterrupt:
        click.echo("Interrupted.", err=True)
        sys.exit(128 + signal.SIGINT)


@contextmanager
def _exiting_on_signals() -> Iterator[None]:
    """A job scheduler or a closed terminal then lets a run tidy up, as Ctrl-C does."""
    with ExitStack() as restore:
        for number in signal.Signals:
            # nohup ignores SIGHUP, and must go on doing so.
            if number.name in ("SIGTERM", "SIGHUP") and signal.getsignal(number) == signal.SIG_DFL:
                signal.signal(number, lambda received, _: sys.exit(128 + received))
                restore.callback(signal.signal, number, signal.SIG_DFL)
        yield


class OneLineErrors(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _as_refusals():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _exiting_on_signals(), _as_refusals():
            return super().invoke(ctx)

"""Turns whatever a command refuses into one line on standard error."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from fillox._cli.process import say, take_over


class Refusal(click.ClickException):
    """Status 2, which leaves 1 to mean that a check ran and found a difference."""

    exit_code = 2

    def __init__(self, message: str) -> None:
        super().__init__(printable(" ".join(message.split())))

    def show(self, file: Any = None) -> None:
        say(f"Error: {self.message}", err=True)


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
        say("Interrupted.", err=True)
        sys.exit(128 + signal.SIGINT)


class OneLineErrors(click.Group):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """How the program starts. `main` runs a command inside another one."""
        take_over()
        return super().__call__(*args, **kwargs)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _as_refusals():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _as_refusals():
            return super().invoke(ctx)

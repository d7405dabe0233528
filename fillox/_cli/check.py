"""`fillox check`."""

import sys

import click
from rich.console import Console
from rich.progress import Progress

from fillox._check import run
from fillox._check.cases import cases
from fillox._cli.errors import Refusal
from fillox._cli.process import say


@click.command()
@click.option(
    "--device",
    type=click.Choice(list(run.FILLS)),
    default="cpu",
    show_default=True,
    help="Where to fill. CUDA_VISIBLE_DEVICES picks the GPU.",
)
def check(device: str) -> None:
    """Check that this machine gives the same bytes as every other.

    Fills a fixed set of cases, with every rule, dtype and round count, and compares them with the
    digests in the package. The exit status is 0 only if all match. Compiling every kernel takes a
    few minutes.

    \b
    Examples:
      fillox check
      fillox check --device cuda
    """
    # The bar would take over standard output, which may be going to a file.
    console, hidden = Console(stderr=True), not (sys.stderr.isatty() and sys.stdout.isatty())
    try:
        with Progress(console=console, transient=True, disable=hidden) as bar:
            same = run.check(device, bar.track(list(cases()), description="Checking"), say)
    except RuntimeError as error:
        raise Refusal(str(error)) from None
    sys.exit(0 if same else 1)

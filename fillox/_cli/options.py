"""Options that several commands share."""

from collections.abc import Callable
from typing import Any

import click

from fillox._parse.values import parse_seed
from fillox.engine.core.checks import within


def parsed(flag: str, parse: Callable[[str], object], **settings: Any) -> Callable[[Any], Any]:
    """An option whose text goes through one of fillox's parsers."""

    def convert(context: click.Context, option: click.Parameter, text: str | None) -> object:
        with within(flag):
            return None if text is None else parse(text)

    settings.setdefault("metavar", flag[2:].upper())
    return click.option(flag, callback=convert, **settings)


seed = parsed("--seed", parse_seed, required=True, help="An int from 0 to 2**128 - 1.")
name = click.option("--name", default="", help="Picks an independent stream of the seed.")
rounds = click.option(
    "--rounds", type=click.Choice([10, 7]), default=10, show_default=True, help="Of Philox."
)
force = click.option("--force", is_flag=True, help="Replace an existing output.")
threads = click.option(
    "--threads",
    type=click.IntRange(min=1),
    metavar="N",
    help="The most threads that generate. It never changes a value.",
)

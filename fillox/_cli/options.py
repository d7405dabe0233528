"""Options that several commands share."""

from collections.abc import Callable
from functools import partial
from typing import Any

import click

from fillox._parse.values import parse_seed
from fillox.engine.core.checks import within
from fillox.engine.core.stream import GENERATOR_NAMES, ROUNDS


def parsed(flag: str, parse: Callable[[str], object], **settings: Any) -> Callable[[Any], Any]:
    """An option whose text goes through one of fillox's parsers."""

    def convert(context: click.Context, option: click.Parameter, text: str | None) -> object:
        with within(flag):
            return None if text is None else parse(text)

    settings.setdefault("metavar", flag[2:].upper())
    return click.option(flag, callback=convert, **settings)


seed = parsed("--seed", parse_seed, required=True, help="An int from 0 to 2**128 - 1.")
name = click.option("--name", default="", help="Picks an independent stream of the seed.")
rounds = partial(
    click.option,
    "--rounds",
    type=click.Choice(ROUNDS),
    default=10,
    show_default=True,
    help="Of the generator.",
)
generator = partial(
    click.option,
    "--generator",
    type=click.Choice(GENERATOR_NAMES),
    default="philox",
    show_default=True,
    help="ars gives other values, sooner on most CPUs.",
)
force = click.option("--force", is_flag=True, help="Replace an existing output.")
threads = click.option(
    "--threads",
    type=click.IntRange(min=1),
    metavar="N",
    help="The most threads that generate. It never changes a value.",
)

"""The `fillox` command."""

import click

import fillox
from fillox._cli.bench import bench
from fillox._cli.bits import bits
from fillox._cli.check import check
from fillox._cli.checkpoint import checkpoint
from fillox._cli.errors import OneLineErrors
from fillox._cli.fill import fill
from fillox._cli.verify import verify


@click.group(cls=OneLineErrors, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(fillox.__version__, prog_name="fillox")
def main() -> None:
    """Random tensors of any size, with the same bytes everywhere.

    \b
    Examples:
      fillox fill w.npy --shape 4096,1024 --rule "Normal(std=0.02)" --seed 0
      fillox checkpoint model.toml out/
      fillox verify out/
    """


main.add_command(bench)
main.add_command(bits)
main.add_command(check)
main.add_command(checkpoint)
main.add_command(fill)
main.add_command(verify)

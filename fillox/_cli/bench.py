"""`fillox bench`."""

import click
from rich import box
from rich.console import Console
from rich.table import Table

from fillox._bench.cases import CASES
from fillox._bench.peers import installed
from fillox._bench.race import race
from fillox._cli import options
from fillox._cli.display import counted
from fillox._parse.values import parse_size
from fillox.engine.cpu.isa import instruction_set
from fillox.engine.cpu.pool import default_threads

_SMALLEST = 1 << 20


@click.command()
@options.parsed("--size", parse_size, default="256MiB", show_default=True, help="Of the buffer.")
@options.threads
@click.option("--turns", type=click.IntRange(min=1), default=5, show_default=True, metavar="N")
@click.option("--all", "everything", is_flag=True, help="Not only float32 normal and uniform.")
def bench(size: int, threads: int | None, turns: int, everything: bool) -> None:
    """Time fillox against NumPy, and against torch, JAX and MKL where installed.

    All take turns on one buffer, on the CPU. The figures are medians over the turns.

    \b
    Examples:
      fillox bench
      fillox bench --all --size 1GiB --threads 8
    """
    if size < _SMALLEST:
        raise ValueError(f"--size must be at least 1MiB, got {counted(size, 'byte')}.")
    console, threads = Console(highlight=False), threads or default_threads()
    versions = ", ".join(f"{name} {version}" for name, version in installed().items())
    console.print(f"{size >> 20} MiB, {counted(threads, 'thread')}, {instruction_set().name}")
    console.print(versions)
    for label in CASES if everything else ("float32 normal", "float32 uniform"):
        with console.status(label):
            results = race(CASES[label], size, threads, turns)
        table = Table(
            label, "billion values/s", "fillox's speed-up", "with ARS-7", box=box.SIMPLE_HEAD
        )
        for column in table.columns[1:]:
            column.justify = "right"
        for name, (rate, *leads) in results.items():
            table.add_row(name, f"{rate:.3f}", *(f"{lead:.2f}x" for lead in leads))
        console.print(table)

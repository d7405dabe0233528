"""The command line."""

import gc
import sys
import time
from contextlib import suppress

import click

import fillox.torch
from tools.architectures.check import ALLOWED, BUILT, FAILED, SKIPPED
from tools.architectures.isolate import outcomes
from tools.architectures.stock import MODEL_TYPES, tiny_model

LISTED = {
    SKIPPED: "Skipped, as there is no tiny stock model to compare with",
    ALLOWED: "Built by fillox only with allow_uninitialized or allow_foreign",
    FAILED: "fillox fails, although the stock constructor works",
}
POSITIVE = {"type": click.IntRange(1), "show_default": True}


@click.command(context_settings={"help_option_names": ["-h", "--help"]})
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option("--workers", default=1, help="Architectures to check at once.", **POSITIVE)
@click.option("--timeout", default=120, help="Seconds for a stock or a fillox build.", **POSITIVE)
@click.option("--verbose", "-v", is_flag=True, help="Print every outcome as it comes.")
def main(names, workers, timeout, verbose):
    """Record and materialise a tiny model of each architecture in transformers.

    A NAME is a model type, such as llama4. By default all are checked. Each model is compared with
    the stock constructor's, and the exit status is 1 if fillox fails on any.
    """
    if unknown := [name for name in names if name not in MODEL_TYPES]:
        raise click.UsageError(f"transformers has no model type {', '.join(unknown)}.")
    names, start = sorted({*names}) or MODEL_TYPES, time.monotonic()
    warm_up()
    lines = {status: [] for status in (BUILT, *LISTED)}
    results = outcomes(names, workers, timeout)
    hidden = verbose or not sys.stderr.isatty()
    with click.progressbar(results, len(names), file=sys.stderr, hidden=hidden) as progress:
        for name, (status, note) in progress:
            lines[status].append(f"{name}: {note}")
            if verbose:
                click.echo(f"{status:8}{name}: {note}", err=True)
    for status, title in LISTED.items():
        if lines[status]:
            click.echo("\n  ".join([f"{title}:", *sorted(lines[status])]) + "\n")
    counts = ", ".join(f"{len(found)} {status.lower()}" for status, found in lines.items())
    click.echo(f"{len(names)} architectures in {time.monotonic() - start:.0f} s: {counts}")
    sys.exit(bool(lines[FAILED]))


def warm_up():
    """Loads once the common kernels and lazy imports, which every fork would load again."""
    with suppress(Exception):  # Whatever fails here fails again in a check, which reports it.
        for name in "llama", "vit":
            fillox.torch.materialize(tiny_model(name)[0], seed=0, threads=1)
    gc.freeze()


if __name__ == "__main__":
    main()

"""`fillox checkpoint`."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from time import perf_counter
from typing import Any

import click
from rich.filesize import decimal

from fillox._cli import options
from fillox._cli.display import counted, progress_bar, rate
from fillox._cli.errors import printable
from fillox._cli.huggingface import read_config
from fillox._cli.process import ignore_stops, say
from fillox._files.checkpoint import checked_shards, write_checkpoint
from fillox._files.entries import Drawn, Entry
from fillox._files.spec import read_spec
from fillox._parse.values import parse_dtype, parse_seed, parse_size
from fillox.engine.core.checks import brief
from fillox.engine.core.dtypes import DType
from fillox.engine.core.stream import Stream


def _as_folder(context: click.Context, argument: click.Parameter, text: str | None) -> Path | None:
    if text is not None and (not text or text.endswith(".safetensors")):
        raise ValueError(f"OUT_DIR must name a folder, such as out/, got {text!r}.")
    return None if text is None else Path(text)


@click.command()
@click.argument("spec", type=click.Path(exists=True, path_type=Path))
@click.argument("out_dir", callback=_as_folder, required=False)
@options.parsed("--seed", parse_seed, help="[default: the spec's, or else 0]")
@options.rounds(default=None, help="[default: the spec's, or else 10]")
@options.generator(default=None, help="[default: the spec's, or else philox]")
@options.parsed("--dtype", parse_dtype, help="As in float32 or bf16.  [default: the spec's]")
@options.parsed("--max-shard-size", parse_size, metavar="SIZE", default="5GB", show_default=True)
@click.option("--dry-run", is_flag=True, help="List the tensors, and write nothing.")
@click.option(
    "--allow-uninitialized", is_flag=True, help="Write zeros where a config's model sets no value."
)
@options.threads
@options.force
def checkpoint(
    spec: Path,
    out_dir: Path | None,
    dtype: DType | None,
    max_shard_size: int,
    dry_run: bool,
    allow_uninitialized: bool,
    threads: int | None,
    force: bool,
    **stream: Any,
) -> None:
    """Write a freshly initialised model as safetensors shards.

    SPEC is a Hugging Face config.json or its folder, or a TOML file like this:

    \b
      seed = 0
      dtype = "bfloat16"
      [tensors."encoder.weight"]
      shape = [4096, 1024]
      rule = "kaiming_normal()"

    \b
    Examples:
      fillox checkpoint model.toml out/
      fillox checkpoint llama/config.json out/ --seed 42 --dtype bf16
      fillox checkpoint llama/ --dry-run
    """
    if out_dir is None and not dry_run:
        raise click.UsageError("Missing argument 'OUT_DIR'.")
    entries: Sequence[Entry]
    chosen = {field: value for field, value in stream.items() if value is not None}
    if spec.is_dir() or spec.suffix.lower() == ".json":
        root, config = replace(Stream(0), **chosen), spec / "config.json" if spec.is_dir() else spec
        entries, files = read_config(config, root, dtype, threads, allow_uninitialized)
        if out_dir and out_dir.is_dir() and out_dir.samefile(config.parent):
            # These are the user's input, with settings that the rewritten ones would lack.
            files = {name: data for name, data in files.items() if not (out_dir / name).exists()}
    else:
        (stated, entries), files = read_spec(spec, dtype), {}
        root = replace(stated, **chosen)
    if out_dir is None or dry_run:
        _print_table(entries, len(checked_shards(entries, root, max_shard_size)))
        return
    start = perf_counter()
    with progress_bar("Writing") as progress:
        shards = write_checkpoint(
            out_dir,
            entries,
            root,
            max_shard_size=max_shard_size,
            files=files,
            force=force,
            threads=threads,
            progress=progress,
            committing=ignore_stops,
        )
    speed = rate(sum(entry.nbytes for entry in entries), perf_counter() - start)
    held = f"{counted(len(entries), 'tensor')} in {counted(len(shards), 'file')}"
    say(printable(f"Wrote {out_dir}: {held}, seed {root.seed}, {speed}"))


def _print_table(entries: Sequence[Entry], shards: int) -> None:
    """Plain columns: a rich table would cut long names short, and take seconds on a large model."""
    rows = [("tensor", "shape", "dtype", "size", "rule")]
    for entry in entries:
        rule = brief(entry.rule) if isinstance(entry, Drawn) else "(computed by the model)"
        sizes = str(list(entry.shape)), entry.dtype.name, decimal(entry.nbytes)
        rows.append((printable(entry.key), *sizes, rule))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        say("  ".join(map(str.ljust, row, widths)).rstrip())
    values, total = sum(math.prod(e.shape) for e in entries), sum(e.nbytes for e in entries)
    say(
        f"Total: {counted(len(entries), 'tensor')}, {counted(values, 'value')}, "
        f"{decimal(total)} ({total:,} bytes) in {counted(shards, 'file')}"
    )

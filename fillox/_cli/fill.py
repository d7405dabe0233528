"""`fillox fill`."""

from pathlib import Path
from time import perf_counter

import click

from fillox._cli import options
from fillox._cli.display import progress_bar, rate
from fillox._cli.errors import printable
from fillox._cli.process import ignore_stops, say
from fillox._files.entries import Drawn
from fillox._files.single import write_tensor
from fillox._parse.rules import parse_rule
from fillox._parse.values import parse_dtype, parse_shape
from fillox.engine.core.dtypes import DType
from fillox.engine.core.part import Shape
from fillox.engine.core.stream import GeneratorName, Stream
from fillox.engine.rules import Rule
from fillox.engine.tensor import resolve


@click.command()
@click.argument("out", type=click.Path(path_type=Path, readable=False))
@options.parsed("--shape", parse_shape, required=True, help="As in 4096,1024 or 4096x1024 or 1e9.")
@options.parsed("--rule", parse_rule, required=True, help='As in "Normal(std=0.02)".')
@options.seed
@options.name
@options.parsed("--dtype", parse_dtype, help="As in float32 or bf16.  [default: the rule's own]")
@options.rounds()
@options.generator()
@options.threads
@options.force
def fill(
    out: Path,
    shape: Shape,
    rule: Rule,
    seed: int,
    name: str,
    dtype: DType | None,
    rounds: int,
    generator: GeneratorName,
    threads: int | None,
    force: bool,
) -> None:
    """Write one tensor to a .npy or .safetensors file.

    Prints the rate, and the SHA-256 of the tensor's bytes. In a safetensors file the tensor's key
    is its name, or "tensor" if it has none.

    \b
    Examples:
      fillox fill w.npy --shape 16384,16384 --rule "Normal(std=0.02)" --seed 0
      fillox fill w.safetensors --shape 4096x1024 --rule kaiming_normal \\
          --seed 42 --name encoder.weight --dtype bf16
      fillox fill t.npy --shape 1e9 --rule "TruncatedNormal(low=0, high=inf)" --seed 1
    """
    entry = Drawn(name or "tensor", shape, resolve(rule, shape, dtype).dtype, rule, name)
    root, start = Stream(seed, rounds, generator), perf_counter()
    with progress_bar("Writing") as progress:
        digest = write_tensor(
            out,
            entry,
            root,
            force=force,
            threads=threads,
            progress=progress,
            committing=ignore_stops,
        )
    speed = rate(entry.nbytes, perf_counter() - start)
    say(printable(f"Wrote {out}: {entry.dtype} {shape}, {speed}"))
    say(f"sha256 of the tensor: {digest}")

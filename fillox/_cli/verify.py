"""`fillox verify`."""

from pathlib import Path
from time import perf_counter

import click

from fillox._cli import options
from fillox._cli.display import counted, progress_bar, rate
from fillox._cli.errors import printable
from fillox._cli.process import say
from fillox._files import verify as files


@click.command()
@click.argument("path", type=click.Path(exists=True, path_type=Path))
@options.threads
def verify(path: Path, threads: int | None) -> None:
    """Check a safetensors file or a folder against its recipe.

    Regenerates the bytes, and names the first tensor that differs. A tensor that is not one plain
    draw is compared with its stored digest. The exit status is 0 only if all match.

    \b
    Examples:
      fillox verify w.safetensors
      fillox verify out/
    """
    start = perf_counter()
    try:
        with progress_bar("Verifying") as progress:
            found = files.verify(path, threads, progress)
    except files.Mismatch as mismatch:
        raise click.ClickException(printable(str(mismatch))) from None
    speed = rate(found.nbytes, perf_counter() - start)
    say(printable(f"Verified {path}: {counted(found.files, 'file')}, {speed}"))
    say(f"{counted(found.regenerated, 'tensor')} regenerated and equal")
    if found.digested:
        say(f"{counted(found.digested, 'tensor')} checked only against a stored digest")

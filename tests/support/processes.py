"""Fresh interpreters, for tests of state that belongs to a whole process."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).parents[2]

LAYERS = ["workqueue"]
"""Numba's threading layers that the test dependencies provide here."""
LAYERS += ["omp"] * (sys.platform == "linux")
LAYERS += ["tbb"] * Path(sys.prefix, "lib/libtbb.so.12").exists()


def start_python(*pieces, root=ROOT, **environment):
    # pip's tbb wheel puts its library where the loader does not look.
    libraries = os.pathsep.join([f"{sys.prefix}/lib", os.environ.get("LD_LIBRARY_PATH", "")])
    return subprocess.Popen(
        [sys.executable, "-c", "\n".join(map(textwrap.dedent, pieces))],
        cwd=root,
        env={**os.environ, "LD_LIBRARY_PATH": libraries, "PYTHONPATH": str(root)}
        | {name: str(value) for name, value in environment.items()},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process, seconds=240):
    """The output of a process that must end, and end well."""
    try:
        output, errors = process.communicate(timeout=seconds)
    finally:
        process.kill()
    assert process.returncode == 0, errors
    return output.strip()


def run_python(*pieces, **options):
    return finish(start_python(*pieces, **options))

"""What takes a fresh process to measure: start-up time and extra memory."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import median

from fillox._bench.turns import speedup, time_in_turn

FIRST_FILL = "import fillox as fx; fx.sample(1 << 20, fx.Normal(), seed=0)"
BARE_NUMBA = """
import numba

@numba.njit(cache=True)
def double(x):
    return 2 * x

double(1)
"""
EXTRA_MEMORY = """
import re, sys
from pathlib import Path
import numpy as np
import fillox as fx

def kib(field):
    return int(re.search(field + r":\\s*(\\d+)", Path("/proc/self/status").read_text())[1])

out = np.ones((int(sys.argv[1]) // 4 // 8192, 8192), np.float32)
rules = fx.Normal(), fx.Uniform(), fx.TruncatedNormal(low=-2, high=2), fx.Bernoulli(0.5)
for rule in rules:
    for view in out[:256], out[:256].T:
        fx.fill(view, rule, seed=0)
Path("/proc/self/clear_refs").write_text("5")
before = kib("VmRSS")
for rule in rules:
    for view in out, out.T:
        fx.fill(view, rule, seed=0)
print((kib("VmHWM") - before) / 1024)
"""


def _python(*arguments, **settings):
    return subprocess.check_output([sys.executable, *arguments], env=os.environ | settings)


def start_up(turns):
    with tempfile.TemporaryDirectory() as folder:
        bare = Path(folder, "bare.py")
        bare.write_text(BARE_NUMBA)
        # An installed package has its bytecode, so both sides may keep theirs.
        python = partial(_python, PYTHONDONTWRITEBYTECODE="", PYTHONPYCACHEPREFIX=folder)
        runs = {
            "cold": lambda: python("-c", FIRST_FILL, FILLOX_CACHE_DIR=tempfile.mkdtemp(dir=folder)),
            "warm": partial(python, "-c", FIRST_FILL, FILLOX_CACHE_DIR=folder),
            "bare": partial(python, str(bare)),
        }
        seconds = time_in_turn(runs, turns)
    print(f"A process that makes the first fill ever: {median(seconds['cold']):.2f} s")
    print(
        f"A later process: {median(seconds['warm']):.2f} s, "
        f"{speedup(seconds['bare'], seconds['warm']):.2f} times one that loads a cached function"
    )


def extra_memory():
    """Peak resident memory during fills, above that before them. Linux only."""
    for size in 256 << 20, 4 << 30:
        extra = float(_python("-c", EXTRA_MEMORY, str(size)))
        print(f"Extra memory to fill {size >> 20} MiB: {extra:.2f} MiB")

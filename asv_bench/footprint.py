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
import ctypes, re, sys
from pathlib import Path
import numpy as np
import fillox as fx

def kib(field):
    return int(re.search(field + r":\\s*(\\d+)", Path("/proc/self/status").read_text())[1])

out = np.ones((int(sys.argv[1]) // 4 // 8192, 8192), np.float32)
groups = {
    "plain": [fx.Normal(), fx.Uniform(), fx.TruncatedNormal(low=-2, high=2), fx.Bernoulli(0.5)],
    "samplers": [fx.Beta(2, 5), fx.Poisson(100), fx.Categorical([1, 2]), fx.Permutation()],
    "Dirichlet": [fx.Dirichlet([0.5] * 8192)],
    "arrays": [fx.Poisson],
    "add": [fx.Normal()],
}
write = fx.add if sys.argv[2] == "add" else fx.fill

def write_all(array):
    for rule in groups[sys.argv[2]]:
        for view in (array, array.T)[: 1 if sys.argv[2] == "Dirichlet" else 2]:
            write(view, rule(view) if callable(rule) else rule, seed=0)

write_all(out[:256])
ctypes.CDLL(None).malloc_trim(0)
Path("/proc/self/clear_refs").write_text("5")
before = kib("VmRSS")
write_all(out)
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
    groups = "plain", "samplers", "Dirichlet", "arrays", "add"
    for size, group in [(4 << 30, "plain"), *((256 << 20, group) for group in groups)]:
        extra = float(_python("-c", EXTRA_MEMORY, str(size), group))
        print(f"Extra memory to fill {size >> 20} MiB, {group}: {extra:.2f} MiB")

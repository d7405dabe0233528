"""Particles in a double well, with the same result on any number of threads and across restarts.

python examples/simulation.py --steps 100 --checkpoint state.npz
python examples/simulation.py --steps 200 --checkpoint state.npz    # goes on from step 100
"""

import argparse
import hashlib
import math
from pathlib import Path

import numba
import numpy as np

import fillox as fx
import fillox.numba

MOST_PARTICLES = 2**32
"""Each step has room for this many, so that to add particles or steps moves no value."""
TIME_STEP, TEMPERATURE = 0.01, 0.25

normal = fillox.numba.sampler(fx.Normal, "float64")


@numba.njit(parallel=True)
def advance(x, key, step):
    spread = math.sqrt(2 * TEMPERATURE * TIME_STEP)
    for i in numba.prange(x.size):
        force = x[i] - x[i] * x[i] * x[i]
        x[i] += force * TIME_STEP + normal(key, step * MOST_PARTICLES + i, 0.0, spread)


def simulate(seed, particles, steps, checkpoint=None):
    # There is no generator to save: the seed and the step say where every stream stands.
    if checkpoint and checkpoint.exists():
        with np.load(checkpoint) as saved:
            x, done = saved["x"], int(saved["done"])
            if (str(saved["seed"]), x.size) != (str(seed), particles) or done > steps:
                raise SystemExit(f"{checkpoint} is from another run, or a later step.")
    else:
        x, done = fx.sample(particles, fx.Uniform(-2, 2), seed=seed, name="start", dtype="f8"), 0
    key = fillox.numba.key(seed, "kicks")
    for step in range(done, steps):
        advance(x, key, step)
    if checkpoint:
        with checkpoint.open("wb") as file:
            np.savez(file, x=x, done=steps, seed=str(seed))
    return x


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=42)
    parser.add_argument("--particles", type=int, default=100_000)
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--checkpoint", type=Path)
    x = simulate(**vars(parser.parse_args()))
    print(f"mean square {np.mean(x * x):.4f}, digest {hashlib.sha256(x).hexdigest()[:16]}")

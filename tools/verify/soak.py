"""Threads fill and compile while the process forks, on each of Numba's threading layers."""

import itertools
import multiprocessing
import os
import signal
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import fillox as fx
from tests.support.processes import LAYERS, finish, start_python
from tools.verify.report import verdict

SECONDS = 40
PATIENCE = 120
SIZE = 1 << 21
RULES = fx.Normal(), fx.Uniform(), fx.Exponential(), fx.LogNormal(), fx.Bernoulli(0.5)
KERNELS = list(itertools.product(RULES, ("float32", "float64", "float16"), (10, 7)))


def digest(kernel):
    rule, dtype, rounds = KERNELS[kernel % len(KERNELS)]
    values = fx.sample(SIZE, rule, seed=fx.Stream(5, rounds), dtype=dtype, threads=2)
    return int(values.view(np.uint64).sum())


def soak(expected):
    """Runs in a fresh process with an empty cache, so each new kernel is compiled."""
    end, counts = time.monotonic() + SECONDS, Counter()

    def fill(kernel):
        if digest(kernel) != expected[kernel % len(KERNELS)]:
            raise AssertionError(f"wrong bytes from {KERNELS[kernel % len(KERNELS)]}")

    def fill_in_child(kernel):
        child = os.fork()
        if not child:
            signal.alarm(PATIENCE)
            try:
                fill(kernel)
                os._exit(0)
            finally:
                os._exit(1)
        if status := os.waitpid(child, 0)[1]:
            raise AssertionError(f"a child ended with status {status}")

    def repeat(*actions, start):
        for kernel, action in enumerate(itertools.cycle(actions), start):
            if time.monotonic() > end:
                return
            action(kernel)
            counts[action.__name__, threading.get_ident()] += 1

    fill(0)
    with ThreadPoolExecutor(3) as threads:
        jobs = [threads.submit(repeat, fill, start=start) for start in (1, 11)]
        jobs.append(threads.submit(repeat, fill_in_child, start=21))
        repeat(fill, fill, fill_in_child, start=0)
        for job in jobs:
            job.result()
    forks = sum(n for (name, _), n in counts.items() if name == "fill_in_child")
    print(f"{counts.total() - forks} fills and {forks} forks in {SECONDS} s")


def main():
    if "fork" not in multiprocessing.get_all_start_methods():
        return verdict(False, "soak: this system cannot fork")
    script = f"from tools.verify.soak import soak; soak({list(map(digest, range(len(KERNELS))))})"
    results = []
    for layer in LAYERS:
        with tempfile.TemporaryDirectory() as cache:
            process = start_python(script, NUMBA_THREADING_LAYER=layer, FILLOX_CACHE_DIR=cache)
            try:
                results.append(verdict(True, f"soak, {layer}: {finish(process, 3 * PATIENCE)}"))
            except AssertionError as error:
                results.append(verdict(False, f"soak, {layer}: {error}"))
    return all(results)

"""Writing files, beside the two things that limit it: the fill in memory, and a plain write.

`python -m asv_bench.benchmarks.files [SIZE]` prints the ratios. Files go under TMPDIR.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import median
from time import perf_counter

import numpy as np

import fillox as fx
from fillox._files.checkpoint import write_checkpoint
from fillox._files.entries import Drawn
from fillox._files.single import write_tensor
from fillox._parse.values import parse_size

FLOAT32 = np.dtype(np.float32)
BUFFER_BYTES = 1 << 26


def fill_memory(folder, size, buffer):
    for seed in range(size // buffer.nbytes):
        fx.fill(buffer, fx.Normal(), seed=seed)


def write_plainly(folder, size, buffer, sync=True):
    with (folder / "plain").open("wb") as file:
        # Small blocks stay in the cache, and are the faster way.
        block = buffer[: 1 << 20]
        for _ in range(size // block.nbytes):
            file.write(block.data)
        if sync:
            os.fsync(file.fileno())


def fill_command(folder, size, buffer):
    """What `fillox fill` does once started, with its SHA-256."""
    write_tensor(folder / "w.npy", Drawn("w", (size // 4,), FLOAT32, fx.Normal(), ""), fx.Stream(0))


def checkpoint_command(folder, size, buffer):
    keys = map(str, range(size // buffer.nbytes))
    entries = [Drawn(key, buffer.shape, FLOAT32, fx.Normal(), key) for key in keys]
    write_checkpoint(folder, entries, fx.Stream(0))


WAYS = {
    "fill in memory": fill_memory,
    "plain write, synced": write_plainly,
    "plain write, not synced": partial(write_plainly, sync=False),
    "fillox fill": fill_command,
    "fillox checkpoint": checkpoint_command,
}


def peak_resident_mib(size):
    """Of a whole `fillox fill` process. Linux only: getrusage would count the parent's peak too."""
    script = (
        "from fillox._cli.main import main; main(standalone_mode=False);"
        "print(open('/proc/self/status').read())"
    )
    with tempfile.TemporaryDirectory() as folder:
        options = ["--shape", str(size // 4), "--rule", "Normal()", "--seed", "0"]
        command = [sys.executable, "-c", script, "fill", f"{folder}/w.npy", *options]
        status = subprocess.check_output(command, text=True)
    return int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) / 1024


class Write:
    params = (list(WAYS), [4 << 30])
    param_names = ("way", "bytes")
    number, repeat, warmup_time, timeout = 1, 3, 0, 900

    def setup(self, way, size):
        self.buffer = fx.sample(BUFFER_BYTES // 4, fx.Normal(), seed=0)
        with tempfile.TemporaryDirectory() as folder:
            WAYS[way](Path(folder), BUFFER_BYTES, self.buffer)
        self.folder = Path(tempfile.mkdtemp())

    def teardown(self, way, size):
        shutil.rmtree(self.folder)

    def time_write(self, way, size):
        WAYS[way](self.folder, size, self.buffer)


class Memory:
    params = ([400 << 20, 4 << 30],)
    param_names = ("bytes",)
    unit, timeout = "MiB", 900

    def setup(self, size):
        if sys.platform != "linux":
            raise NotImplementedError
        # Fills the compile cache, so that no size pays for the compiler's memory.
        peak_resident_mib(BUFFER_BYTES)

    def track_peak_resident(self, size):
        return peak_resident_mib(size)


def main(size="4GiB", turns=3):
    size = max(parse_size(size) // BUFFER_BYTES, 1) * BUFFER_BYTES
    seconds, bench = {way: [] for way in WAYS}, Write()
    for _ in range(turns):
        for way in WAYS:
            bench.setup(way, size)
            start = perf_counter()
            bench.time_write(way, size)
            seconds[way].append(perf_counter() - start)
            bench.teardown(way, size)
    print(f"{size >> 20} MiB of float32 normals, medians of {turns} turns")
    for way, times in seconds.items():
        print(f"  {way:24} {size / median(times) / 1e9:5.2f} GB/s")
    for way in "fillox fill", "fillox checkpoint":
        for plain in "plain write, synced", "plain write, not synced":
            turn_times = zip(seconds["fill in memory"], seconds[plain], seconds[way], strict=True)
            ratio = median(max(fill, write) / ours for fill, write, ours in turn_times)
            print(f"{way}: {ratio:.2f} of the slower of the fill in memory and a {plain}")
    if sys.platform == "linux":
        for written in 400 << 20, size:
            print(f"Writing {written >> 20} MiB holds {peak_resident_mib(written):.0f} MiB")


if __name__ == "__main__":
    main(*sys.argv[1:2])

"""Tests fillox on a real GPU, then times it: `python -m asv_bench.gpu_check [--report FILE]`.

Runs from a checkout, given numba, numba-cuda, ml_dtypes, torch, CuPy and pytest. The exit status
is that of the tests. Speeds are reported beside their goals, and fail nothing.
"""

import argparse
import subprocess
import sys
import timeit
from contextlib import suppress
from itertools import product
from pathlib import Path

from asv_bench.benchmarks import gpu
from fillox._check.run import describe

TESTS = "tests/fillox/buffers/test_device_on_gpu.py"
GOALS = [
    ("uniform", "plain fill", 0.9),
    ("normal", "torch", 1),
    ("normal", "cuRAND Philox", 1),
    ("truncated normal", "torch", 5),
]


def row(*cells):
    return "| " + " | ".join(cells) + " |"


def heading(*cells):
    return f"\n{row(*cells)}\n{row(*['---'] * len(cells))}"


def throughput():
    speeds = {}
    yield heading(f"GB/s on {gpu.BYTES >> 30} GiB", *gpu.LIBRARIES)
    for dtype, rule in product(gpu.DTYPES, gpu.RULES):
        out, cells = gpu.buffer(dtype), dict.fromkeys(gpu.LIBRARIES, "")
        for library in gpu.LIBRARIES:
            with suppress(NotImplementedError):
                speed = gpu.gigabytes_a_second(gpu.filler(library, rule, out), out)
                speeds[library, rule, dtype], cells[library] = speed, f"{speed:.0f}"
        yield row(f"{dtype} {rule}", *cells.values())
    yield heading("float32", "fillox's speed, relative to", "measured", "goal on an H100")
    for rule, peer, goal in GOALS:
        ratio = speeds["fillox", rule, "float32"] / speeds[peer, rule, "float32"]
        yield row(rule, peer, f"{ratio:.2f}", str(goal))


def layouts():
    yield heading("float32 normal", "GB/s")
    benchmark = gpu.Layouts()
    for layout in benchmark.params[0]:
        benchmark.setup(layout)
        yield row(layout, f"{benchmark.track_normal(layout):.0f}")


def overheads():
    cuda, launch = gpu.require("torch").cuda, gpu.Launch()
    launch.setup()
    seconds = min(timeit.repeat(launch.time_small_fill, number=200, repeat=9)) / 200
    yield f"\nHost time for a small fill: {seconds * 1e6:.0f} microseconds."
    fill = gpu.filler("fillox", "normal", gpu.buffer("float32"))
    free, _ = cuda.mem_get_info()
    fill()
    yield f"Device memory taken by a large fill: {free - cuda.mem_get_info()[0]} bytes."


def main():
    parser = argparse.ArgumentParser("python -m asv_bench.gpu_check", description=__doc__)
    parser.add_argument("--report", type=Path, default=Path("gpu_check.md"), help="%(default)s")
    report = parser.parse_args().report
    try:
        # Without these, tests would be skipped and seem to pass.
        machine = describe("cuda")
        machine += [f"{name} {gpu.require(name).__version__}" for name in ("torch", "cupy")]
        gpu.buffer("float32", 0)
    except (ImportError, RuntimeError) as error:
        sys.exit(f"Cannot check a GPU here: {error}")

    # Line by line, so that a run which is cut short keeps what it found.
    with report.open("w", buffering=1) as file:

        def say(*lines):
            for stream in sys.stdout, file:
                print(*lines, sep="\n", file=stream, flush=True)

        say(*(f"- {line}" for line in machine))
        command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "--durations=3", TESTS]
        status = subprocess.run(command, cwd=Path(__file__).parent.parent).returncode
        say(f"- GPU tests: {'FAILED' if status else 'passed'}")
        for section in throughput, layouts, overheads:
            for line in section():
                say(line)
    sys.exit(status)


if __name__ == "__main__":
    main()

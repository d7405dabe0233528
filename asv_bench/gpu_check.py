"""Tests fillox on a real GPU, then times it, in under 8 minutes.

Runs from a checkout, given fillox's dependencies, numba-cuda, torch, CuPy, pytest and a sanitizer.
Each section has a process of its own, so one that fails, hangs or faults stops no other. The exit
status is 1 if any did. Speeds are reported beside their goals, and fail nothing.
"""

import argparse
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib.metadata import distributions
from pathlib import Path
from typing import NamedTuple

from fillox._check.run import describe

ROOT = Path(__file__).parent.parent
PYTHON = [sys.executable]
TESTS_SECONDS, GRACE_SECONDS = 240, 3
TABLES_SECONDS = {"rates": 100, "grids": 50, "others": 50}
PACKAGES = "torch ", "cupy", "cuda-", "nvidia-nvjitlink", "nvidia-nvvm", "nvidia-curand"
TOOLKIT = Path("/usr/local/cuda")


class Section(NamedTuple):
    name: str
    command: list[str]
    must_report: str = ""
    """For a control, what its output must hold, whatever its exit status."""


def tests():
    pytest = [
        *PYTHON,
        "-m",
        "pytest",
        "-vs",
        "--tb=short",
        "--disable-warnings",
        "-p",
        "no:cacheprovider",
    ]
    tool = shutil.which("compute-sanitizer") or str(TOOLKIT / "bin/compute-sanitizer")
    # The bindings look up functions that a driver may lack, which would count as errors.
    sanitizer = [tool, "--tool", "memcheck", "--error-exitcode", "1", "--report-api-errors", "no"]
    digests = "tests/gpu/test_digests.py::test_pinned"
    return [
        *(Section(f"digests {i + 1} of 4", [*pytest, f"{digests}[{i}]"]) for i in range(4)),
        *(
            Section(name, [*pytest, f"tests/gpu/test_{name}.py"])
            for name in ("values", "arrays", "streams", "samplers", "models", "edges")
        ),
        Section("edges, under the sanitizer", [*sanitizer, *pytest, "tests/gpu/test_edges.py"]),
        Section(
            "sanitizer control",
            [*sanitizer, *PYTHON, "-m", "tests.gpu.test_edges"],
            "Invalid __global__ write",
        ),
    ]


def status_of(process, deadline):
    try:
        return process.wait(deadline - time.monotonic())
    except subprocess.TimeoutExpired:
        # An interrupt has pytest say what it has found. The group holds the sanitizer's child too.
        for number in signal.SIGINT, signal.SIGKILL:
            with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(process.pid, number)
                process.wait(GRACE_SECONDS)
        return "out of time"


def run(section, deadline, mode):
    """Whether it passed, a line that says so, and its output."""
    # Other projects' plugins for pytest can take seconds to import.
    ours = {
        "FILLOX_GPU_CHECK": mode,
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "PYTHONUNBUFFERED": "1",
    }
    start, options = time.monotonic(), {"cwd": ROOT, "env": os.environ | ours, "process_group": 0}
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as file:
        # A shell has its background jobs ignore interrupts.
        command = ["env", "--default-signal=INT", *section.command]
        status = status_of(subprocess.Popen(command, stdout=file, stderr=file, **options), deadline)
        file.seek(0)
        output = file.read()
    passed = section.must_report in output if section.must_report else not status
    verdict = "passed" if passed else f"FAILED ({status})"
    return passed, f"- {section.name}: {verdict} in {time.monotonic() - start:.0f} s", output


def tail(output):
    return ["```", *(line[:160] for line in output.splitlines()[-12:]), "```"]


def main(arguments=None):
    parser = argparse.ArgumentParser("python -m asv_bench.gpu_check", description=__doc__)
    parser.add_argument("--report", type=Path, default=Path("gpu_check.md"), help="%(default)s")
    parser.add_argument("--small", action="store_true", help="tiny buffers, for a rehearsal")
    parser.add_argument("--few", action="store_true", help="only the first case of each test")
    given = parser.parse_args(arguments)
    if TOOLKIT.exists() and "CUDA_PATH" not in os.environ:
        # torch's wheels bring no NVVM, and nothing looks for the toolkit's unless it is told to.
        os.environ.setdefault("CUDA_HOME", str(TOOLKIT))
    try:
        machine = describe("cuda")
    except (ImportError, RuntimeError) as error:
        sys.exit(f"Cannot check a GPU here: {error}")
    installed = (f"{x.name} {x.version}" for x in distributions())
    peers = {x for x in installed if x.startswith(PACKAGES)}
    mode, passes = "check" + " small" * given.small + " few" * given.few, []
    given.report.parent.mkdir(parents=True, exist_ok=True)
    paths = given.report, given.report.with_suffix(".log")

    # Line by line, so that a run which is cut short keeps what it found.
    with paths[0].open("w", 1, "utf-8") as report, paths[1].open("w", 1, "utf-8") as log:

        def say(*lines):
            for stream in sys.stdout, report:
                print(*lines, sep="\n", file=stream, flush=True)

        def note(passed, line, output):
            print(line, output, sep="\n", file=log)
            say(line, *([] if passed else tail(output)))
            passes.append(passed)
            return output

        say(*(f"- {line}" for line in [*machine, ", ".join(sorted(peers))]), "")
        deadline = time.monotonic() + TESTS_SECONDS
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            for result in pool.map(lambda section: run(section, deadline, mode), tests()):
                note(*result)
        # One at a time, and each also has the time that those before it left.
        for name, seconds in TABLES_SECONDS.items():
            section = Section(name, [*PYTHON, "-m", "asv_bench.gpu_timings", name])
            output = note(*run(section, deadline := deadline + seconds, mode))
            say(*(x for x in output.splitlines() if x.startswith("|") or not x), "")
        say(f"{passes.count(False)} of {len(passes)} sections failed. See {paths[1]}.")
    return int(not all(passes))


if __name__ == "__main__":
    sys.exit(main())

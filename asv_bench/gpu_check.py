"""Tests fillox on a real GPU, then times it, in under 8 minutes.

Runs from a checkout, given numba, numba-cuda, ml_dtypes, torch, CuPy, pytest and compute-sanitizer.
Each section has a process of its own, so one that fails, hangs or faults stops no other. The exit
status is 1 if any did. Speeds are reported beside their goals, and fail nothing.
"""

import argparse
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import distributions
from pathlib import Path
from typing import NamedTuple

from fillox._check.run import describe

ROOT = Path(__file__).parent.parent
PYTHON = [sys.executable]
TESTS_SECONDS = 240
TABLES_SECONDS = {"rates": 100, "grids": 50, "others": 50}
PACKAGES = "torch ", "cupy", "cuda-bindings", "nvidia-nvjitlink", "nvidia-nvvm", "nvidia-curand"


class Section(NamedTuple):
    name: str
    command: list[str]
    must_report: str = ""
    """For a control, what its output must hold, whatever its exit status."""


def tests():
    pytest = [*PYTHON, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider"]
    tool = shutil.which("compute-sanitizer") or "/usr/local/cuda/bin/compute-sanitizer"
    # The bindings look up functions that a driver may lack, which would count as errors.
    sanitizer = [tool, "--tool", "memcheck", "--error-exitcode", "1", "--report-api-errors", "no"]
    digests = "tests/gpu/test_digests.py::test_pinned"
    return [
        *(Section(f"digests {i + 1} of 4", [*pytest, f"{digests}[{i}]"]) for i in range(4)),
        *(
            Section(name, [*pytest, f"tests/gpu/test_{name}.py"])
            for name in ("values", "arrays", "streams", "samplers", "models")
        ),
        Section("heads and tails", [*sanitizer, *pytest, "tests/gpu/test_edges.py"]),
        Section(
            "sanitizer control",
            [*sanitizer, *PYTHON, "-m", "tests.gpu.test_edges"],
            "Invalid __global__ write",
        ),
    ]


def run(section, deadline, logs, mode):
    """Whether it passed, a line that says so, and its output."""
    log, start = logs / f"{section.name.replace(' ', '_')}.log", time.monotonic()
    # Other projects' plugins can take seconds to import.
    variables = {"FILLOX_GPU_CHECK": mode, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    with log.open("w", encoding="utf-8") as file:
        options = {"stdout": file, "stderr": file, "cwd": ROOT, "env": os.environ | variables}
        try:
            status = subprocess.run(section.command, timeout=deadline - start, **options).returncode
        except (OSError, subprocess.TimeoutExpired) as error:
            status = 1
            print(error, file=file)
    output = log.read_text(encoding="utf-8", errors="replace")
    passed = section.must_report in output if section.must_report else not status
    verdict = f"{'passed' if passed else 'FAILED'} in {time.monotonic() - start:.0f} s"
    return passed, f"- {section.name}: {verdict}", output


def tail(output):
    return ["```", *(line[:160] for line in output.splitlines()[-12:]), "```"]


def main(arguments=None):
    parser = argparse.ArgumentParser("python -m asv_bench.gpu_check", description=__doc__)
    parser.add_argument("--report", type=Path, default=Path("gpu_check.md"), help="%(default)s")
    parser.add_argument("--small", action="store_true", help="tiny buffers, for a rehearsal")
    parser.add_argument("--few", action="store_true", help="only the first case of each test")
    given = parser.parse_args(arguments)
    try:
        machine = describe("cuda")
    except (ImportError, RuntimeError) as error:
        sys.exit(f"Cannot check a GPU here: {error}")
    installed = (f"{x.name} {x.version}" for x in distributions())
    peers = {x for x in installed if x.startswith(PACKAGES)}
    (logs := given.report.with_name(f"{given.report.stem}_logs")).mkdir(parents=True, exist_ok=True)
    mode, failures = "check" + " small" * given.small + " few" * given.few, 0

    # Line by line, so that a run which is cut short keeps what it found.
    with given.report.open("w", encoding="utf-8") as file:

        def say(*lines):
            for stream in sys.stdout, file:
                print(*lines, sep="\n", file=stream, flush=True)

        say(*(f"- {line}" for line in [*machine, ", ".join(sorted(peers))]), "")
        deadline = time.monotonic() + TESTS_SECONDS
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            for passed, line, output in pool.map(lambda x: run(x, deadline, logs, mode), tests()):
                say(line, *([] if passed else tail(output)))
                failures += not passed
        # One at a time, and each also has the time that those before it left.
        for name, seconds in TABLES_SECONDS.items():
            section = Section(name, [*PYTHON, "-m", "asv_bench.gpu_timings", name])
            passed, line, output = run(section, deadline := deadline + seconds, logs, mode)
            table = [x for x in output.splitlines() if x.startswith("|") or not x]
            say("", line, *table, *([] if passed else tail(output)))
            failures += not passed
        say("", f"{failures} sections failed. Each one's whole output is in {logs}.")
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main())

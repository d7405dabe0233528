"""`python -m asv_bench.gpu_check`, rehearsed, so that a slip cannot waste a run on a real GPU."""

import os
import re
import subprocess
import sys
import time

import pytest

from asv_bench import gpu_check
from tests.engine.cuda.interpreted import needs_toolkit
from tests.support.processes import ROOT

pytestmark = needs_toolkit

# The interpreter does the watching, so this only puts its finding in the sanitizer's words.
SANITIZER = """#!/bin/bash
set -o pipefail
while [[ $1 == --* ]]; do shift 2; done
"$@" 2>&1 | sed 's/access outside an allocation/Invalid __global__ write/'
"""


def test_the_whole_script_passes_on_the_stand_in_driver(tmp_path):
    (tool := tmp_path / "compute-sanitizer").write_text(SANITIZER)
    tool.chmod(0o755)
    variables = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "CUDA_VISIBLE_DEVICES": "0,1"}
    script = ["-m", "asv_bench.gpu_check", "--small", "--few", "--report", tmp_path / "report.md"]
    command = [sys.executable, "-m", "tests.gpu.rehearsal", *script]
    done = subprocess.run(command, cwd=ROOT, env=os.environ | variables, capture_output=True)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()

    report = (tmp_path / "report.md").read_text()
    assert report.count(": passed in") == len(gpu_check.tests()) + len(gpu_check.TABLES_SECONDS)
    assert re.search(r"\| float32 normal, 2\^6( \| [\d.e-]+){5} \|", report)
    assert re.search(r"\| normal \| cuRAND Philox \| [\d.]+ \| 1 \|", report)
    assert "skipped" not in (tmp_path / "report.log").read_text()


def test_it_runs_every_gpu_test_in_under_eight_minutes():
    from tests.gpu.test_digests import SHARES

    commands = [section.command[-1] for section in gpu_check.tests()]
    files = {f"tests/gpu/{path.name}" for path in (ROOT / "tests/gpu").glob("test_*.py")}
    assert files <= {command.partition("::")[0] for command in commands}
    assert sum("test_pinned" in command for command in commands) == SHARES
    assert gpu_check.TESTS_SECONDS + sum(gpu_check.TABLES_SECONDS.values()) <= 450


@pytest.mark.parametrize(
    ("command", "must_report"),
    [
        (["-c", "import os; os.abort()"], ""),
        (["-c", "import time; time.sleep(60)"], ""),
        (["-c", "print('all is well')"], "Invalid"),
        (None, ""),
    ],
    ids=["crash", "hang", "blind control", "no such program"],
)
def test_a_section_that_goes_wrong_is_reported_and_raises_nothing(tmp_path, command, must_report):
    command = [sys.executable, *command] if command else [str(tmp_path / "missing")]
    section = gpu_check.Section("one", command, must_report)
    passed, line, _ = gpu_check.run(section, time.monotonic() + 1, "small")
    assert not passed
    assert line.startswith("- one: FAILED")


def test_a_section_that_runs_out_of_time_keeps_the_failures_that_it_had_found(tmp_path):
    code = "import time\ndef test_a(): assert 6 * 7 == 41\ndef test_b(): time.sleep(60)"
    (file := tmp_path / "test_slow.py").write_text(code)
    section = gpu_check.Section("one", [*gpu_check.tests()[0].command[:-1], str(file)])
    _, line, output = gpu_check.run(section, time.monotonic() + 5, "small")
    assert "out of time" in line
    assert "(6 * 7) == 41" in output

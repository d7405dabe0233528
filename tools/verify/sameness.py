"""The digest table on other CPUs, systems, Pythons and library versions.

    python -m tools.verify.sameness [TARGET ...] [--python INTERPRETER ...]

Packages come through pip and micromamba, and are kept in --folder for the next run. aarch64 needs
qemu-aarch64-static, and windows needs wine.
"""

import argparse
import re
import sys
import tempfile
from pathlib import Path

from tests.support.cpus import BASELINE_X86, HASWELL
from tools.verify import environments
from tools.verify.environments import NEWEST_PYTHON, OLDEST_PYTHON, ROOT, Environment
from tools.verify.report import verdict

TARGETS = ["control", "here", "avx2", "baseline", "oldest", "newest", "windows", "aarch64"]
DESCRIBE = """
import platform, ml_dtypes, numba, numpy
from fillox.engine.cpu.isa import instruction_set
versions = (f"{module.__name__} {module.__version__}" for module in (numba, numpy, ml_dtypes))
python = f"Python {platform.python_version()}"
print(platform.system(), instruction_set().name, python, *versions, sep=", ", end="")
"""

WATCHED = {"constant-float32-10", "bits-uint32-10", "normal-float32-10"}
FAULTS = {
    "one bit of a round constant": (
        "philox.KEY_STEPS = philox.KEY_STEPS[0] ^ 1, philox.KEY_STEPS[1]",
        {"bits-uint32-10", "normal-float32-10"},
    ),
    "the last place of a coefficient": (
        "SIN[32] = float(numpy.nextafter(numpy.float32(SIN[32][0]), 0)), *SIN[32][1:]",
        {"normal-float32-10"},
    ),
}
"""The code that plants each, and the watched cases that it must change."""
WITH_FAULT = """
import numpy, runpy
from fillox._check import cases
from fillox.engine.generators import philox
from fillox.engine.maths.coefficients import SIN
{fault}
watched = [case for case in cases.cases() if case.name in {watched}]
cases.cases = lambda: watched
runpy.run_module("fillox._check")
"""


def outcome(environment, program=("-m", "fillox._check")):
    """Whether every digest holds, and what was said of it."""
    done = environment.run(*program)
    if done.returncode:
        return False, done.stdout + done.stderr
    return True, done.stdout.splitlines()[-1]


def check(name, environment):
    passed, said = outcome(environment)
    return verdict(passed, f"{name} ({environment.run('-c', DESCRIBE).stdout}): {said}")


def control(name, fault, expected):
    # A faulty kernel must not get into the real cache, nor a sound one come out of it.
    with tempfile.TemporaryDirectory() as cache:
        here = Environment([sys.executable], {"FILLOX_CACHE_DIR": cache})
        passed, said = outcome(here, ["-c", WITH_FAULT.format(fault=fault, watched=WATCHED)])
    is_caught = not passed and {*re.findall(r"DIFFERENT (\S+):", said)} == expected
    said = said.splitlines()[-1] if is_caught else said
    return verdict(is_caught, f"control, {name} changed, and it must fail: {said}")


def verdicts(target, pythons, folder):
    match target:
        case "control":
            return [control(name, *fault) for name, fault in FAULTS.items()]
        case "here":
            return [check("here", Environment([sys.executable], {}))]
        case "avx2":
            return [check("no AVX-512 or VAES", Environment([sys.executable], HASWELL))]
        case "baseline":
            return [check("no AVX2, FMA or F16C", Environment([sys.executable], BASELINE_X86))]
        case "oldest":
            pythons = pythons or [environments.native_python(folder, OLDEST_PYTHON)]
            python = min(pythons, key=environments.version_of)
            return [check("oldest", environments.oldest(folder, python))]
        case "newest":
            pythons = pythons or [environments.native_python(folder, NEWEST_PYTHON)]
            return [check("newest", environments.newest(folder, python)) for python in pythons]
        case "windows":
            return [check("windows", environments.windows(folder))]
        case "aarch64":
            return [check("aarch64", environments.aarch64(folder))]


def main(targets=TARGETS, pythons=(), folder=ROOT / "build/verify"):
    passed = [each for target in targets for each in verdicts(target, pythons, folder)]
    return all(passed)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("targets", nargs="*", default=TARGETS, help=", ".join(TARGETS))
    defaults = f"for oldest and newest, in place of {OLDEST_PYTHON} and {NEWEST_PYTHON}"
    parser.add_argument("--python", nargs="+", default=(), help=defaults)
    parser.add_argument("--folder", type=Path, default=ROOT / "build/verify")
    given = parser.parse_args()
    if not {*given.targets} <= {*TARGETS}:
        parser.error(f"a target is one of {', '.join(TARGETS)}")
    sys.exit(not main(given.targets, given.python, given.folder.resolve()))

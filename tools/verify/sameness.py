"""The digest table on other CPUs, Pythons and library versions.

    python -m tools.verify.sameness [TARGET ...] [--python INTERPRETER ...]

Packages come through pip and micromamba, and are kept in --folder for the next run.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

from packaging.requirements import Requirement

from tests.support.cpus import BASELINE_X86
from tools.verify.report import verdict

ROOT = Path(__file__).parents[2]
TARGETS = ["here", "baseline", "oldest", "newest", "aarch64"]
DESCRIBE = """
import platform, ml_dtypes, numba, numpy
from fillox.engine.cpu.isa import instruction_set
versions = (f"{module.__name__} {module.__version__}" for module in (numba, numpy, ml_dtypes))
print(instruction_set().name, f"Python {platform.python_version()}", *versions, sep=", ", end="")
"""


def requirements():
    """The engine's dependencies, as pyproject.toml bounds them."""
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    return [each for each in map(Requirement, listed) if each.name not in ("click", "rich")]


def oldest(requirement):
    (floor,) = (bound.version for bound in requirement.specifier if bound.operator == ">=")
    return f"{requirement.name}=={floor}"


def install(folder, packages, *options, python=sys.executable):
    """The environment in which a Python sees only these packages and the checkout."""
    pip = [sys.executable, "-m", "pip", "--python", python, "install", "--quiet", "--no-compile"]
    wanted, stamp = [*map(str, packages), *options], folder / "installed.txt"
    if not (stamp.exists() and stamp.read_text() == repr(wanted)):
        shutil.rmtree(folder, ignore_errors=True)
        subprocess.check_call([*pip, "--only-binary=:all:", "--target", folder, *wanted])
        stamp.write_text(repr(wanted))
    return {"PYTHONPATH": str(folder)}


def check(name, python, variables):
    def run(*arguments):
        options = {"cwd": ROOT, "env": os.environ | variables, "stdout": subprocess.PIPE}
        return subprocess.run([*python, *arguments], text=True, **options)

    described, checked = run("-c", DESCRIBE), run("-m", "fillox._check")
    said = checked.stdout if checked.returncode else checked.stdout.splitlines()[-1]
    return verdict(not checked.returncode, f"{name} ({described.stdout}): {said}")


def version_of(python):
    code = "import sys; print('%d.%d' % sys.version_info[:2], end='')"
    return subprocess.check_output([python, "-c", code], text=True)


def aarch64(folder):
    prefix, version = folder / "aarch64-python", "3.12"
    if not (prefix / "bin/python").exists():
        create = ["micromamba", "create", "-yq", "-c", "conda-forge", "--platform", "linux-aarch64"]
        packages = [f"python={version}", "sysroot_linux-aarch64", "libstdcxx", "libgomp"]
        subprocess.check_call([*create, "-p", prefix, *packages])
    platforms = [f"--platform=manylinux{tag}_aarch64" for tag in ("2014", "_2_27", "_2_28")]
    wheels = install(folder / "aarch64", requirements(), f"--python-version={version}", *platforms)
    sysroot = prefix / "aarch64-conda-linux-gnu/sysroot"
    qemu = ["qemu-aarch64-static", "-cpu", "neoverse-n1", "-L", sysroot]
    # LLVM would read the host's /proc/cpuinfo.
    cpu = {"NUMBA_CPU_NAME": "neoverse-n1", "NUMBA_CPU_FEATURES": "+neon,+aes"}
    libraries = {"LD_LIBRARY_PATH": str(prefix / "lib")}
    return check("aarch64", [*qemu, prefix / "bin/python", "-S"], wheels | cpu | libraries)


def on_path():
    found = filter(None, (shutil.which(f"python3.{minor}") for minor in (11, 12, 13)))
    # A version manager's stub is there whether or not its Python can run.
    return [path for path in found if not subprocess.run([path, "-V"]).returncode]


def main(targets=TARGETS, pythons=(), folder=ROOT / "build/verify"):
    passed = []
    if "here" in targets:
        passed.append(check("here", [sys.executable], {}))
    if "baseline" in targets:
        passed.append(check("no AVX2, FMA or F16C", [sys.executable], BASELINE_X86))
    if {"oldest", "newest"} & {*targets}:
        versions = sorted((version_of(path), path) for path in pythons or on_path())
        runs = [("oldest", *versions[0], [*map(oldest, requirements())])]
        runs += [("newest", *each, requirements()) for each in versions]
        for age, version, python, packages in runs:
            if age in targets:
                variables = install(folder / f"{age}-{version}", packages, python=python)
                passed.append(check(age, [python, "-S"], variables))
    if "aarch64" in targets:
        passed.append(aarch64(folder))
    return all(passed)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("targets", nargs="*", default=TARGETS, help=", ".join(TARGETS))
    parser.add_argument("--python", nargs="+", default=(), help="by default, those on PATH")
    parser.add_argument("--folder", type=Path, default=ROOT / "build/verify")
    given = parser.parse_args()
    if not {*given.targets} <= {*TARGETS}:
        parser.error(f"a target is one of {', '.join(TARGETS)}")
    sys.exit(not main(given.targets, given.python, given.folder.resolve()))

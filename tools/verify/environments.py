"""Other Pythons, libraries, CPUs and systems, built in a folder that is kept for the next run."""

import os
import shutil
import subprocess
import sys
import tomllib
from typing import NamedTuple

from packaging.requirements import Requirement

from tests.support.processes import ROOT

_PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
OLDEST_PYTHON = _PROJECT["requires-python"].removeprefix(">=")
NEWEST_PYTHON = "3.15"
"""The newest for which Numba has wheels."""
_EMULATED_PYTHON = "3.12"


class Environment(NamedTuple):
    python: list
    """The command that starts it."""
    variables: dict

    def run(self, *arguments):
        # Under Wine, Python cannot start unless its standard streams are pipes.
        pipes = {"input": "", "capture_output": True, "text": True}
        variables = os.environ | self.variables
        return subprocess.run([*self.python, *arguments], cwd=ROOT, env=variables, **pipes)


def _requirements():
    """The engine's dependencies, as pyproject.toml bounds them."""
    listed = map(Requirement, _PROJECT["dependencies"])
    return [each for each in listed if each.name not in ("click", "rich")]


def _at_floor(requirement):
    (floor,) = (bound.version for bound in requirement.specifier if bound.operator == ">=")
    return f"{requirement.name}=={floor}"


def _wheels(folder, packages, *options, python=sys.executable):
    """The variables with which `python -S` sees only these packages and the checkout."""
    pip = [sys.executable, "-m", "pip", "--python", python, "install", "--quiet", "--no-compile"]
    wanted, stamp = [*map(str, packages), *options], folder / "installed.txt"
    if not (stamp.exists() and stamp.read_text() == repr(wanted)):
        shutil.rmtree(folder, ignore_errors=True)
        subprocess.check_call([*pip, "--only-binary=:all:", "--target", folder, *wanted])
        stamp.write_text(repr(wanted))
    return {"PYTHONPATH": str(folder)}


def _foreign_wheels(folder, *platforms):
    options = (f"--platform={platform}" for platform in platforms)
    return _wheels(folder, _requirements(), f"--python-version={_EMULATED_PYTHON}", *options)


def _from_conda_forge(prefix, program, *arguments):
    if not (prefix / program).exists():
        create = ["micromamba", "create", "-yq", "-c", "conda-forge", "-p", prefix]
        subprocess.check_call([*create, *arguments])
    return prefix / program


def native_python(folder, version):
    return _from_conda_forge(folder / f"python-{version}", "bin/python", f"python={version}")


def version_of(python):
    code = "import sys; print('%d.%d' % sys.version_info[:2], end='')"
    return subprocess.check_output([python, "-c", code], text=True)


def oldest(folder, python):
    floors, target = map(_at_floor, _requirements()), folder / f"oldest-{version_of(python)}"
    return Environment([python, "-S"], _wheels(target, floors, python=python))


def newest(folder, python):
    target = folder / f"newest-{version_of(python)}"
    return Environment([python, "-S"], _wheels(target, _requirements(), python=python))


def aarch64(folder):
    prefix = folder / "aarch64-python"
    packages = f"python={_EMULATED_PYTHON}", "sysroot_linux-aarch64", "libstdcxx", "libgomp"
    python = _from_conda_forge(prefix, "bin/python", "--platform=linux-aarch64", *packages)
    platforms = (f"manylinux{tag}_aarch64" for tag in ("2014", "_2_27", "_2_28"))
    wheels = _foreign_wheels(folder / "aarch64", *platforms)
    sysroot = prefix / "aarch64-conda-linux-gnu/sysroot"
    qemu = ["qemu-aarch64-static", "-cpu", "neoverse-n1", "-L", sysroot]
    # LLVM would read the host's /proc/cpuinfo.
    cpu = {"NUMBA_CPU_NAME": "neoverse-n1", "NUMBA_CPU_FEATURES": "+neon,+aes"}
    libraries = {"LD_LIBRARY_PATH": str(prefix / "lib")}
    return Environment([*qemu, python, "-S"], wheels | cpu | libraries)


def windows(folder):
    prefix = folder / "windows-python"
    wanted = "--platform=win-64", f"python={_EMULATED_PYTHON}"
    python = _from_conda_forge(prefix, "python.exe", *wanted)
    # `platform` does without this module, whose queries fail under Wine.
    (prefix / "DLLs/_wmi.pyd").unlink(missing_ok=True)
    wine = {
        "WINEPREFIX": str(folder / "wine"),
        "WINEDEBUG": "-all",
        "WINEPATH": f"{prefix};{prefix / 'Library/bin'}",
        # Microsoft's own C library, which conda-forge ships, and not Wine's.
        "WINEDLLOVERRIDES": "ucrtbase=n,b",
    }
    Environment(["wine"], wine).run("winecfg", "-v", "win10").check_returncode()
    wheels = _foreign_wheels(folder / "windows", "win_amd64")
    return Environment(["wine", python, "-S"], wheels | wine)

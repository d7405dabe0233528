"""Runs the cases on a device, and reports."""

import platform
from collections.abc import Callable, Iterable
from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np
from llvmlite import binding
from numba import config

from fillox._check.cases import Case, Fill, fill_or_add
from fillox._check.generators import GeneratorCase
from fillox._check.table import pinned
from fillox.engine.core.dtypes import Array
from fillox.engine.cuda import compiler, runtime


class OnGpu:
    """A copy of an array of any dtype on the current GPU, in an allocation of exactly its size."""

    def __init__(self, array: Array) -> None:
        self._host, self.dtype = array.copy("K"), array.dtype
        self._copy = compiler.numba_cuda().to_device(self._host.ravel("K").view(np.uint8))
        layout = {"shape": array.shape, "strides": self._host.strides, "typestr": array.dtype.str}
        self.__cuda_array_interface__ = self._copy.__cuda_array_interface__ | layout

    def get(self) -> Array:
        self._copy.copy_to_host(self._host.ravel("K").view(np.uint8))
        return self._host


def fill_on_gpu(out: Array, rule: Any, **arguments: Any) -> None:
    """Fill a copy of the array on the current GPU, and bring it back."""
    if names := getattr(rule, "_arrays", ()):
        rule = replace(rule, **{name: OnGpu(getattr(rule, name)) for name in names})
    out[...] = fill_or_add(OnGpu(out), rule, **arguments).get()


FILLS: dict[str, Fill] = {"cpu": fill_or_add, "cuda": fill_on_gpu}


def describe(device: str) -> list[str]:
    """Versions and hardware. Raises if the device cannot be used."""
    libraries = ["fillox", "numpy", "ml_dtypes", "numba", "llvmlite"]
    processor = config.CPU_NAME or binding.get_host_cpu_name()
    lines = [f"Python {platform.python_version()} on {platform.platform()}", f"CPU: {processor}"]
    if device == "cuda":
        gpu, libraries = runtime.current_device(), [*libraries, "numba_cuda"]
        major, minor = gpu.capability
        lines.append(f"GPU: {gpu.name}, sm_{major}{minor}, CUDA driver {runtime.driver_version()}")
    return [", ".join(f"{name} {import_module(name).__version__}" for name in libraries), *lines]


def check(
    device: str, cases: Iterable[Case | GeneratorCase], say: Callable[[str], None] = print
) -> bool:
    """Whether every case gives its pinned digest on "cpu" or "cuda", where no generator runs."""
    for line in describe(device):
        say(line)
    expected, total, wrong = pinned(), 0, 0
    for case in cases:
        if isinstance(case, Case):
            found = case.digest(FILLS[device])
        elif device == "cpu":
            found = case.digest()
        else:
            continue
        total += 1
        if found != expected[case.name]:
            wrong += 1
            say(f"DIFFERENT {case.name}: {found}, but {expected[case.name]} is pinned")
    if wrong:
        say(f"{wrong} of {total} cases on {device} differ from their pinned digests.")
    else:
        say(f"All {total} cases on {device} give their pinned digests.")
    return not wrong

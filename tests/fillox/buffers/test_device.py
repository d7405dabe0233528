"""CUDA arrays, on a machine that need have no GPU."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest

import fillox as fx
from tests.engine.cuda.fake_driver import run_tests
from tests.engine.cuda.interpreted import needs_toolkit
from tests.support.advice import quoted

ARRAY = {"shape": (4, 3), "typestr": "<f4", "data": (1 << 40, False), "version": 3}


def array(**changes):
    return SimpleNamespace(__cuda_array_interface__=ARRAY | changes)


def last_line_of(code, **environment):
    done = subprocess.run(
        [sys.executable, "-c", code],
        cwd=Path(__file__).parents[3],
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    return (done.stdout + done.stderr).splitlines()[-1]


@needs_toolkit
def test_public_fill_reaches_the_driver_with_the_right_arguments_stream_and_device():
    files = (f"{name}_scenarios.py" for name in ("device", "array", "batch"))
    report = run_tests(*map(Path(__file__).with_name, files))
    assert " passed" in report


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"data": (1 << 40, True)}, ValueError, "read-only"),
        ({"mask": array()}, ValueError, "mask"),
        ({"strides": (0, 4)}, ValueError, "overlapping"),
        ({"strides": (14, 4)}, ValueError, "not aligned"),
        ({"data": ((1 << 40) + 2, False)}, ValueError, "not aligned"),
        ({"typestr": ">f4"}, ValueError, "byte-swapped"),
        ({"typestr": "<M8"}, TypeError, "out's dtype must be one of"),
        ({"typestr": "<V2"}, TypeError, "out's dtype must be one of"),
        ({"typestr": "<i4", "shape": (0,)}, TypeError, "gives floats"),
    ],
)
def test_unfit_array_is_refused_before_the_driver_is_needed(changes, error, message):
    with pytest.raises(error, match=message):
        fx.fill(array(**changes), fx.Normal(), seed=0)


def test_empty_array_needs_no_device():
    out = array(shape=(0, 3), data=(0, False))
    assert fx.fill(out, fx.kaiming_normal(), seed=0) is out


STAND_IN = "import tests.engine.cuda.fake_driver as f; f.install()"
FILL = f"""
import types, fillox
fillox.fill(types.SimpleNamespace(__cuda_array_interface__={ARRAY}), fillox.Normal(), seed=0)
"""


def test_error_without_the_extra_says_what_to_install():
    line = last_line_of("import sys; sys.modules['numba_cuda'] = None" + FILL)
    assert line.startswith("ImportError: Filling a CUDA array needs numba-cuda: pip install")
    assert quoted("pip install 'fillox[cu13]', or 'fillox[cu12]'", line)


@needs_toolkit
@pytest.mark.parametrize("before", ["", STAND_IN], ids=["bare", "driver"])
def test_error_without_a_gpu_says_what_to_install(before):
    line = last_line_of(before + FILL, CUDA_VISIBLE_DEVICES="")
    assert line.startswith("RuntimeError: Filling a CUDA array needs an NVIDIA GPU and its driver.")


@needs_toolkit
def test_simulator_is_refused():
    code = "from fillox.engine.cuda import compiler; compiler.numba_cuda()"
    assert quoted("Unset NUMBA_ENABLE_CUDASIM", last_line_of(code, NUMBA_ENABLE_CUDASIM="1"))


@needs_toolkit
def test_driver_that_is_older_than_the_libraries_is_named():
    line = last_line_of(STAND_IN + FILL, STAND_IN_DRIVER="12080")
    assert line.startswith("RuntimeError: The driver runs CUDA 12, but the libraries here are for")
    assert quoted("Update the driver, or for one from 525 on, run:", line)


@needs_toolkit
def test_second_process_compiles_nothing_and_a_damaged_entry_is_only_a_miss(tmp_path):
    code = f"""{STAND_IN}
import sys, types, fillox
memory = f.driver.allocate(48, 0)
out = {ARRAY} | {{"data": (memory.address, False)}}
fillox.fill(types.SimpleNamespace(__cuda_array_interface__=out), fillox.Normal(), seed=0)
print(memory.data.tobytes().hex(), "numba.cuda" in sys.modules)
"""
    expected = fx.sample(12, fx.Normal(), seed=0).tobytes().hex()
    run = partial(last_line_of, code, FILLOX_CACHE_DIR=str(tmp_path), CUDA_VISIBLE_DEVICES="0")
    assert [run(), run()] == [f"{expected} True", f"{expected} False"]
    [entry] = tmp_path.glob("*/box_muller*")
    entry.write_bytes(entry.read_bytes().replace(b"-766435501", b"-766435503"))
    assert run() == f"{expected} True"


@needs_toolkit
def test_kernels_compile_without_row_stack_as_in_numpy_2_5():
    code = """
import numpy, numba.np.arrayobj, fillox
from tests.engine.cuda.interpreted import InterpretedGpu
vars(numpy).pop("row_stack", None)
numpy.__all__ = [name for name in numpy.__all__ if name != "row_stack"]
out = InterpretedGpu().fill(numpy.empty(1, "u4"), fillox.Bits(), seed=0)
print(hex(out[0]), hasattr(numpy, "row_stack"))
"""
    assert last_line_of(code) == "0x6627e8d5 False"

"""What only a real GPU can show. `python -m asv_bench.gpu_check` runs these, and skips none."""

import os
from importlib import import_module

import pytest

from fillox.engine.cuda import compiler, runtime

_lacking = pytest.fail if "FILLOX_GPU_CHECK" in os.environ else pytest.skip


def _available(find):
    try:
        return find()
    except (ImportError, RuntimeError) as error:
        _lacking(str(error))


@pytest.fixture(autouse=True)
def _gpu():
    _available(runtime.current_device)


@pytest.fixture
def torch():
    if not (torch := _available(lambda: import_module("torch"))).cuda.is_available():
        _lacking("this build of torch has no CUDA")
    return torch


@pytest.fixture
def cupy():
    return _available(lambda: import_module("cupy"))


@pytest.fixture
def cuda():
    return compiler.numba_cuda()

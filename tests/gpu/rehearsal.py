"""`python -m tests.gpu.rehearsal -m MODULE ...` is `python -m MODULE ...` on a stand-in GPU.

For `asv_bench.gpu_check`, so is each process that it starts.
"""

import ctypes
import runpy
import sys
import traceback
from importlib import import_module

from tests.engine.cuda import fake_driver
from tests.gpu import stand_in_cupy


def _with_cupy_torch_and_curand():
    sys.modules["cupy"] = stand_in_cupy
    import_module("tests.gpu.stand_in_torch").install()

    class Library(ctypes.CDLL):
        """The real cuRAND also runs on the host, where the stand-in's tensors are."""

        def __getitem__(self, name):
            return super().__getitem__(name + "Host" * (name == "curandCreateGenerator"))

    ctypes.CDLL = Library


def _status_of(module, arguments):
    if module == "asv_bench.gpu_check":
        (check := import_module(module)).PYTHON += ["-m", __spec__.name]
        # The interpreter is far slower than a GPU.
        check.TESTS_SECONDS = 3600
        return check.main(arguments)
    # Each of these imports takes seconds.
    words = " ".join([module, *arguments])
    if any(x in words for x in ("arrays", "streams", "models", "timings")):
        _with_cupy_torch_and_curand()
    if "samplers" in words:
        fake_driver.note_users_kernels()
    sys.argv[1:] = arguments
    runpy.run_module(module, run_name="__main__", alter_sys=True)
    return 0


if __name__ == "__main__":
    fake_driver.install()
    try:
        status = _status_of(sys.argv[2], sys.argv[3:])
    except SystemExit as exit:
        status = exit.code
    except BaseException:
        status = traceback.print_exc() or 1
    fake_driver.leave(status)

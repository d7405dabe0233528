"""Settings for every test. A GPU host may have no more than numba, ml_dtypes and pytest."""

import atexit
import gc
import os
import shutil
import sys
import tempfile
from collections import Counter
from importlib.util import find_spec

import pytest

# At the default threshold, collections take a fifth of the time that Numba spends compiling.
gc.set_threshold(100_000)

# Importing Keras would otherwise ask for TensorFlow, and write to the user's ~/.keras.
os.environ.update(KERAS_BACKEND="jax", KERAS_HOME=tempfile.mkdtemp(prefix="fillox-keras-"))
atexit.register(shutil.rmtree, os.environ["KERAS_HOME"], ignore_errors=True)

if find_spec("hypothesis"):
    from hypothesis import HealthCheck, settings

    # No deadline, because any example may be the one that compiles a kernel.
    settings.register_profile(
        "fillox",
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=[HealthCheck.too_slow],
    )
    settings.load_profile("fillox")


def pytest_runtest_setup(item):
    if sys.platform != "linux" and item.get_closest_marker("toolkit"):
        pytest.skip("NVIDIA's compilers need Linux")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    seen = Counter()
    for item in items:
        if (sampled := item.get_closest_marker("sampled")) and not item.get_closest_marker("slow"):
            if seen[item.function] % sampled.args[0]:
                item.add_marker("slow")
            seen[item.function] += 1

"""fillox inside other people's programs: their threads, their limits and their settings."""

import os
import threading

import numpy as np
import pytest

import fillox as fx
from fillox.engine.cpu import parallel, pool
from tests.support.hosts import FILLS, USERS_KERNEL, linux
from tests.support.processes import LAYERS, run_python


@pytest.mark.parametrize("layer", LAYERS)
def test_threads_can_fill_at_once_beside_a_users_prange(layer):
    script = """
        import threading
        from concurrent.futures import ThreadPoolExecutor

        assert fills_rightly()
        total(8)
        done = threading.Event()
        def user():
            while not done.is_set():
                total(10**6)
        with ThreadPoolExecutor(4) as threads:
            threads.submit(user)
            results = [threads.submit(fills_rightly) for _ in range(8)]
            on_main = [fills_rightly() for _ in range(8)]
            done.set()
        print(all(on_main), all(r.result() for r in results), numba.threading_layer())
    """
    output = run_python(FILLS, USERS_KERNEL, script, NUMBA_THREADING_LAYER=layer)
    assert output == f"True True {layer}"


def test_a_misspelt_switch_is_named_before_anything_is_written(monkeypatch):
    monkeypatch.setenv("FILLOX_PARALLEL", "thread")
    out = np.zeros(1 << 20, np.float32)
    with pytest.raises(ValueError, match="FILLOX_PARALLEL must be one of 'auto', 'threads'"):
        fx.fill(out, fx.Normal(), seed=0, threads=2)
    assert not out.any()


def test_the_first_fill_leaves_other_libraries_settings_alone():
    script = """
        import multiprocessing, numba, torch

        torch.set_num_threads(1)
        assert fills_rightly()
        multiprocessing.set_start_method("spawn")
        numba.threading_layer()  # Raises unless the pool was started.
        numba.set_num_threads(3)
        assert fills_rightly()
        print(torch.get_num_threads(), numba.get_num_threads())
    """
    assert run_python(FILLS, script, NUMBA_NUM_THREADS=4) == "1 3"


@linux
def test_affinity_narrowed_after_import_is_respected():
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        assert parallel.count_workers(1 << 30, None) == 1
    finally:
        os.sched_setaffinity(0, cores)


def test_a_fill_finishes_when_no_thread_can_be_started(monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    expected = fx.sample(1 << 21, fx.Normal(), seed=1, threads=1)
    monkeypatch.setattr(pool, "is_safe", lambda: False)
    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert np.array_equal(fx.sample(1 << 21, fx.Normal(), seed=1, threads=4), expected)


def test_fills_work_with_numbas_jit_disabled(tmp_path):
    options = {"NUMBA_DISABLE_JIT": 1, "FILLOX_CACHE_DIR": tmp_path}
    assert run_python(FILLS, "print(fills_rightly())", **options) == "True"


def test_importing_fillox_loads_no_heavy_library_until_it_is_used():
    script = """
        import sys, fillox
        heavy = {"torch", "dask", "jax", "numba.cuda", "ml_dtypes", "click", "rich"}
        print(heavy & set(sys.modules), fillox.dask.sample.__name__, hasattr(fillox, "mxnet"))
    """
    assert run_python(script) == "set() sample False"


COUNTS_THREADS = """
    import numba, fillox as fx
    from fillox.engine.cpu import parallel, pool

    pool.available_cores = lambda: 8
    on_pool, on_fresh_threads = parallel._on_pool, parallel._on_fresh_threads

    def threads_used(**options):
        used = []
        def on_numbas(queue, workers):
            used.append(min(workers, numba.config.NUMBA_NUM_THREADS))
            on_pool(queue, workers)
        def on_ours(queue, workers, owners):
            used.append(workers)
            on_fresh_threads(queue, workers, owners)
        parallel._on_pool, parallel._on_fresh_threads = on_numbas, on_ours
        fx.sample(1 << 23, fx.Normal(), seed=0, **options)
        return max(used)
"""


@pytest.mark.parametrize(
    ("environment", "setting", "expected"),
    [
        ({}, "", 8),
        ({"OMP_NUM_THREADS": 1}, "", 1),
        ({"OMP_NUM_THREADS": 3}, "numba.set_num_threads(5)", 3),
        ({"OMP_NUM_THREADS": 3}, "numba.set_num_threads(1)", 1),
        ({"NUMBA_NUM_THREADS": 2}, "", 2),
    ],
)
def test_the_least_of_the_hosts_limits_holds_unless_threads_is_given(
    environment, setting, expected
):
    script = "print(threads_used(), threads_used(threads=4), threads_used())"
    environment = {"NUMBA_NUM_THREADS": 16, "OMP_NUM_THREADS": ""} | environment
    assert run_python(COUNTS_THREADS, setting, script, **environment) == f"{expected} 4 {expected}"


@pytest.mark.parametrize(
    ("text", "limit"),
    [("1", 1), (" 1 ", 1), ("1,4", 1), ("", None), ("0", None), ("-1", None), ("all", None)],
)
def test_openmps_variable_is_read_as_openmp_reads_it(monkeypatch, text, limit):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    unlimited = pool.default_threads()
    monkeypatch.setenv("OMP_NUM_THREADS", text)
    assert pool.default_threads() == (limit or unlimited)

"""fillox inside other people's programs: threads, forks, torch, affinity and Ctrl-C."""

import os
import sys
import threading

import numpy as np
import pytest

import fillox as fx
from fillox.engine.cpu import parallel, pool
from tests.support.processes import LAYERS, run_python

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's fork or affinity")

FILLS = """
    import numpy as np

    def fills_rightly():
        import fillox as fx
        one, two = (fx.sample(1 << 21, fx.Normal(), seed=1, threads=n) for n in (1, 2))
        return np.array_equal(one, two) and abs(one.std() - 1) < 0.01
"""
FORKS = """
    import os, signal

    def survives_in_child(work):
        child = os.fork()
        if not child:
            signal.alarm(120)
            os._exit(0 if work() else 1)
        return os.waitpid(child, 0)[1] == 0
"""
USERS_KERNEL = """
    import numba

    @numba.njit(parallel=True, nogil=True)
    def total(n):
        result = 0
        for i in numba.prange(n):
            result += i % 7
        return result
"""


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


@linux
@pytest.mark.parametrize("layer", LAYERS)
def test_a_child_forked_after_or_during_a_fill_can_fill(layer):
    script = """
        import threading

        assert fills_rightly()
        results = [survives_in_child(fills_rightly)]
        forker = threading.Thread(
            target=lambda: results.extend(survives_in_child(fills_rightly) for _ in range(3))
        )
        forker.start()
        while forker.is_alive():
            assert fills_rightly()
        print(results)
    """
    assert run_python(FILLS, FORKS, script, NUMBA_THREADING_LAYER=layer) == str([True] * 4)


@linux
def test_fillox_can_first_be_imported_in_a_child_of_a_users_pool():
    script = "total(100); print(survives_in_child(fills_rightly))"
    assert run_python(FILLS, FORKS, USERS_KERNEL, script, NUMBA_THREADING_LAYER="omp") == "True"


@linux
def test_a_child_forked_while_a_thread_compiles_can_compile(tmp_path):
    script = """
        import threading, time
        import fillox as fx
        from numba.core.compiler_lock import global_compiler_lock

        def compile_slowly():
            with global_compiler_lock:
                compiling.set()
                time.sleep(0.3)
                fx.sample(4, fx.Bits(), seed=0)

        compiling = threading.Event()
        threading.Thread(target=compile_slowly).start()
        compiling.wait()
        print(survives_in_child(lambda: fx.sample(4, fx.Constant(3), seed=0).sum() == 12))
    """
    assert run_python(FORKS, script, FILLOX_CACHE_DIR=tmp_path) == "True"


@linux
def test_the_threads_switch_leaves_a_users_prange_working_in_a_child():
    script = "assert fills_rightly(); print(survives_in_child(lambda: total(7) == 21))"
    options = {"NUMBA_THREADING_LAYER": "omp", "FILLOX_PARALLEL": "threads"}
    assert run_python(FILLS, FORKS, USERS_KERNEL, script, **options) == "True"


def test_a_misspelt_switch_is_named_before_anything_is_written(monkeypatch):
    monkeypatch.setenv("FILLOX_PARALLEL", "thread")
    out = np.zeros(1 << 20, np.float32)
    with pytest.raises(ValueError, match="FILLOX_PARALLEL must be one of 'auto', 'threads'"):
        fx.fill(out, fx.Normal(), seed=0, threads=2)
    assert not out.any()


@linux
def test_data_loader_workers_can_fill():
    script = """
        import torch

        class Fills(torch.utils.data.Dataset):
            def __len__(self):
                return 4
            def __getitem__(self, i):
                return bool(fills_rightly())

        torch.ones(1 << 22).exp().sum()
        loader = torch.utils.data.DataLoader(
            Fills(), num_workers=2, timeout=120, multiprocessing_context="fork"
        )
        print([bool(batch) for batch in loader])
    """
    assert run_python(FILLS, script) == str([True] * 4)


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


@pytest.mark.parametrize("switch", ["auto", "threads"])
def test_ctrl_c_stops_a_large_fill_early_and_leaves_no_writer(switch):
    script = """
        import signal, threading, time
        import fillox as fx

        out, rule = np.zeros(1 << 31, np.uint8), fx.Integers(1, 256)
        fx.fill(out[1 : 1 << 21], rule, seed=0, threads=2)

        def interrupt():
            while not out[0]:
                time.sleep(0.001)
            signal.raise_signal(signal.SIGINT)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Thread(target=interrupt).start()
        try:
            fx.fill(out, rule, seed=0, threads=2)
        except KeyboardInterrupt:
            written = np.count_nonzero(out[::4096])
            time.sleep(0.2)
            print(out[-1], np.count_nonzero(out[::4096]) - written, fills_rightly())
    """
    assert run_python(FILLS, script, FILLOX_PARALLEL=switch) == "0 0 True"


def test_ctrl_c_inside_a_callback_of_the_compiler_is_not_lost(tmp_path):
    script = """
        import ctypes, signal
        from numba.core import event
        import fillox as fx

        class Interrupter(event.Listener):
            def on_start(self, _):
                ctypes.CFUNCTYPE(None)(lambda: signal.raise_signal(signal.SIGINT))()
            def on_end(self, _):
                pass

        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            with event.install_listener("numba:run_pass", Interrupter()):
                fx.sample(4, fx.Bits(), seed=0)
        except KeyboardInterrupt:
            print(hex(fx.sample(4, fx.Bits(), seed=0)[0]))
    """
    assert run_python(script, FILLOX_CACHE_DIR=tmp_path) == "0x6627e8d5"


def test_fills_work_with_numbas_jit_disabled(tmp_path):
    options = {"NUMBA_DISABLE_JIT": 1, "FILLOX_CACHE_DIR": tmp_path}
    assert run_python(FILLS, "print(fills_rightly())", **options) == "True"


def test_importing_fillox_loads_no_heavy_library_until_it_is_used():
    script = """
        import sys, fillox
        heavy = {"torch", "dask", "jax", "numba.cuda", "ml_dtypes", "click", "rich"}
        print(heavy & set(sys.modules), fillox.dask.sample.__name__, hasattr(fillox, "keras"))
    """
    assert run_python(script) == "set() sample False"

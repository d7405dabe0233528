"""A child can fill, whatever its parent's other threads were doing when it was forked."""

import re

import pytest

from tests.support.hosts import FILLS, FORKS, USERS_KERNEL, linux
from tests.support.processes import LAYERS, ROOT, run_python

pytestmark = linux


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


def test_fillox_can_first_be_imported_in_a_child_of_a_users_pool():
    script = "total(100); print(survives_in_child(fills_rightly))"
    assert run_python(FILLS, FORKS, USERS_KERNEL, script, NUMBA_THREADING_LAYER="omp") == "True"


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


def test_the_threads_switch_leaves_a_users_prange_working_in_a_child():
    script = "assert fills_rightly(); print(survives_in_child(lambda: total(7) == 21))"
    options = {"NUMBA_THREADING_LAYER": "omp", "FILLOX_PARALLEL": "threads"}
    assert run_python(FILLS, FORKS, USERS_KERNEL, script, **options) == "True"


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


PAUSES = """
    import sys, threading, time
    import fillox as fx

    def fork_while_paused_in(is_the_place, work):
        paused = threading.Event()
        def pause(frame, event, _):
            if not paused.is_set() and is_the_place(frame.f_code):
                paused.set()
                time.sleep(0.3)
        threading.settrace(pause)
        threading.Thread(target=work).start()
        assert paused.wait(120)
        print(survives_in_child(lambda: work() is not None))
"""


@pytest.mark.parametrize(
    ("place", "work"),
    [
        ("code.co_name == '_program'", "fx.sample(8, fx.Normal(std=time.time()), seed=0)"),
        ("code.co_name == '_typed'", "fx.sample(8, fx.Normal(), seed=0)"),
        ("'ml_dtypes' in code.co_filename", "fx.sample(8, fx.Normal(), seed=0, dtype='bfloat16')"),
        ("code.co_filename.endswith('fillox/dask.py')", "fx.dask.sample(8, fx.Normal(), seed=0)"),
    ],
    ids=["new parameters", "first use of a formula", "bfloat16", "a submodule"],
)
def test_a_child_forked_in_the_middle_of_a_first_use_can_do_the_same(place, work):
    script = f"fork_while_paused_in(lambda code: {place}, lambda: {work})"
    assert run_python(FORKS, PAUSES, script) == "True"


def test_every_import_that_a_fill_makes_delays_a_fork(tmp_path):
    script = """
        import sys, threading
        import numpy as np, torch
        import fillox as fx
        from fillox.engine.process import forks

        class Watcher:
            def find_spec(name, *_):
                seen[name] = threading.get_ident() in forks._busy_threads

        seen = {}
        sys.meta_path.insert(0, Watcher)
        for rule in fx.Normal(), fx.orthogonal(), fx.sparse(0.5), fx.positive_unit_ball():
            fx.fill(torch.empty(2, 3), rule, seed=np.random.default_rng(0), name="w")
            fx.sample((600, 600), rule, seed=0, dtype="bfloat16", index=[5, 0, 1] * 200, threads=2)
        print(seen["ml_dtypes"], [name for name, is_delaying in seen.items() if not is_delaying])
    """
    assert run_python(script, FILLOX_CACHE_DIR=tmp_path) == "True []"


def test_nothing_uses_the_cached_property_that_locks():
    sources = [
        *ROOT.glob("fillox/**/*.py"),
        *ROOT.glob("engine/**/*.py"),
        *ROOT.glob("schemes/**/*.py"),
    ]
    uses = re.compile(r"^\s*@.*cached_property", re.MULTILINE)
    assert [path for path in sources if uses.search(path.read_text(encoding="utf-8"))] == []

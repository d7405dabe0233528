import os
import subprocess
import sys
import time

import dask.array as da
import numpy as np
import psutil
import pytest
from dask.distributed import Client, LocalCluster, wait
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, basic_indices

import fillox as fx
import fillox.dask
from tests.fillox.cli.running import ENVIRONMENT

RULE = fx.kaiming_normal()


def assert_same(found, expected):
    np.testing.assert_array_equal(found, expected, strict=True)


@settings(max_examples=60)
@given(array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=7), st.data())
def test_any_chunking_and_slice_equals_sample(shape, data):
    chunks = data.draw(st.tuples(*[st.integers(2, 8)] * len(shape)))
    whole = fx.sample(shape, fx.Normal(), seed=1, name="w")
    lazy = fillox.dask.sample(shape, fx.Normal(), seed=1, name="w", chunks=chunks)
    assert_same(lazy.compute(scheduler="synchronous"), whole)
    index = data.draw(basic_indices(shape, allow_newaxis=True))
    assert_same(lazy[index].compute(scheduler="synchronous"), whole[index])


@pytest.mark.parametrize("chunks", ["auto", "1kB", -1, {0: 7}, ((1, 0, 29), (19, 1))])
def test_fans_come_from_the_whole_under_every_form_of_chunks(chunks):
    lazy = fillox.dask.sample((30, 20), RULE, seed=2, dtype="bfloat16", chunks=chunks)
    assert_same(lazy.compute(), fx.sample((30, 20), RULE, seed=2, dtype="bfloat16"))


@pytest.mark.parametrize(("shape", "chunks"), [((0, 10**8), "auto"), ((0, 2, 64), (-1, "auto", 1))])
def test_an_empty_shape_takes_automatic_chunks(shape, chunks):
    assert fillox.dask.sample(shape, RULE, seed=0, chunks=chunks).compute().shape == shape


def test_lists_and_masks_index_as_in_numpy():
    lazy, whole = (
        fillox.dask.sample((9, 8), RULE, seed=2, chunks=4),
        fx.sample((9, 8), RULE, seed=2),
    )
    assert_same(lazy[[8, 0, 0]][:, [1, 7]].compute(), whole[[8, 0, 0]][:, [1, 7]])
    assert_same(lazy[whole[:, 0] > 0, 3].compute(), whole[whole[:, 0] > 0, 3])


def test_a_structured_rule_equals_sample():
    lazy = fillox.dask.sample((9, 8), fx.orthogonal(), seed=2, chunks=(5, 3))
    assert_same(lazy.compute(), fx.sample((9, 8), fx.orthogonal(), seed=2))


@pytest.mark.parametrize("shape", [(1 << 24, 1 << 24), (1 << 48,)])
def test_a_slice_of_a_petabyte_computes(shape):
    lazy = fillox.dask.sample(shape, fx.Normal(), seed=3)
    assert lazy.nbytes == 1 << 50
    assert max(lazy.numblocks) <= 1 << 20
    index = (slice(-5, None),) * len(shape)
    assert_same(lazy[index].compute(), fx.sample(shape, fx.Normal(), seed=3, index=index))


def test_a_generator_gives_one_seed_and_only_after_the_checks():
    generator = np.random.default_rng(0)
    with pytest.raises(ValueError, match="Chunks"):
        fillox.dask.sample(10, fx.Normal(), seed=generator, chunks=((3, 3),))
    with pytest.raises(ValueError, match="chunks must be 1 or more"):
        fillox.dask.sample(10, fx.Normal(), seed=generator, chunks=0)
    lazy = fillox.dask.sample(10, fx.Normal(), seed=generator, chunks=3)
    assert_same(lazy.compute(), fx.sample(10, fx.Normal(), seed=np.random.default_rng(0)))


def test_task_names_differ_with_every_argument():
    base = {"shape": (4, 4), "rule": fx.Constant(0.0), "seed": 0, "chunks": 2}
    changes = [{}, {"shape": (4, 5)}, {"rule": fx.Constant(-0.0)}, {"seed": 1}, {"name": "a"}]
    changes += [{"seed": fx.Stream(0, rounds=7)}, {"dtype": "float16"}, {"chunks": 3}]
    changes += [{"seed": fx.Stream(0, generator="ars")}]
    assert len({fillox.dask.sample(**base | change).name for change in changes}) == len(changes)


def test_task_names_are_the_same_in_another_process():
    call = "fillox.dask.sample((4, 4), fillox.kaiming_normal(), seed=0, name='w', chunks=2)"
    command = [sys.executable, "-c", f"import fillox.dask; print({call}.name)"]
    printed = subprocess.check_output(command, env=ENVIRONMENT, text=True)
    assert printed.strip() == fillox.dask.sample((4, 4), RULE, seed=0, name="w", chunks=2).name


def test_worker_processes_give_the_same_bytes_even_after_one_is_killed(tmp_path):
    whole = fx.sample((600, 500), RULE, seed=4)
    lazy = fillox.dask.sample((600, 500), RULE, seed=4, chunks=(150, 170))
    loopback = {"host": "127.0.0.1", "dashboard_address": None}
    # Even with no dashboard the scheduler serves health checks, by default on a fixed port.
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=2,
            local_directory=tmp_path,
            scheduler_kwargs=scheduler,
            **loopback,
        ) as cluster,
        Client(cluster) as client,
    ):
        held = lazy.persist()
        wait(held)
        assert_same(held.compute(), whole)
        holdings = client.has_what()
        victim = max(holdings, key=lambda worker: len(holdings[worker]))
        process = psutil.Process(client.run(os.getpid, workers=[victim])[victim])
        assert process.pid != os.getpid()
        process.kill()
        while victim in client.has_what():
            time.sleep(0.02)
        assert_same(held.compute(), whole)


@pytest.mark.parametrize("chunks", ["auto", (4, 5), -1], ids=str)
@pytest.mark.parametrize(
    ("make", "shape"),
    [
        (lambda x: fx.Normal(x, np.arange(12.0)), (9, 12)),
        (fx.Rayleigh, (9, 1)),
        (fx.Dirichlet, (9, 12)),
        (fx.Categorical, (12, 6)),
    ],
)
def test_dask_arrays_are_parameters(make, shape, chunks):
    given = np.random.default_rng(0).uniform(0.5, 2, shape)
    lazy = fx.dask.sample((9, 12), make(da.from_array(given, 2)), seed=1, chunks=chunks)
    np.testing.assert_array_equal(
        lazy.compute(), fx.sample((9, 12), make(given), seed=1), strict=True
    )


def test_a_chunk_reads_only_its_own_parameters_and_names_a_bad_one():
    scales = 10**10 - 3 - da.arange(10**10, chunks=10**7, dtype=float)
    lazy = fx.dask.sample(10**10, fx.Rayleigh(scales), seed=1)
    assert lazy.chunks == scales.chunks
    assert lazy[5].compute() == fx.sample(10**10, fx.Rayleigh(10**10 - 8), seed=1, index=5)
    with pytest.raises(ValueError, match=r"starts at \[9990000000\]: scale\[9999998\]"):
        lazy[-1].compute()

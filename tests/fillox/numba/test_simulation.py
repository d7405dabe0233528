"""examples/simulation.py gives one result, however it is run."""

import runpy

import numpy as np
import pytest

import fillox as fx
from tests.support.processes import ROOT, run_python

EXAMPLE = str(ROOT / "examples/simulation.py")


@pytest.fixture(scope="module")
def simulate():
    return runpy.run_path(EXAMPLE)["simulate"]


def printed(threads, *arguments):
    code = f"import runpy, sys; sys.argv[1:] = {arguments!r}\n"
    code += f"runpy.run_path({EXAMPLE!r}, run_name='__main__')"
    return run_python(code, NUMBA_NUM_THREADS=threads)


def test_one_thread_gives_the_digest_of_two_with_a_restart(tmp_path, simulate):
    simulate(42, 100_000, 70, checkpoint := tmp_path / "state.npz")
    assert "digest" in (whole := printed(1))
    assert printed(2, "--checkpoint", str(checkpoint)) == whole
    with pytest.raises(SystemExit, match="another run"):
        simulate(43, 100_000, 300, checkpoint)


def test_more_particles_keep_the_old_paths_which_are_those_of_bulk_draws(simulate):
    x = fx.sample(50, fx.Uniform(-2, 2), seed=1, name="start", dtype="f8")
    where = {"name": "kicks", "dtype": "f8", "index": np.s_[:20, :50]}
    for kicks in fx.sample((2**26, 2**32), fx.Normal(0, np.sqrt(0.005)), seed=1, **where):
        x += (x - x * x * x) * 0.01 + kicks
    assert np.array_equal(simulate(1, 80, 20)[:50], x)

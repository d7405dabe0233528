"""The comparison is fair only if every contender draws the same distribution."""

import re

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import stats

from asv_bench import xoshiro
from fillox._bench.cases import CASES
from fillox._bench.peers import contenders
from fillox._bench.turns import speedup
from fillox._cli.main import main

LAWS = {
    "normal": stats.norm(),
    "uniform": stats.uniform(),
    "truncated": stats.truncnorm(-2, 2),
    "exponential": stats.expon(),
    "bernoulli": stats.bernoulli(0.3),
    "integers": stats.randint(0, 1000),
}


@pytest.mark.parametrize("label", CASES)
def test_each_contender_fills_the_whole_buffer_with_the_cases_distribution(label):
    case = CASES[label]
    out, law = np.zeros(200_000, case.dtype), LAWS[case.kind]
    runs = contenders(case, out, threads=2)
    assert {"fillox", "torch"} <= set(runs)
    # JAX has a buffer of its own.
    for name in set(runs) - {"JAX", "memset", "Constant"}:
        out[:] = 0
        runs[name]()
        assert out.mean() == pytest.approx(law.mean(), abs=0.02 * law.std()), name
        assert out.std() == pytest.approx(law.std(), rel=0.02), name


def test_the_xoshiro_baseline_is_that_generator_in_each_lane():
    seeds = np.random.default_rng(0).integers(1, 2**32, (4, xoshiro.LANES), np.uint32)
    memory = np.zeros(2000, np.float32)
    out = memory[-memory.ctypes.data % 64 // 4 :][: 100 * xoshiro.LANES]
    xoshiro.fill(seeds, out)
    for line in out.reshape(100, -1):
        assert line.tolist() == ((seeds[0] + seeds[3] >> 8) / 2**24).tolist()
        shifted = seeds[1] << 9
        for changed, by in (2, 0), (3, 1), (1, 2), (0, 3):
            seeds[changed] ^= seeds[by]
        seeds[2:] = seeds[2] ^ shifted, seeds[3] << 11 | seeds[3] >> 21


def test_a_speedup_is_the_median_of_each_turns_ratio():
    assert speedup(ours=[1, 10, 2], theirs=[3, 10, 40]) == 3


def test_bench_prints_a_row_for_each_library():
    result = CliRunner().invoke(main, ["bench", "--size", "1MiB", "--turns", "1"])
    assert result.exit_code == 0, result.output
    for name in "fillox", "NumPy", "torch", "JAX", "memset", "fillox, ARS-7", "Constant":
        assert len(re.findall(rf"^ +{name} +\d+\.\d+ +\d+\.\d+x", result.output, re.M)) == 2


def test_bench_refuses_a_buffer_too_small_to_time():
    result = CliRunner().invoke(main, ["bench", "--size", "4"])
    assert result.exit_code != 0
    assert "--size must be at least 1MiB" in result.output

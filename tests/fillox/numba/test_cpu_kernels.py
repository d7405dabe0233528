"""Samplers and fillers in users' `@njit` functions give the bytes of a bulk fill."""

import pickle

import numba
import numpy as np
import pytest

import fillox as fx
from fillox.engine.elementwise.base import Elementwise
from fillox.numba import filler, key, sampler
from tests.support.advice import follow, way_out
from tests.support.cases import assert_same_bytes
from tests.support.embedded import CASES, NAME, SEED, START, for_cases, in_bulk
from tests.support.processes import run_python

KEY = key(SEED, NAME)
normal, normals = sampler(fx.Normal, "float64"), filler(fx.Normal, "float64")


def test_the_cases_have_every_elementwise_rule():
    exports = (getattr(fx, name) for name in fx.__all__)
    kinds = {x for x in exports if isinstance(x, type) and issubclass(x, Elementwise)}
    assert {kind for kind, *_ in CASES} == kinds | {fx.Categorical}


@for_cases
@pytest.mark.sampled(3)
def test_each_rule_gives_the_bulk_bytes_under_fastmath(kind, dtype, parameters):
    one, many = sampler(kind, dtype), filler(kind, dtype)

    @numba.njit(fastmath=True)
    def kernel(singly, at_once, key, parameters):
        for i in range(singly.size):
            singly[i] = one(key, START + i, *parameters)
        many(at_once, key, START, *parameters)

    singly, at_once = np.zeros((2, 1500), dtype)
    kernel(singly, at_once, KEY, parameters)
    assert_same_bytes(singly, in_bulk(kind, dtype, parameters, 1500))
    assert_same_bytes(at_once, singly)


@numba.njit(parallel=True, fastmath=True)
def walk(key, singly, in_rows, stds):
    for i in numba.prange(len(singly)):
        for j in range(singly.shape[1]):
            singly[i, j] = normal(key, i * singly.shape[1] + j, 1.0, stds[i])
        normals(in_rows[i], key, i * in_rows.shape[1], 1.0, stds[i])


@pytest.mark.parametrize("threads", {1, numba.config.NUMBA_NUM_THREADS})
@pytest.mark.parametrize("seed", [0, SEED, fx.Stream(SEED, 7), fx.Stream(SEED, 7, "ars")], ids=str)
@pytest.mark.sampled(3)
def test_a_prange_gives_the_same_on_any_threads_and_follows_the_keys_algorithm(threads, seed):
    stds, memory = np.arange(7.0), np.full((7, 2 * 2051), 9.0)
    singly, in_rows = np.empty((7, 2051)), memory[:, ::-2]
    before = numba.get_num_threads()
    numba.set_num_threads(threads)
    try:
        walk(key(seed, 3), singly, in_rows, stds)
    finally:
        numba.set_num_threads(before)
    expected = fx.sample((7, 2051), fx.Normal(1, stds[:, None]), seed=seed, name=3, dtype="f8")
    assert_same_bytes(singly, expected)
    assert_same_bytes(in_rows.copy(), expected)
    assert (memory[:, ::2] == 9).all()
    assert len(walk.signatures) <= 3


def test_a_key_can_come_out_of_a_tuple_before_a_prange_but_not_be_converted():
    @numba.njit((numba.typeof((KEY, 0.5)), numba.float64[::1]), parallel=True)
    def kernel(settings, x):
        key, std = settings
        for i in numba.prange(x.size):
            x[i] = normal(key, START + i, 0.0, std)

    kernel((KEY, 0.5), x := np.empty(9))
    assert_same_bytes(x, in_bulk(fx.Normal, "f8", (0, 0.5), 9))
    with pytest.raises(TypeError, match="No matching definition"):
        kernel((key(fx.Stream(SEED, 7)), 0.5), x)


@pytest.mark.parametrize("count", [0, 1, 63, 64, 4099])
def test_a_filler_writes_only_its_array(count):
    memory = np.full(count + 130, 9.0)
    normals(memory[65 : 65 + count], KEY, START, 0.0, 1.0)
    assert_same_bytes(memory[65 : 65 + count], in_bulk(fx.Normal, "f8", (), count))
    assert (memory == 9).sum() == 130


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float8_e5m2"])
def test_a_narrow_float_comes_rounded_in_a_float32(dtype):
    found = [sampler(fx.Normal, dtype)(KEY, START + i) for i in range(9)]
    assert found == in_bulk(fx.Normal, dtype, (), 9).astype(float).tolist()


@pytest.mark.parametrize(
    ("kind", "dtype", "bad", "value"),
    [
        (fx.Normal, "float64", [(0.0, -1.0), (np.nan, 1.0), (0.0, np.inf), (0.0, 1e308)], np.nan),
        (fx.Gamma, "float32", [(-1.0, 1.0), (np.nan, 1.0), (1e39, 1.0)], np.nan),
        (fx.Uniform, "float32", [(2.0, 1.0), (1.0 + 1e-12, 1.0 + 2e-12)], np.nan),
        (fx.Poisson, "int32", [(-1.0,), (np.nan,), (np.inf,), (3e9,)], -1),
        (fx.Binomial, "int64", [(2.5, 0.5), (-1.0, 0.5), (np.nan, 0.5), (3.0, 1.5)], -1),
        (fx.Geometric, "float32", [(0.0,), (2.0,)], -1),
        (fx.Categorical, "int8", [(np.array(x),) for x in ([0.0], [1.0, -1], [], [1.0] * 129)], -1),
    ],
    ids=lambda x: getattr(x, "__name__", ""),
)
@pytest.mark.sampled(2)
def test_an_invalid_parameter_gives_nan_or_minus_one(kind, dtype, bad, value):
    for parameters in bad:
        filler(kind, dtype)(row := np.zeros(3, dtype), KEY, 0, *parameters)
        np.testing.assert_array_equal(
            [*row, sampler(kind, dtype)(KEY, 0, *parameters)], [value] * 4
        )


def test_an_index_outside_the_stream_is_invalid():
    last = (1 << 58) - 1
    assert normal(KEY, last) == fx.sample(
        1 << 58, fx.Normal(), seed=SEED, name=NAME, dtype="f8", index=-1
    )
    assert np.isnan([normal(KEY, i) for i in (-1, last + 1, np.uint64(1 << 63))]).all()
    for start, is_valid in (-1, False), (last, False), (last - 1, True):
        normals(row := np.zeros(2), KEY, start, 0.0, 1.0)
        assert np.isnan(row).tolist() == [not is_valid] * 2


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (normal, (42, 0), "key must be from fillox.numba.key"),
        (normal, ((4, 2), 0), "key must be from"),
        (normal, (KEY, 0.5), "the index must be an integer"),
        (normal, (KEY, 0, 1j), "mean must be a real number"),
        (normal, (KEY, 0, 0.0, np.ones(2)), "std must be a real number"),
        (normal, (KEY, 0, 0.0, 1.0, 2.0), r"must be \(key, index, mean, std\), got 5"),
        (normal, (KEY,), r"must be \(key, index, mean, std\), got 1"),
        (sampler(fx.TruncatedNormal), (KEY, 0, -2.0, 2.0), "mean, std, low, high"),
        (sampler(fx.Categorical), (KEY, 0, 0.5), "weights must be a 1-D array"),
        (normals, (np.empty(3, "f4"), KEY, 0), "out must be a writable 1-D float64 array"),
        (normals, (np.empty((3, 3)), KEY, 0), "out must be"),
        (normals, (np.broadcast_to(1.0, 3), KEY, 0), "out must be"),
    ],
)
def test_wrong_arguments_are_refused_when_the_kernel_compiles(function, arguments, message):
    with pytest.raises(numba.TypingError, match=message):
        function(*arguments)


@pytest.mark.parametrize("make", [sampler, filler])
@pytest.mark.parametrize(
    ("kind", "dtype", "message"),
    [
        (fx.Normal(), None, "the class of an element-wise"),
        (fx.Permutation, None, "Permutation is not"),
        (fx.Dirichlet, None, "Dirichlet is not"),
        (fx.kaiming_normal, None, "the class of an element-wise"),
        (fx.Normal, "int32", "gives floats"),
        (fx.Integers, "float32", "needs an integer dtype"),
        (fx.Bits, "int8", "unsigned"),
        (fx.Gamma, "complex64", "takes only Normal"),
        (fx.Categorical, "complex64", "takes only Normal"),
        (fx.Normal, "text", "dtype must be one of"),
    ],
)
def test_a_rule_that_does_not_suit_is_refused_at_once(make, kind, dtype, message):
    with pytest.raises(TypeError, match=message):
        make(kind, dtype)


test_advice = follow(
    way_out(
        "so a filler cannot. Use float32",
        lambda: filler(fx.Normal, "float16"),
        lambda: filler(fx.Normal, "float32"),
    ),
    way_out(
        "whose parameters then go in each call",
        lambda: sampler(fx.Normal(0, 2), "float64"),
        lambda: sampler(fx.Normal, "float64")(KEY, 0, 0.0, 2.0),
    ),
)


def test_functions_and_keys_can_be_pickled():
    assert pickle.loads(pickle.dumps([normal, normals])) == [normal, normals]
    assert eval(repr(normal), {"fillox": fx, "Normal": fx.Normal}) is normal
    copy = pickle.loads(pickle.dumps(seven := key(fx.Stream(1, 7))))
    assert (copy, numba.typeof(copy)) == (seven, numba.typeof(seven))


CACHED = """
import numba, numpy as np, fillox as fx, fillox.numba
gamma, normals = fillox.numba.sampler(fx.Gamma), fillox.numba.filler(fx.Normal)

@numba.njit(parallel=True, fastmath=True, cache=True)
def kernel(key, x, y):
    for i in numba.prange(x.size):
        x[i] = gamma(key, i, 2.5)
        normals(y[i], key, 5 * i)
"""
RUN = """
import sys; sys.path.insert(0, {folder!r})
from cached import *
x, y = np.empty(99, "f4"), np.empty((99, 5), "f4")
for generator in {generators}:
    kernel(fillox.numba.key(seed := fx.Stream(1, 7, generator)), x, y)
    assert (x == fx.sample(99, fx.Gamma(2.5), seed=seed)).all()
    assert (y == fx.sample((99, 5), fx.Normal(), seed=seed)).all()
print(len(kernel.stats.cache_hits), len(kernel.stats.cache_misses))
"""


def test_a_cached_kernel_is_loaded_and_only_for_its_own_generator(tmp_path):
    (tmp_path / "cached.py").write_text(CACHED)
    for generators, hits_and_misses in (["ars"], "0 1"), (["philox", "ars"], "1 1"):
        code = RUN.format(folder=str(tmp_path), generators=generators)
        assert run_python(code, PYTHONWARNINGS="error::Warning:cached") == hits_and_misses


def test_they_run_from_python_when_numba_is_disabled():
    code = """
    import numpy as np, fillox as fx
    key, row = fx.numba.key(1), np.empty(3, "f4")
    fx.numba.filler(fx.Uniform)(row, key, 0)
    assert [*row, fx.numba.sampler(fx.Uniform)(key, 3)] == [*fx.sample(4, fx.Uniform(), seed=1)]
    """
    run_python(code, NUMBA_DISABLE_JIT=1)


def test_a_filler_keeps_subnormals_on_a_thread_that_flushes_them():
    torch, row = pytest.importorskip("torch"), np.empty(99)
    normals(row, KEY, 0, 0.0, 1.0)
    torch.set_flush_denormal(True)
    try:
        normals(row, KEY, START, 0.0, 1e-310)
    finally:
        torch.set_flush_denormal(False)
    assert_same_bytes(row, in_bulk(fx.Normal, "f8", (0, 1e-310), 99))

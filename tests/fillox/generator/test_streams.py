"""Which elements of which streams a generator gives, and what holds its state."""

import copy
import json
import pickle
import pickletools
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from operator import methodcaller

import dask.array as da
import numba
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fillox as fx
from tests.fillox.generator.test_like_numpy import OVERRIDDEN, PARAMETERS, positions
from tests.reference.words import named, plane
from tests.support.advice import advised
from tests.support.cases import assert_same_bytes

RULES = {
    "random": fx.Uniform,
    "standard_normal": fx.Normal,
    "standard_exponential": fx.Exponential,
    "standard_cauchy": fx.Cauchy,
    "standard_gamma": fx.Gamma,
    "standard_t": fx.StudentT,
}
RULES |= {
    name: getattr(fx, kind)
    for name in PARAMETERS
    for kind in fx.__all__
    if kind.lower() == name.replace("_", "")
}


def bulk(shape, rule, seed=7, dtype=None, name=""):
    dtype = dtype or ("f8" if rule._default_dtype.kind == "f" else None)
    name = f"default_rng.{type(rule).__name__}{name}"
    return fx.sample(shape, rule, seed=seed, name=name, dtype=dtype)


def mixture(rng):
    """Moves every sort of position."""
    drawn = [rng.normal(), rng.normal(), rng.random(3), rng.zipf(2, 3), rng.permutation(40)]
    return np.hstack([*drawn, rng.dirichlet([1, 2]), rng.spawn(1)[0].random()]).tolist()


@pytest.mark.parametrize("name", PARAMETERS)
def test_calls_of_any_sizes_continue_one_named_stream(name):
    rng, given, drawn = fx.default_rng(7), PARAMETERS[name], []
    for size in None, None, 5, None, (2, 3), (), *[None] * 300, 3:
        drawn += np.ravel(getattr(rng, name)(*given, size=size)).tolist()
        rng.bytes(1), rng.vonmises(0, 1)
    assert drawn == bulk(len(drawn), RULES[name](*given)).tolist()


def test_array_parameters_and_changing_scalars_go_on_from_any_position():
    rng, stds = fx.default_rng(7), np.arange(1.0, 8)
    first = [rng.normal(0, std) for std in (1, 1, 1, 2, 2)]
    then = rng.normal(np.zeros((3, 1)), stds, (2, 3, 7))
    expected = bulk(47, fx.Normal(0, np.hstack([1, 1, 1, 2, 2, *[stds] * 6])))
    assert_same_bytes(np.hstack([first, then.ravel()]), expected)
    assert rng.standard_normal(dtype="f4") == bulk(48, fx.Normal(), dtype="f4")[-1]


def test_the_other_methods_streams():
    rng, alpha, p = fx.default_rng(7), fx.Dirichlet([1, 2, 3]), [0.25, 0.75]
    assert rng.bytes(3) + rng.bytes(6) == bulk(9, fx.Bits(), dtype="u1").tobytes()
    assert_same_bytes(rng.choice(9, 5), bulk(5, fx.Integers(0, 9)))
    assert_same_bytes(rng.choice(2, 50, p=p), bulk(50, fx.Categorical(p)))
    assert_same_bytes(rng.permutation(50), bulk(50, fx.Permutation(), name=".0"))
    assert_same_bytes(rng.choice(50, 9, False), bulk(50, fx.Permutation(), name=".1")[:9])
    rng.dirichlet([1, 1], 2)
    assert_same_bytes(rng.dirichlet(alpha.alpha, 2), bulk((4, 3), alpha)[2:])
    waits = bulk(40, fx.Exponential()) / (p := np.arange(1, 41) / 820)
    assert_same_bytes(rng.choice(40, 9, False, p), np.argsort(waits)[:9])


@pytest.mark.parametrize("algorithm", [(10, "philox"), (7, "philox"), (7, "ars")], ids=str)
def test_numpys_code_reads_one_word_at_a_time_from_a_stream_of_its_own(algorithm):
    seed, places = named(7, "default_rng.numpy", algorithm[1]), np.arange(900)
    high, low = (plane(seed, p, places, *algorithm).astype("u8") for p in (0, 1))
    bits = fx.default_rng(fx.Stream(7, *algorithm)).bit_generator
    words, plain = high << 32 | low, np.random.Generator(bits)
    assert_same_bytes(bits.random_raw(300), words[:300])
    assert_same_bytes(plain.random(300), (words[300:600] >> 11) / 2**53)
    assert_same_bytes(plain.integers(2**32, size=300, dtype="u4"), high[600:].astype("u4"))


def test_no_method_of_numpys_moves_a_rules_values():
    rng = fx.default_rng(0)
    calls = {
        "f": (2, 3),
        "hypergeometric": (5, 5, 3),
        "logseries": (0.5,),
        "multinomial": (5, [0.5, 0.5]),
        "multivariate_hypergeometric": ([3, 4], 3),
        "multivariate_normal": ([0], [[1]]),
        "noncentral_chisquare": (2, 1),
        "noncentral_f": (2, 3, 1),
        "power": (2,),
        "triangular": (0, 1, 2),
        "vonmises": (0, 1),
        "wald": (1, 1),
        "zipf": (2,),
    }
    methods = {name for name in dir(np.random.Generator) if name[0] != "_"}
    assert methods - {*calls, *OVERRIDDEN} == {"bit_generator", "spawn"}
    for name, given in calls.items():
        getattr(rng, name)(*given)
    assert list(positions(rng)) == ["numpy"]


def through_state(rng):
    other = fx.default_rng(0)
    mixture(other)
    other.bit_generator.state = json.loads(json.dumps(rng.bit_generator.state))
    return other


@pytest.mark.parametrize(
    "copied", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x)), through_state]
)
@pytest.mark.parametrize(
    "seed", [fx.Stream(1 << 127, 7, "ars"), [42, np.int64(1)]], ids=["stream", "list"]
)
def test_a_copy_goes_on_as_the_original_does(copied, seed):
    mixture(rng := fx.default_rng(seed))
    other = copied(rng)
    assert type(other) is type(rng)
    assert mixture(rng) == mixture(other) != mixture(rng)


def test_pickles_name_only_public_paths_and_keep_sharing():
    rng = fx.default_rng(0)
    data = pickle.dumps([rng, rng.bit_generator], protocol=2, fix_imports=False)
    paths = {text for code, text, _ in pickletools.genops(data) if code.name == "GLOBAL"}
    assert paths == {"fillox default_rng", "builtins getattr"}
    other, bits = pickle.loads(data)
    assert other.bit_generator is bits


@pytest.mark.parametrize(
    "change",
    [{"positions": {"Normal": -1}}, {"positions": {"numpy": 2**63}}, {"rounds": 8}, {"x": 1}],
)
def test_a_bad_state_is_refused_and_changes_nothing(change):
    bits = fx.default_rng(0).bit_generator
    before = bits.state
    for state in before | {"state": before["state"] | change}, np.random.PCG64().state, {}:
        with pytest.raises(ValueError, match=r"state|position|rounds"):
            bits.state = state
    with pytest.raises(TypeError, match="must be a dict"):
        bits.state = 3
    assert bits.state == before


def test_a_stream_that_is_used_up_does_not_wrap():
    rng = fx.default_rng(0)
    state = rng.bit_generator.state
    state["state"]["positions"]["Normal"] = 2**58 - 2
    rng.bit_generator.state = state
    rng.normal(size=2)
    with advised("Spawn another"):
        rng.normal()
    assert np.isfinite(rng.spawn(1)[0].normal())


def test_every_seed_of_numpys_is_taken():
    def first(seed):
        return fx.default_rng(seed).random()

    sequence, ours = np.random.SeedSequence([1, 2]), fx.default_rng(0)
    assert first(7) == first(np.uint8(7)) == first(fx.Stream(7)) == bulk((), fx.Uniform())
    assert first([1, 2]) == first(sequence) == bulk((), fx.Uniform(), sequence)
    assert first(2**128) == first(np.random.SeedSequence(2**128))
    assert first(None) != first(None)
    assert (fresh := fx.default_rng()).random() == first(fresh.bit_generator.seed_seq.entropy)
    for other in np.random.default_rng(0), np.random.PCG64(0), np.random.RandomState(0):
        assert first(copy.deepcopy(other)) == first(other) != first(other)
    assert fx.default_rng(ours) is ours is np.random.default_rng(ours)
    assert fx.default_rng(ours.bit_generator).bit_generator is ours.bit_generator
    for bad, error in (-1, ValueError), (0.5, TypeError), ("1", TypeError), ([1, -1], ValueError):
        with pytest.raises(error):
            fx.default_rng(bad)


def test_children_come_from_the_seed_sequence_and_keep_the_algorithm():
    rng = fx.default_rng(fx.Stream(7, 7, "ars"))
    children, sequences = [*rng.spawn(2), *rng.spawn(1)], np.random.SeedSequence(7).spawn(3)
    for child, sequence in zip(children, sequences, strict=True):
        assert child.normal() == bulk((), fx.Normal(), fx.Stream(sequence, 7, "ars"))
    assert not positions(rng)


def test_threads_that_share_it_get_each_value_once():
    def draws(size):
        return np.hstack([rng.random(size) for _ in range(500)])

    rng = fx.default_rng(7)
    with ThreadPoolExecutor(4) as pool:
        drawn = np.hstack(list(pool.map(draws, [None, None, 3, 1000])))
    assert_same_bytes(np.sort(drawn), np.sort(bulk(drawn.size, fx.Uniform())))


def test_worker_processes_go_on_from_a_pickle():
    children, draw = fx.default_rng(7).spawn(2), methodcaller("gamma", 2.5, size=3)
    list(map(draw, children))
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        assert np.array_equal(list(pool.map(draw, children)), list(map(draw, children)))


def test_scipy_runs_on_the_kernels():
    rng = fx.default_rng(7)
    assert_same_bytes(stats.gamma(2.5).rvs(9, random_state=rng), bulk(9, fx.Gamma(2.5)))
    assert_same_bytes(stats.poisson.rvs(4, size=9, random_state=rng), bulk(9, fx.Poisson(4)))
    for law in stats.norm(), stats.vonmises(2), stats.truncnorm(-1, 2), stats.wald():
        assert stats.kstest(law.rvs(2000, random_state=rng), law.cdf).pvalue > 1e-4
    interval = stats.bootstrap([np.arange(99.0)], np.mean, rng=rng).confidence_interval
    assert 40 < interval.low < 49 < interval.high < 58
    points = [stats.qmc.Sobol(2, rng=fx.default_rng(seed)).random(4) for seed in (0, 0, 1)]
    assert points[0].tolist() == points[1].tolist() != points[2].tolist()


def test_pandas_samples_rows():
    frame = pd.DataFrame({"x": range(50), "weight": [0, 1] * 25})
    rows = frame.sample(9, random_state=fx.default_rng(7)).x.to_numpy()
    assert_same_bytes(rows, bulk(50, fx.Permutation(), name=".0")[:9])
    assert (frame.sample(25, weights="weight", random_state=fx.default_rng(7)).x % 2).all()
    assert_same_bytes(fx.default_rng(7).poisson(frame.x), bulk(50, fx.Poisson(np.arange(50))))


def test_dask_gives_each_chunk_a_child():
    drawn = da.random.default_rng(fx.default_rng(7)).normal(size=6, chunks=3).compute()
    assert_same_bytes(drawn, np.hstack([x.normal(size=3) for x in fx.default_rng(7).spawn(2)]))


def test_dasks_children_are_philox_at_10_rounds():
    seeds = 7, fx.Stream(7, 7, "ars")
    assert_same_bytes(
        *(da.random.default_rng(fx.default_rng(x)).random(3).compute() for x in seeds)
    )


def test_dask_permutes():
    drawn = da.random.default_rng(fx.default_rng(7)).permutation(50).compute()
    assert_same_bytes(drawn, fx.default_rng(7).permutation(50))


def test_numba_takes_it_as_any_generator():
    rng = fx.default_rng(7)
    assert numba.njit(lambda rng: rng.random())(rng) == np.random.Generator.random(
        fx.default_rng(7)
    )
    assert positions(rng) == {"numpy": 1}

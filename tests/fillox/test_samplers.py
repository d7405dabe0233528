"""What the samplers take and refuse, and that every way in reaches them."""

import math
import re

import numpy as np
import pytest

import fillox as fx
from fillox._check.samplers import sampler_cases
from tests.fillox.cli.running import refuse, succeed
from tests.support.advice import follow, way_out
from tests.support.cases import assert_same_bytes
from tests.support.processes import run_python

RULES = {
    type(rule): (rule, dtype)
    for _, rule, dtype, *_ in reversed(list(sampler_cases(())))
    if not rule._arrays
}
DRAWS = {fx.Categorical: fx.Categorical([1, 0, 2.5]), fx.Dirichlet: fx.Dirichlet([0.1, 0, 2.5])}
EACH = [(DRAWS.get(kind, rule), dtype) for kind, (rule, dtype) in RULES.items()]
METHODS = {
    fx.Gamma: "gamma",
    fx.Beta: "beta",
    fx.ChiSquare: "chisquare",
    fx.Laplace: "laplace",
    fx.Logistic: "logistic",
    fx.Gumbel: "gumbel",
    fx.Rayleigh: "rayleigh",
    fx.Poisson: "poisson",
    fx.Binomial: "binomial",
    fx.NegativeBinomial: "negative_binomial",
    fx.Geometric: "geometric",
    fx.StudentT: "standard_t",
    fx.Pareto: "pareto",
}


def takes(call, **arguments):
    try:
        call(**arguments)
    except ValueError:
        return False
    return True


@pytest.mark.parametrize("kind", METHODS)
def test_parameters_have_numpys_names_and_ranges_but_must_be_finite(kind):
    theirs, usual = (
        getattr(np.random.default_rng(0), METHODS[kind]),
        dict.fromkeys(kind._domains, 1),
    )
    for name in usual:
        for value in -1, 0, 2:
            assert takes(kind, **usual | {name: value}) == takes(theirs, **usual | {name: value})
        for value in math.nan, math.inf, "1", None, True:
            with pytest.raises((TypeError, ValueError), match=f"^{name} must"):
                kind(**usual | {name: value})


@pytest.mark.parametrize(
    ("taken", "refused", "dtype"),
    [
        (fx.Poisson(130), fx.Poisson(140), "uint8"),
        (fx.Poisson(9.223372006484771e18), fx.Poisson(9.2233721e18), "int64"),
        (fx.Poisson(1600), fx.Poisson(1700), "float16"),
        (fx.Binomial(300, 0.5), fx.Binomial(400, 0.5), "uint8"),
        (fx.Binomial(255, 1), fx.Binomial(256, 1), "uint8"),
        (fx.Geometric(0.16), fx.Geometric(0.15), "uint8"),
        (fx.NegativeBinomial(5, 0.4), fx.NegativeBinomial(5, 0.15), "uint8"),
        (fx.Categorical([1] * 257), fx.Categorical([1] * 258), "bfloat16"),
        (fx.Gamma(1, 1000), fx.Gamma(1, 1500), "float16"),
        (fx.Gumbel(0, 1400), fx.Gumbel(0, 1500), "float16"),
        (fx.Cauchy(0, 100), fx.Cauchy(0, 105), "float16"),
        (fx.StudentT(0.59), fx.StudentT(0.57), "float16"),
        (fx.Pareto(0.63), fx.Pareto(0.62), "float16"),
        (fx.Weibull(0.18), fx.Weibull(0.17), "float16"),
    ],
    ids=lambda x: repr(x)[:40],
)
def test_parameters_are_refused_where_overflow_stops_being_rare(taken, refused, dtype):
    assert fx.sample(0, taken, seed=0, dtype=dtype).dtype == dtype
    with pytest.raises(ValueError, match=r"could (overflow|pass)"):
        fx.sample(1, refused, seed=0, dtype=dtype)


@pytest.mark.parametrize("rule", [fx.Geometric(0.6), fx.Categorical([1, 2, 3]), fx.Permutation()])
@pytest.mark.sampled(3)
def test_whole_numbers_are_the_same_in_every_dtype_that_holds_them(rule):
    expected = fx.sample((9, 100), rule, seed=0)
    for dtype in "int8", "uint16", "bfloat16", "float64":
        assert np.array_equal(fx.sample((9, 100), rule, seed=0, dtype=dtype), expected)


@pytest.mark.parametrize("dtype", ["<u1", "<u2"])
@pytest.mark.parametrize("index", [np.s_[:], np.s_[4:4000], np.s_[3:-2], np.s_[::-7]], ids=str)
def test_narrow_bits_are_the_pieces_of_the_words(dtype, index):
    pieces = fx.sample(1100, fx.Bits(), seed=0).astype("<u4").view(dtype)[:4100]
    found = fx.sample(len(pieces), fx.Bits(), seed=0, dtype=dtype, index=index)
    assert_same_bytes(found, pieces[index])


def test_a_spec_of_every_sampler_is_written_with_recipes_and_verifies(tmp_path):
    load = pytest.importorskip("safetensors.numpy").load_file
    entry = '[tensors.{}]\nshape = [40, 3]\nrule = "{!r}"\ndtype = "{}"\n'
    tables = (entry.format(type(rule).__name__, rule, dtype) for rule, dtype in EACH)
    (tmp_path / "all.toml").write_text("seed = 5\n" + "".join(tables))
    succeed("checkpoint", tmp_path / "all.toml", tmp_path / "out")
    succeed("verify", tmp_path / "out")
    [file] = (tmp_path / "out").glob("*.safetensors")
    assert b"sha256" not in file.read_bytes()
    for rule, dtype in EACH:
        expected = fx.sample((40, 3), rule, seed=5, name=(name := type(rule).__name__), dtype=dtype)
        assert_same_bytes(load(file)[name], expected)


def test_the_command_line_takes_a_row_but_no_array(tmp_path):
    fill = "fill", tmp_path / "x.npy", "--shape", 3, "--seed", 0, "--rule"
    assert re.search("lam in .* is an array", refuse(*fill, "poisson([1, 2, 3])"))
    succeed(*fill, "categorical([0, 0, 1])")
    assert np.load(tmp_path / "x.npy").tolist() == [2, 2, 2]


@pytest.mark.parametrize(("rule", "dtype"), EACH, ids=lambda x: repr(x)[:20])
@pytest.mark.sampled(3)
def test_dask_and_jax_give_the_same_bytes(rule, dtype):
    pytest.importorskip("dask")
    expected = fx.sample((40, 3), rule, seed=5, dtype=dtype)
    lazy = fx.dask.sample((40, 3), rule, seed=5, dtype=dtype, chunks=(17, 2))
    assert_same_bytes(lazy.compute(), expected)
    with pytest.importorskip("jax").enable_x64():
        assert_same_bytes(fx.jax.sample((40, 3), rule, seed=5, dtype=dtype), expected)


def draw(rule, dtype, shape=3):
    return lambda: fx.sample(shape, rule, seed=0, dtype=dtype)


test_advice_can_be_followed = follow(
    way_out(
        "Use a dtype with more digits, or smaller counts",
        draw(fx.Permutation(), "int8", 129),
        draw(fx.Permutation(), "uint16", 129),
        draw(fx.Permutation(), "int8", 128),
    ),
    way_out(
        "For 0 or 1 use Bernoulli", draw(fx.Rademacher(), "uint8"), draw(fx.Bernoulli(0.5), "uint8")
    ),
)


def test_lanes_past_the_end_of_a_permutation_do_not_walk_for_ever():
    """With 33 elements, about one seed in 12 has a cycle that lies wholly beyond them."""
    code = """
    import fillox as fx
    for seed in range(200):
        whole = fx.sample(33, fx.Permutation(), seed=seed)
        part = fx.sample(33, fx.Permutation(), seed=seed, index=[6, 32, 2])
        assert (part == whole[[6, 32, 2]]).all()
    """
    run_python(code)

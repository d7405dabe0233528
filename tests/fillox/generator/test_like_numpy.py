"""Each overridden method, beside NumPy's: signature, result, law and errors."""

import array
import inspect
from collections import deque

import numpy as np
import pytest
from scipy import stats

import fillox as fx

OURS = type(fx.default_rng(0))
OVERRIDDEN = [name for name in vars(OURS) if name[0] != "_"]
PARAMETERS = {
    "random": (),
    "standard_normal": (),
    "standard_exponential": (),
    "standard_cauchy": (),
    "standard_gamma": (2.5,),
    "uniform": (-3, 5.5),
    "normal": (1, 2.5),
    "lognormal": (0.5, 2),
    "exponential": (3,),
    "gamma": (0.5, 3),
    "beta": (2, 5),
    "chisquare": (3,),
    "standard_t": (3,),
    "laplace": (1, 3),
    "logistic": (1, 3),
    "gumbel": (1, 3),
    "weibull": (1.5,),
    "pareto": (3,),
    "rayleigh": (2,),
    "poisson": (30,),
    "binomial": (12, 0.3),
    "negative_binomial": (2.5, 0.25),
    "geometric": (0.2,),
    "integers": (-3, 9),
}
GRID, CHANCES = np.arange(24).reshape(2, 3, 4), [0.5, 0, 0.2, 0.3]


def call(name, *args, **kwargs):
    return name, args, kwargs


def outcome(rng, name, args, kwargs):
    """All but the values."""
    try:
        result = getattr(rng, name)(*args, **kwargs)
    except Exception as error:
        return type(error), str(error)
    return type(result), np.shape(result), getattr(result, "dtype", None) if name != "bytes" else 0


def positions(rng):
    return {kind: n for kind, n in rng.bit_generator.state["state"]["positions"].items() if n}


def compare(name, args, kwargs, is_ours):
    rng = fx.default_rng(0)
    theirs = outcome(np.random.default_rng(0), name, args, kwargs)
    assert outcome(rng, name, args, kwargs) == theirs, (name, args, kwargs)
    if issubclass(theirs[0], Exception):
        assert not is_ours, theirs
        assert set(positions(rng)) <= {"numpy"}
    else:
        assert "numpy" not in positions(rng) or not is_ours, (name, args, kwargs)


def test_these_tests_know_every_overridden_method():
    others = {"bytes", "dirichlet", "choice", "permutation", "shuffle", "permuted"}
    assert set(OVERRIDDEN) == {*PARAMETERS, *others, "multivariate_normal"}


@pytest.mark.parametrize("name", OVERRIDDEN)
def test_signatures_are_numpys(name):
    ours, theirs = (inspect.signature(getattr(x, name)) for x in (OURS, np.random.Generator))
    assert [x.replace(annotation=x.empty) for x in ours.parameters.values()] == list(
        theirs.parameters.values()
    )


@pytest.mark.parametrize("name", PARAMETERS)
def test_results_have_numpys_types_and_shapes(name):
    given = PARAMETERS[name]
    for size in None, 0, 3, (), (2, 3), [2, 0], np.int64(3), np.array([2, 3]):
        compare(name, given, {"size": size}, is_ours=True)
        compare(name, [np.array(x)[()] for x in given], {"size": size}, is_ours=True)
    compare(name, list(map(np.array, given)), {}, is_ours=True)
    for size in -1, 2.0, "2", (2, None):
        compare(name, given, {"size": size}, is_ours=False)


@pytest.mark.parametrize("name", [name for name in PARAMETERS if PARAMETERS[name]])
@pytest.mark.sampled(3)
def test_parameters_broadcast_and_are_refused_as_in_numpy(name):
    *others, last = PARAMETERS[name]
    arrays = [*(np.full((2, 1), x) for x in others), [last] * 3]
    for size in None, (2, 3), (4, 2, 3), (0, 2, 3):
        compare(name, arrays, {"size": size}, is_ours=True)
    for size in 2, (), (3, 1):
        compare(name, arrays, {"size": size}, is_ours=False)
    for odd in -7, 0, np.nan, np.inf, 1e30, None, "a", 1j, True, [], [last, -7], [[last], []]:
        with np.errstate(all="ignore"):
            compare(name, [*others, odd], {}, is_ours=False)
            compare(name, [odd, *PARAMETERS[name][1:]], {}, is_ours=False)


@pytest.mark.parametrize("name", PARAMETERS)
def test_values_follow_numpys_law(name):
    generators = fx.default_rng(1), np.random.default_rng(1)
    ours, theirs = (getattr(x, name)(*PARAMETERS[name], size=50_000) for x in generators)
    assert stats.ks_2samp(ours, theirs).pvalue > 1e-4


@pytest.mark.parametrize(
    "name", ["random", "standard_normal", "standard_exponential", "standard_gamma"]
)
def test_dtype_and_out(name):
    given = PARAMETERS[name]
    for out in np.empty((2, 3)), np.empty((2, 3), "f4", "F"), np.empty(()):
        assert getattr(fx.default_rng(0), name)(*given, dtype=out.dtype, out=out) is out
        assert (out == getattr(fx.default_rng(0), name)(*given, out.shape, out.dtype)).all()
    compare(name, given, {"out": np.empty((2, 3)), "size": (2, 3)}, is_ours=True)
    compare(name, given, {"dtype": "float32"}, is_ours=True)
    for out in (
        np.empty(3, "f4"),
        np.empty(6)[::2],
        np.broadcast_to(1.0, 1),
        [0.0],
        np.empty(3, ">f8"),
    ):
        compare(name, given, {"out": out}, is_ours=False)
    compare(name, given, {"out": np.empty(3), "size": 4}, is_ours=False)
    for dtype in "float16", int, complex, ">f8", "text":
        compare(name, given, {"dtype": dtype}, is_ours=False)


TAKEN = [
    call("normal", np.float32(1), np.ones(3, "f2")),
    call("binomial", 10.0, 0.5),
    call("integers", 5),
    call("integers", 0, 1e6),
    call("integers", 5, dtype=int),
    call("integers", 2, dtype=bool),
    call("integers", 2, dtype=np.bool_),
    call("integers", 255, dtype="u1", endpoint=True),
    call("integers", np.array([255], "u1"), dtype="u1", endpoint=True),
    call("integers", -(2**63), 2**63, 3),
    call("integers", 2**64, size=3, dtype="u8"),
    call("bytes", 0),
    call("bytes", 7),
    *(call("dirichlet", [1, 0, 3], size) for size in (None, 0, 2, (2, 3))),
    *(
        call("choice", a, size, replace, p)
        for a in (4, [*"abcd"], GRID.T, np.array([{}] * 4))
        for size in (None, (), 2, (1, 3))
        for replace in (True, False)
        for p in (None, CHANCES)
    ),
    call("choice", GRID, 2, axis=-1, p=np.array(CHANCES, "f4")),
    call("choice", GRID, axis=1, replace=False, shuffle=False),
    *(call("permutation", x) for x in (0, 5, np.uint8(5), [*"abc"], [], GRID, range(3))),
    call("permutation", GRID, axis=-1),
    *(call("permuted", GRID, axis=axis) for axis in (None, 0, -1)),
    call("permuted", GRID, axis=1, out=np.empty(GRID.shape)),
    *(call("shuffle", x) for x in ([], [1, 2], GRID.copy(), deque("ab"), array.array("b", [1, 2]))),
]
LEFT_TO_NUMPY = [
    call("normal", [0, np.nan]),
    call("pareto", 0.001, 3),
    call("binomial", [2.0], 0.5),
    call("binomial", 2.5, 0.5),
    call("integers", 0),
    call("integers", 0, size=0),
    call("integers", 257, dtype="u1"),
    call("integers", 5, dtype=float),
    call("integers", [2**63 - 1], endpoint=True),
    call("bytes", 2.5),
    *(call("dirichlet", alpha) for alpha in (1, [], [[1, 2]], [1, -1], [0, 0], [1, np.nan])),
    call("dirichlet", [1, 2], -1),
    *(call("choice", a) for a in (0, -1, 2.5, [], {1, 2}, "ab")),
    call("choice", [], 0),
    call("choice", 4, 5, False),
    call("choice", 4, 4, False, CHANCES),
    call("choice", 4, -1),
    call("choice", GRID, axis=3),
    *(call("choice", 2, p=p) for p in ([1], [0.5, 0.6], [2, -1], [np.nan, 1], [[0.5, 0.5]], 1)),
    *(call("permutation", x) for x in (-1, 2.5, "ab")),
    call("permutation", GRID, axis=3),
    call("permuted", GRID, axis=3),
    call("permuted", 3),
    *(call("permuted", GRID, out=x) for x in (np.empty(24), GRID.astype("i1"), GRID.tolist())),
    *(call("shuffle", x) for x in (3, (1, 2), np.array(3), np.broadcast_to(1, 3))),
    call("shuffle", [1, 2], axis=1),
    call("shuffle", GRID.copy(), axis=3),
    call("multivariate_normal", [0, 0], np.eye(2), 3),
]


@pytest.mark.parametrize("name", sorted({name for name, *_ in TAKEN + LEFT_TO_NUMPY}))
def test_particular_calls(name):
    for calls in TAKEN, LEFT_TO_NUMPY:
        for given in (x for x in calls if x[0] == name):
            compare(*given, is_ours=calls is TAKEN)


def test_an_endpoint_is_drawn():
    for high in 255, np.array([255], "u1"):
        assert fx.default_rng(0).integers(253, high, 99, endpoint=True).max() == 255


@pytest.mark.parametrize("p", [None, CHANCES])
@pytest.mark.parametrize("replace", [True, False])
def test_ordered_choices_follow_numpys_law(replace, p):
    counts = np.array(
        [
            np.bincount([rng.choice(4, 2, replace, p) @ [4, 1] for _ in range(2000)], minlength=16)
            for rng in (fx.default_rng(0), np.random.default_rng(0))
        ]
    )
    assert ((counts[0] > 0) == (counts[1] > 0)).all()
    assert stats.chi2_contingency(counts[:, counts[0] > 0]).pvalue > 1e-4


def test_shuffles_move_whole_slices_and_permuted_moves_each_line():
    order = fx.default_rng(0).permutation(40)
    grid = np.arange(120).reshape(3, 40)
    listed, masked = list(range(40)), np.ma.masked_less(np.arange(40), 9)
    for x, axis in (listed, 0), (masked, 0), (shuffled := grid.copy(), 1):
        fx.default_rng(0).shuffle(x, axis)
    assert listed == order.tolist() != sorted(listed)
    assert (masked.mask == (order < 9)).all()
    assert (shuffled == grid[:, order]).all()
    assert (fx.default_rng(0).permutation(grid, 1) == shuffled).all()
    lines = grid.T.copy()
    assert fx.default_rng(0).permuted(lines, axis=0, out=lines) is lines
    assert (np.sort(lines, 0) == grid.T).all()
    assert len({tuple(line % 40) for line in lines.T}) == 3

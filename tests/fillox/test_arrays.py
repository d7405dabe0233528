"""Array parameters: how they line up with parts, overlap the output, and are refused."""

import array
import ctypes
import pickle
import re
import tracemalloc

import numpy as np
import pytest

import fillox as fx
from tests.support.advice import advised
from tests.support.cases import assert_same_bytes
from tests.support.programs import needs_toolkit, on_gpu
from tests.support.samplers import one_by_one

WHOLE = (5, 6, 37)
INDICES = [
    np.s_[1:, 2, 3:],
    np.s_[::-2, :, ::3],
    np.s_[[4, 0, 4], 1:, [36, 1, 2]],
    np.s_[:, [5, 0, 1], 7],
    np.s_[4, 5, 6],
    np.s_[4, 5, [30, 1, 36]],
    np.s_[3, [1, 4, 5], 6],
]


def levels(*shape, dtype="float64"):
    return np.random.default_rng(0).uniform(1, 90, shape).astype(dtype)


@pytest.mark.parametrize("shape", [WHOLE, (37,), (6, 1), (5, 1, 1), (5, 1, 37), (1,)], ids=str)
def test_arrays_broadcast_against_the_whole_shape(shape):
    rule = fx.Normal(levels(*shape), levels(37))
    assert_same_bytes(fx.sample(WHOLE, rule, seed=1), one_by_one(WHOLE, rule, seed=1))


on_either = pytest.mark.parametrize("fill", [fx.fill, pytest.param(on_gpu, marks=needs_toolkit)])
RULES = [
    fx.Normal(np.flip(levels(37, 6, 5).T), levels(6, 1)),
    fx.Categorical(levels(5, 1, 37, 3)),
    fx.Categorical(levels(7)),
    fx.Dirichlet(levels(6, 37) / 80),
    fx.Dirichlet(levels(37) / 100),
    fx.Permutation(),
]


@on_either
@pytest.mark.parametrize("rule", RULES, ids=lambda rule: type(rule).__name__)
@pytest.mark.sampled(2)
def test_any_part_with_any_strides_equals_that_of_the_whole(fill, rule):
    whole = fx.sample(WHOLE, rule, seed=1, dtype="float32")
    for index in INDICES:
        expected = whole
        for axis in 2, 1, 0:
            expected = expected[(*[slice(None)] * axis, index[axis], ...)]
        out = np.empty(expected.shape, np.float32, order="F")
        assert_same_bytes(fill(out, rule, seed=1, shape=WHOLE, index=index), expected)


@pytest.mark.parametrize("kind", [fx.Rayleigh, fx.Categorical, fx.Dirichlet])
def test_a_local_array_broadcasts_against_the_part(kind):
    given = levels(*WHOLE, *[3] * (kind is fx.Categorical))
    whole, options = fx.sample(WHOLE, kind(given), seed=1), {"seed": 1, "index": np.s_[::-2, 3]}
    assert_same_bytes(fx.sample(WHOLE, kind(fx.Local(given[::-2, 3])), **options), whole[::-2, 3])


def test_each_row_of_an_array_gives_what_that_row_alone_does():
    rows = levels(3, 1, 5) / 50
    for kind, shape in (fx.Categorical, (3, 40)), (fx.Dirichlet, (3, 40, 5)):
        whole = fx.sample(shape, kind(rows), seed=1)
        for i, row in enumerate(rows):
            assert_same_bytes(fx.sample(shape, kind(row[0]), seed=1, index=i), whole[i])


@pytest.mark.parametrize("dtype", ["u1", "i2", "u8", "bool", "f2", "bfloat16", ">f4"])
def test_an_array_of_any_real_dtype_means_its_numbers(dtype):
    given = levels(300, dtype=dtype)
    expected = fx.sample(300, fx.Rayleigh(given.astype(float)), seed=1)
    assert_same_bytes(fx.sample(300, fx.Rayleigh(given), seed=1), expected)


def test_lists_and_tensors_are_arrays_and_0_d_ones_are_scalars():
    torch = pytest.importorskip("torch")
    expected = fx.sample((2, 3), fx.Rayleigh(np.array([1.0, 2, 3])), seed=1)
    learnt = torch.nn.Parameter(torch.tensor([1.0, 2, 3], dtype=torch.float64))
    for given in [1.0, 2, 3], range(1, 4), learnt, learnt.expand(2, 3), torch._neg_view(-learnt):
        for out in torch.empty(3, 2).T, torch._neg_view(torch.empty(2, 3)):
            fx.fill(out, fx.Rayleigh(given), seed=1)
            assert_same_bytes(out.resolve_neg().numpy(), expected)
    assert fx.Rayleigh(np.array(2.0)) == fx.Rayleigh(torch.tensor(2)) == fx.Rayleigh(2)
    assert fx.Categorical(learnt.bfloat16()) == fx.Categorical([1, 2, 3])
    with advised("For a DTensor pass Local"):
        fx.sample(3, fx.Rayleigh(learnt.to("meta")), seed=1)
    assert_same_bytes(fx.sample((2, 3), fx.Rayleigh(fx.Local(learnt)), seed=1), expected)


def peak_bytes(call):
    call()
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_the_output_can_be_its_own_parameter_with_no_copy():
    image = levels(3001, 2999)
    expected = fx.sample(image.shape, fx.Rayleigh(image), seed=1, dtype=image.dtype)
    assert_same_bytes(fx.fill(image, fx.Rayleigh(image), seed=1), expected)
    assert peak_bytes(lambda: fx.fill(image, fx.Rayleigh(image), seed=1, threads=2)) < 16 << 20


@pytest.mark.parametrize("shape", [(1 << 19, 4), (2, 3 << 18)], ids=str)
def test_dirichlet_of_any_size_needs_little_memory_and_sums_to_one(shape):
    out, rule = np.empty(shape, np.float32), fx.Dirichlet(levels(shape[1]) / 60)
    assert peak_bytes(lambda: fx.fill(out, rule, seed=1, threads=2)) < 16 << 20
    assert out.sum(axis=1, dtype=float) == pytest.approx(1, abs=2e-7)
    assert_same_bytes(fx.sample(shape, rule, seed=1, index=np.s_[-1, ::-1]), out[-1, ::-1])


@pytest.mark.parametrize(
    "view", [np.transpose, np.flipud, lambda x: x[0], lambda x: x[:, :1], lambda x: x[3:4, 7:8]]
)
def test_any_other_overlap_is_as_if_the_parameter_were_copied_first(view):
    image = levels(200, 200)
    expected = fx.sample(image.shape, fx.Rayleigh(view(image).copy()), seed=1, dtype=image.dtype)
    assert_same_bytes(fx.fill(image, fx.Rayleigh(view(image)), seed=1), expected)


def spoilt(place, value, shape=(6, 37)):
    given = levels(*shape)
    given[place] = value
    return given


REFUSED = [
    (fx.Rayleigh(spoilt((4, 9), -1)), "scale[4, 9]: scale must be 0 or more, got -1.0"),
    (fx.Rayleigh(spoilt((4, 0), np.nan, (6, 1))), "scale[4, 0]: scale must be finite, got nan"),
    (fx.Rayleigh(spoilt((4, 9), 1e38)), "scale[4, 9]: Rayleigh(scale=1e+38) could overflow"),
    (fx.Normal(levels(37), spoilt((4, 9), np.inf)), "std[4, 9]: std must be finite"),
    (fx.Uniform(spoilt((4, 9), 999), np.full(37, 99.0)), "low[4, 9], high[9]: low must not exceed"),
    (fx.Categorical(spoilt((9, 1), -1, (37, 2))), "weights[9, 1]: each must be from 0 to"),
    (fx.Categorical(spoilt((4, 0), 0, (6, 1, 2))), "weights[4, 0]: a row must not be all 0"),
    (fx.Dirichlet(spoilt((4, 20), np.nan)), "alpha[4, 20]: each must be from 0 to"),
    (fx.Poisson(spoilt((4, 9), 2e7)), "lam[4, 9]: Poisson(lam=20000000.0) could pass 16777216"),
    (fx.Binomial(spoilt(np.s_[:], 3) + np.eye(6, 37, 5) / 2, 0.5), "n[4, 9]: n must be an int"),
]


@on_either
@pytest.mark.parametrize(("rule", "message"), REFUSED)
def test_a_bad_element_is_refused_by_its_index_before_anything_changes(fill, rule, message):
    out, generator = np.zeros((2, 3), np.float32), np.random.default_rng(0)
    with pytest.raises((ValueError, TypeError), match=re.escape(message)):
        fill(out, rule, seed=generator, shape=WHOLE, index=np.s_[2, 4:2:-1, [9, 0, 2]])
    assert not out.any()
    assert generator.random() == np.random.default_rng(0).random()


def test_a_part_checks_only_the_elements_that_it_reads():
    for kind in fx.Rayleigh, fx.Dirichlet:
        found = fx.sample(WHOLE, kind(spoilt((4, 9), -1)), seed=1, index=np.s_[:, [5, 0, 1]])
        assert_same_bytes(found, fx.sample(WHOLE, kind(levels(6, 37)), seed=1)[:, [5, 0, 1]])


def test_the_last_of_many_elements_is_checked():
    with pytest.raises(ValueError, match=r"scale\[9000000\]"):
        fx.sample(9_000_001, fx.Rayleigh(spoilt(-1, -1, (9_000_001,))), seed=1)


def test_arrays_of_the_wrong_shape_or_kind_are_refused():
    tile = {"seed": 1, "index": np.s_[0, :2]}
    with advised("wrap it in fillox.Local"):
        fx.sample(WHOLE, fx.Rayleigh(levels(2, 37)), **tile)
    assert fx.sample(WHOLE, fx.Rayleigh(fx.Local(levels(2, 37))), **tile).shape == (2, 37)
    with pytest.raises(ValueError, match=r"\(6, 37\), which does not broadcast to \(2, 37\)"):
        fx.sample(WHOLE, fx.Rayleigh(fx.Local(levels(6, 37))), **tile)
    with pytest.raises(ValueError, match="shape must end in 3"):
        fx.sample(WHOLE, fx.Dirichlet([1, 2, 3]), seed=1)
    for given in ["a"], [[1], [2, 3]], [None], np.ones(1, complex), np.ones(1, object):
        for kind in fx.Rayleigh, fx.Categorical:
            with pytest.raises(TypeError, match=r"scale|weights"):
                fx.sample(1, kind(given), seed=1)


def test_an_empty_output_reads_nothing_and_has_the_rules_dtype():
    for rule in fx.Poisson(-levels(3)), fx.Categorical([1, 2]), fx.Permutation():
        assert_same_bytes(fx.sample((0, 3), rule, seed=1), np.empty((0, 3), np.int64))


def test_a_rule_refers_to_its_arrays_but_keeps_one_row():
    given = levels(4)
    referring, keeping = fx.Rayleigh(given), fx.Categorical(given)
    given[:] = 0
    assert not fx.sample(4, referring, seed=1).any()
    assert referring == fx.Rayleigh(given) != fx.Rayleigh(given.copy())
    assert {keeping, pickle.loads(pickle.dumps(keeping))} == {fx.Categorical(levels(4))}
    for rule in referring, fx.Dirichlet(levels(2, 2)), fx.Normal(fx.Local(given)):
        with pytest.raises(TypeError, match="unhashable"):
            hash(rule)
        shape = (2, 2) if isinstance(rule, fx.Dirichlet) else 4
        copied = pickle.loads(pickle.dumps(rule))
        assert_same_bytes(fx.sample(shape, copied, seed=1), fx.sample(shape, rule, seed=1))


def test_fill_many_lets_one_entry_read_what_another_writes_in_order():
    def fills():
        scales, early, late = np.full(50, -1.0), np.empty(50), np.empty(50)
        return {
            "scales": (scales, fx.Uniform(1, 2)),
            "early": (early, fx.Rayleigh(scales)),
            "again": (scales, fx.Uniform(5, 6)),
            "late": (late, fx.Rayleigh(scales)),
        }

    together, apart = fills(), fills()
    fx.fill_many(together, seed=1)
    for name, (out, rule) in apart.items():
        fx.fill(out, rule, seed=1, name=name)
    assert all(np.array_equal(together[name][0], apart[name][0]) for name in apart)


def test_fill_many_checks_every_other_array_before_it_writes():
    first = np.zeros(3)
    with pytest.raises(ValueError, match=r"b: scale\[1\]"):
        fx.fill_many({"a": (first, fx.Normal()), "b": (np.ones(2), fx.Rayleigh([1, -1]))}, seed=1)
    assert not first.any()


def test_fill_many_defers_only_the_elements_that_an_earlier_entry_writes():
    grid = np.ones((4, 2))
    grid[3, 1] = -1
    for rule, message in (grid[:, 1], r"scale\[3\]"), (fx.Local(grid[:3, 0]), "broadcast"):
        fills = {"a": (grid[:, 0], fx.Constant(5)), "b": (np.ones(4), fx.Rayleigh(rule))}
        with pytest.raises(ValueError, match=message):
            fx.fill_many(fills, seed=1)
    assert (grid[:, 0] == 1).all()


def test_a_late_refusal_still_lets_go_of_what_was_written():
    first = array.array("d", [1, 1])
    fills = {"a": (first, fx.Constant(-1)), "b": (np.ones(2), fx.Rayleigh(np.asarray(first)))}
    with pytest.raises(ValueError, match=r"b: scale\[0\]") as caught:
        fx.fill_many(fills, seed=1)
    views = [x.locals["outputs"]._views for x in caught.traceback if "outputs" in x.locals]
    assert "released" in repr(views[0][0])


@on_either
def test_a_list_of_rows_checks_just_those_rows(fill):
    scales, where = np.ones((16, 1)), {"seed": 1, "shape": (16, 4)}
    scales[5] = -1
    assert fill(np.empty((3, 4)), fx.Rayleigh(scales), index=[1, 4, 6], **where).all()
    with pytest.raises(ValueError, match=r"scale\[5, 0\]"):
        fill(np.empty((3, 4)), fx.Rayleigh(scales), index=[1, 5, 6], **where)


def test_a_sequence_loses_no_bit_of_an_int():
    large = [2**63 + 1, 1]
    for given in large, array.array("Q", large):
        assert fx.sample(2, fx.Constant(given), seed=1, dtype="u8").tolist() == large
    for given in [2**53 + 1, 1.0], [2**63 + 1, -1]:
        with pytest.raises(TypeError, match="no one dtype holds"):
            fx.Constant(given)
        assert fx.Normal(given).mean.tolist() == list(map(float, given))


@pytest.mark.parametrize("kind", [fx.Categorical, fx.Dirichlet])
def test_a_fault_far_along_a_row_is_found_without_a_copy_of_the_row(kind):
    rows = np.zeros((2, 1 << 22), np.float32)
    rows[0, 5], rows[1, -2] = 1, -1
    out = np.empty(rows.shape if kind is fx.Dirichlet else 2, np.float32)
    with pytest.raises(ValueError, match=r"\[1\]: a row must not be all 0"):
        fx.fill(out, kind(np.maximum(rows, 0)), seed=1)
    tracemalloc.start()
    with pytest.raises(ValueError, match=rf"\[1, {(1 << 22) - 2}\]: each must"):
        fx.fill(out, kind(rows), seed=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 << 20


@pytest.mark.parametrize("library", ["dask", "jax"])
def test_dask_and_jax_take_a_tensor(library):
    rates = pytest.importorskip("torch").arange(6.0).bfloat16().requires_grad_()
    found = getattr(fx, library).sample(6, fx.Poisson(rates), seed=1)
    assert np.asarray(found).tolist() == fx.sample(6, fx.Poisson(np.arange(6)), seed=1).tolist()


def test_a_ctypes_string_buffer_holds_bytes():
    found = fx.fill(ctypes.create_string_buffer(5), fx.Bits(), seed=1)
    assert found.raw == fx.sample(5, fx.Bits(), seed=1, dtype="u1").tobytes()


def test_fill_many_reads_a_parameter_that_must_be_copied_in_its_turn():
    z, swapped = pytest.importorskip("torch").ones(4).cfloat(), np.ones(4)
    negated, big_endian = np.empty(4), np.empty(4)
    fills = {
        "z": (z, fx.Constant(5j)),
        "swapped": (swapped, fx.Constant(np.array(7.0).byteswap().item())),
        "negated": (negated, fx.Normal(z.conj().imag, 0)),
        "big_endian": (big_endian, fx.Normal(swapped.view(">f8"), 0)),
    }
    fx.fill_many(fills, seed=1)
    assert (negated.tolist(), big_endian.tolist()) == ([-5] * 4, [7] * 4)
    z.fill_(-1j)
    with pytest.raises(ValueError, match=r"bad: scale\[0\]"):
        fx.fill_many({"z": fills["z"], "bad": (negated, fx.Rayleigh(z.conj().imag))}, seed=1)

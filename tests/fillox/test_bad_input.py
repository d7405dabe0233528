"""Bad input gets an error that names it, with the buffer and the generator untouched."""

from math import inf, nan
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

import fillox as fx


def assert_refused(error, message, view=lambda memory: memory.view("f4"), **arguments):
    memory, generator = np.full(96, 0xA5, np.uint8), np.random.default_rng(0)
    with pytest.raises(error, match=message):
        fx.fill(view(memory), **{"rule": fx.Normal(), "seed": generator, **arguments})
    assert (memory == 0xA5).all()
    assert generator.random() == np.random.default_rng(0).random()


def strided(shape, strides):
    return lambda memory: as_strided(memory.view("f4"), shape, strides)


@pytest.mark.parametrize(
    ("view", "error", "message"),
    [
        (lambda m: as_strided(m.view("f4"), writeable=False), ValueError, "out is read-only"),
        (lambda m: np.broadcast_to(m.view("f4"), (2, 24)), ValueError, "out has overlapping"),
        (strided((5,), (0,)), ValueError, "out has overlapping"),
        (strided((5,), (2,)), ValueError, "out has overlapping"),
        (strided((3, 3), (4, 4)), ValueError, "out has overlapping"),
        (strided((4, 3), (8, 12)), ValueError, "out has overlapping"),
        (lambda m: m.view(np.dtype("f4").newbyteorder()), ValueError, "out.* byte-swapped"),
        (lambda m: as_strided(m.view("c16"), (2, 2), (32, 40)), ValueError, "out has overlapping"),
        (lambda m: m.view("M8[s]"), TypeError, "out's dtype.*datetime"),
        (lambda m: m.view("f4, f4"), TypeError, "out's dtype"),
        (lambda m: m.view("V2"), TypeError, "out's dtype"),
        (lambda m: m.astype(object), TypeError, "out's dtype.*object"),
        (lambda m: m.tolist(), TypeError, "out must be.*list"),
        (lambda m: np.float32(1), TypeError, "out must be.*float32"),
        (lambda m: m.data.toreadonly().cast("f"), ValueError, "out is read-only"),
        (bytes, ValueError, "out is read-only"),
        (lambda m: m.data.cast("P"), TypeError, "out's buffer.*'P'"),
        (lambda m: m.view(np.dtype("f4").newbyteorder()).data, ValueError, "out.* byte-swapped"),
        (lambda m: strided((5,), (2,))(m).data, ValueError, "out has overlapping"),
    ],
)
def test_a_bad_output_is_refused(view, error, message):
    assert_refused(error, message, view)


def test_a_read_only_memmap_is_refused(tmp_path):
    np.save(tmp_path / "w.npy", np.ones(5))
    with pytest.raises(ValueError, match="read-only"):
        fx.fill(np.load(tmp_path / "w.npy", mmap_mode="r"), fx.Normal(), seed=0)


@pytest.mark.parametrize(
    ("rule", "dtype", "error", "message"),
    [
        (fx.Normal(), "i4", TypeError, "dtype must be float64.*int32"),
        (fx.Uniform(), "?", TypeError, "dtype must be float64.*bool"),
        (fx.Bits(), "f4", TypeError, "unsigned integer dtype"),
        (fx.Bits(), "i8", TypeError, "unsigned integer dtype"),
        (fx.Integers(0, 5), "f4", TypeError, "integer dtype"),
        (fx.Integers(0, 257), "u1", ValueError, "overflows dtype uint8"),
        (fx.Integers(-1, 5), "u8", ValueError, "overflows dtype uint64"),
        (fx.Constant(0.5), "i4", ValueError, "does not fit"),
        (fx.Constant(inf), "i4", ValueError, "does not fit"),
        (fx.Constant(2), "?", ValueError, "does not fit"),
        (fx.Constant(65520), "f2", ValueError, "overflow float16"),
        (fx.Uniform(0, 1e39), "f4", ValueError, "overflow float32"),
        (fx.Normal(0, 1e4), "f2", ValueError, "overflow float16"),
        (fx.Normal(1e308, 1e307), "f8", ValueError, "overflow float64"),
        (fx.Exponential(3000), "f2", ValueError, "overflow float16"),
        (fx.LogNormal(0, 14), "f4", ValueError, "overflow float32"),
        (fx.TruncatedNormal(0, 1e4, low=0, high=inf), "f2", ValueError, "overflow float16"),
        (fx.Uniform(100.1, 100.2), "bfloat16", ValueError, "no value that bfloat16"),
        (fx.TruncatedNormal(low=1.001, high=1.002), "bfloat16", ValueError, "no value that"),
        (fx.Constant(inf), "float8_e4m3fn", ValueError, "no infinity"),
        (fx.Constant(465), "float8_e4m3fn", ValueError, "largest value is 448"),
        (fx.Normal(0, 68), "float8_e4m3fn", ValueError, "overflow float8_e4m3fn"),
        (fx.Normal(0, 1e4), "float8_e5m2", ValueError, "largest value is 57344"),
        (fx.Uniform(1.1, 1.2), "float8_e5m2", ValueError, "no value that float8_e5m2"),
        (fx.Integers(0, 2), "float8_e5m2", TypeError, "integer dtype"),
        (fx.Constant(1j), "f4", TypeError, "is complex"),
        (fx.Constant(1e39j), "c8", ValueError, "overflow float32"),
        *(
            (rule, "c8", TypeError, "complex64 takes only")
            for rule in (fx.Bernoulli(1), fx.TruncatedNormal(low=-2, high=2), fx.Diagonal())
        ),
        (fx.Normal, "f4", TypeError, "rule.*Call it"),
        (fx.kaiming_normal, "f4", TypeError, "rule.*Call it"),
        ("normal", "f4", TypeError, "rule must"),
        (SimpleNamespace(resolve=lambda shape: 1.0), "f4", TypeError, "must return a distribution"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_rule_that_does_not_suit_is_refused(rule, dtype, error, message):
    assert_refused(error, message, lambda memory: memory.view(dtype), rule=rule)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        *(({"seed": seed}, TypeError, "seed must") for seed in (None, True, np.True_, 1.0, "1")),
        ({"seed": np.random.RandomState(0)}, TypeError, "seed must"),
        *(({"seed": seed}, ValueError, "seed must") for seed in (-1, np.int8(-1), 2**128)),
        ({"seed": 10**5000}, ValueError, "seed must"),
        *(({"name": name}, TypeError, "name must") for name in (True, np.True_, 1.0, b"w")),
        ({"name": None}, TypeError, "name must"),
        ({"name": "\ud800"}, ValueError, "name must"),
        ({"threads": 0}, ValueError, "threads must"),
        ({"threads": 1.5}, TypeError, "threads must"),
        ({"index": slice(24)}, ValueError, "index needs shape"),
        ({"shape": (25,)}, ValueError, r"out has shape \(24,\).*\(25,\)"),
        ({"shape": (4, 6)}, ValueError, r"out has shape \(24,\).*\(4, 6\)"),
        ({"shape": (30,), "index": slice(10, 34)}, ValueError, r"index selects \(20,\)"),
        ({"shape": (2, 24), "index": 2}, ValueError, "index 2 is outside axis 0"),
        ({"shape": (2, 24), "index": -3}, ValueError, "index -3 is outside axis 0"),
        ({"shape": (2, 24), "index": 2**70}, ValueError, "index .* is outside axis 0"),
        ({"shape": (9,), "index": [9] * 24}, ValueError, "index 9 is outside axis 0"),
        ({"shape": (24,), "index": (0, 0)}, ValueError, "index has more entries"),
        ({"shape": (24,), "index": (..., ...)}, ValueError, "index can hold only one"),
        ({"shape": (24,), "index": np.s_[::0]}, ValueError, "index for axis 0"),
        ({"shape": (24,), "index": np.s_[0.5:]}, TypeError, "index for axis 0"),
        ({"shape": (24,), "index": np.ones(24, bool)}, TypeError, "(?s)index.*flatnonzero"),
        ({"shape": (24,), "index": np.zeros(24)}, TypeError, "index for axis 0"),
        ({"shape": (24,), "index": np.zeros((4, 6), int)}, TypeError, "index for axis 0"),
        ({"shape": (1, 24), "index": np.s_[None, :]}, TypeError, "index for axis 0"),
        ({"shape": (-24,)}, ValueError, "shape must"),
        ({"shape": (24.0,)}, TypeError, "shape must"),
        ({"shape": "24"}, TypeError, "shape must"),
        ({"shape": (2**58 + 1,), "index": slice(24)}, ValueError, r"shape.*2\*\*58"),
    ],
)
def test_a_bad_argument_is_refused(arguments, error, message):
    assert_refused(error, message, **arguments)


@pytest.mark.parametrize("dtype", ["float8", "float8_e4m3fnuz", "f4,", str, 3.5])
def test_sample_refuses_other_dtypes(dtype):
    with pytest.raises(TypeError, match="dtype must be one of float64"):
        fx.sample(3, fx.Normal(), seed=0, dtype=dtype)


@pytest.mark.parametrize(
    ("kind", "arguments", "error", "message"),
    [
        (fx.Constant, {"value": nan}, ValueError, "value"),
        (fx.Constant, {"value": complex(0, nan)}, ValueError, "value"),
        (fx.Constant, {"value": "1"}, TypeError, "value"),
        (fx.Constant, {"value": 10**400}, ValueError, "value overflows"),
        (fx.Uniform, {"low": nan}, ValueError, "low"),
        (fx.Uniform, {"high": inf}, ValueError, "high"),
        (fx.Uniform, {"low": 2, "high": 1}, ValueError, "low must not exceed high"),
        (fx.Normal, {"mean": inf}, ValueError, "mean"),
        (fx.Normal, {"mean": 1j}, TypeError, "mean"),
        (fx.Normal, {"std": nan}, ValueError, "std"),
        (fx.Normal, {"std": -1}, ValueError, "std"),
        (fx.Normal, {"std": None}, TypeError, "std"),
        (fx.Normal, {"std": ["1", "2"]}, TypeError, "std"),
        (fx.Exponential, {"scale": -1}, ValueError, "scale"),
        (fx.LogNormal, {"sigma": -1}, ValueError, "sigma"),
        (fx.TruncatedNormal, {"low": nan, "high": 1}, ValueError, "low"),
        (fx.TruncatedNormal, {"low": 1, "high": -1}, ValueError, "low must not exceed high"),
        (fx.TruncatedNormal, {"low": inf, "high": inf}, ValueError, "low and high"),
        (fx.TruncatedNormal, {"std": 0.01, "low": 1, "high": 2}, ValueError, "64 std"),
        (fx.TruncatedNormal, {"std": 0, "low": 1, "high": 2}, ValueError, "with std=0"),
        (fx.Bernoulli, {"p": 1.5}, ValueError, "p must"),
        (fx.Bernoulli, {"p": nan}, ValueError, "p must"),
        (fx.Integers, {"low": 1, "high": 1}, ValueError, "low must be less than high"),
        (fx.Integers, {"low": 0, "high": 1e3}, TypeError, "high"),
        (fx.Integers, {"low": -1, "high": 2**64}, ValueError, "low and high"),
    ],
)
def test_bad_parameters_are_refused_when_the_rule_is_made(kind, arguments, error, message):
    with pytest.raises(error, match=message):
        kind(**arguments)

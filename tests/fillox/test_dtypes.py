"""float8 and complex dtypes give the bytes of `sample` by every way in."""

import subprocess
import sys
from math import inf
from types import SimpleNamespace

import numpy as np
import pytest

import fillox as fx
from fillox._buffers.outputs import Outputs
from fillox._files.header import read_header
from fillox._files.recipe import read_recipe
from fillox.engine.core.dtypes import DTYPES
from tests.fillox.cli.running import ENVIRONMENT, refuse, succeed
from tests.support.advice import advised, quoted
from tests.support.cases import assert_same_bytes

SHAPE = (6, 10)
STORED = ["float8_e4m3fn", "float8_e5m2", "complex64"]
RULES = [fx.Normal(), fx.lecun_uniform(), fx.VarianceScaling(2, "fan_in", "truncated_normal")]
each_rule = pytest.mark.parametrize("rule", RULES, ids=["normal", "uniform", "truncated"])


def expected(rule, dtype):
    return fx.sample(SHAPE, rule, seed=1, name="w", dtype=dtype)


def filling(path, rule, dtype):
    options = "--shape", "6,10", "--seed", 1, "--name", "w", "--dtype", dtype
    return "fill", path, "--rule", rule, *options


@each_rule
@pytest.mark.parametrize("dtype", [*STORED, "complex128"])
def test_dask(rule, dtype):
    lazy = fx.dask.sample(SHAPE, rule, seed=1, name="w", dtype=dtype, chunks=(4, 3))
    assert_same_bytes(lazy.compute(), expected(rule, dtype))


@each_rule
@pytest.mark.parametrize("dtype", STORED)
def test_jax(rule, dtype):
    found = fx.jax.sample(SHAPE, rule, seed=1, name="w", dtype=dtype)
    assert_same_bytes(found, expected(rule, dtype))


@pytest.mark.parametrize("name", [*STORED, "complex128"])
def test_a_cuda_array_names_its_dtype(name):
    interface = {"shape": (0,), "typestr": DTYPES[name].str, "data": (0, False)}
    out = SimpleNamespace(__cuda_array_interface__=interface, dtype=DTYPES[name])
    assert Outputs().describe(out, fx.Constant(1))[0].dtype == DTYPES[name]


@each_rule
@pytest.mark.parametrize("dtype", STORED)
def test_a_checkpoints_recipe_regenerates_its_bytes(rule, dtype, tmp_path):
    spec = f'seed = 1\n[tensors.w]\nshape = [6, 10]\nrule = "{rule}"\ndtype = "{dtype}"'
    (tmp_path / "spec.toml").write_text(spec)
    succeed("checkpoint", tmp_path / "spec.toml", tmp_path / "out")
    succeed("verify", tmp_path / "out")
    with (tmp_path / "out" / "model.safetensors").open("rb") as file:
        [step] = read_recipe(read_header(file)).tensors
        stored = file.read()
    assert stored == expected(rule, dtype).tobytes() == expected(step.rule, dtype).tobytes()


def test_complex128_is_written_only_as_npy(tmp_path):
    rule = fx.Constant(1 - 2j)
    refusal = refuse(*filling(tmp_path / "w.safetensors", rule, "complex128"))
    assert quoted("Use complex64, or a .npy file", refusal)
    succeed(*filling(tmp_path / "w.safetensors", rule, "complex64"))
    succeed("verify", tmp_path / "w.safetensors")
    for dtype in "complex64", "complex128":
        succeed(*filling(path := tmp_path / f"{dtype}.npy", rule, dtype))
        assert_same_bytes(np.load(path), np.full(SHAPE, 1 - 2j, dtype))


@pytest.mark.parametrize("dtype", STORED[:2])
def test_npy_refuses_float8(dtype, tmp_path):
    assert f"cannot hold {dtype}" in refuse(*filling(tmp_path / "w.npy", "Normal", dtype))


def test_an_infinity_needs_the_other_float8():
    with advised("Use float8_e5m2, or a value of at most"):
        fx.sample((), fx.Constant(-inf), seed=0, dtype="float8_e4m3fn")
    for value, dtype in (-inf, "float8_e5m2"), (-448, "float8_e4m3fn"):
        assert float(fx.sample((), fx.Constant(value), seed=0, dtype=dtype)) == value


def test_other_dtypes_import_neither_ml_dtypes_nor_torch():
    code = """
import sys, fillox as fx
fx.sample(3, fx.Normal(), seed=0, dtype="complex64")
fx.fill(bytearray(3), fx.Constant(1), seed=0)
assert not {"ml_dtypes", "torch"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], env=ENVIRONMENT, check=True)

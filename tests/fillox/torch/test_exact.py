"""Arithmetic is called reproducible only where NumPy, and each of torch's CPU kernels, agree."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch

import fillox as fx
import fillox.torch as ft
from tests.fillox.torch.factories import built
from tests.fillox.torch.oracle import holder
from tests.support.processes import ROOT

F = np.float32
STEPS = {
    "scaled": (lambda n: torch.randn(n) * 0.02, lambda x: x * F(0.02)),
    "divided": (lambda n: torch.randn(n).div_(3), lambda x: x / F(3)),
    "affine": (
        lambda n: 0.1 - torch.randn(n).abs() * 0.3 + 1,
        lambda x: F(0.1) - abs(x) * F(0.3) + 1,
    ),
    "squared": (lambda n: -(x := torch.randn(n)) * x, lambda x: -x * x),
    "widened": (lambda n: torch.randn(n).double() / 7, lambda x: x.astype(float) / 7),
    "subnormal": (lambda n: torch.randn(n) * 1e-40, lambda x: x * F(1e-40)),
    "masked": (
        lambda n: torch.where((x := torch.randn(n)) > 0, x, 0.5),
        lambda x: np.where(x > 0, x, F(0.5)),
    ),
    "ones": (lambda n: 1e-6 * torch.ones(n), lambda x: np.full_like(x, 1e-6)),
    "ramp": (
        lambda n: torch.arange(n).flip(0) / 9,
        lambda x: np.arange(len(x), dtype=F)[::-1] / F(9),
    ),
}


def check(name, size):
    build, reference = STEPS[name]
    factory = holder(lambda: build(size))
    assert ft.record(factory).tensors["w"].status == "reproducible"
    expected = reference(fx.sample(size, fx.Normal(), seed=0, name="w"))
    assert ft.materialize(factory, seed=0).w.numpy().tobytes() == expected.tobytes()


@pytest.mark.parametrize("size", [1, 37, 70_001])
@pytest.mark.parametrize("name", STEPS)
def test_one_rounding_a_step_is_numpys_and_reproducible(name, size):
    check(name, size)


def test_torchs_scalar_kernels_agree():
    code = f"import {__name__} as t; [t.check(name, 70_001) for name in t.STEPS]"
    settings = os.environ | {"ATEN_CPU_CAPABILITY": "default"}
    subprocess.run([sys.executable, "-c", code], env=settings, cwd=ROOT, check=True)


@pytest.mark.parametrize("build", [STEPS["subnormal"][0], lambda n: torch.ones(n) * 1e-30 * 1e-10])
def test_flushing_subnormals_changes_nothing(build):
    expected = built(lambda: build(9)).w
    torch.set_flush_denormal(True)
    try:
        flushed = built(lambda: build(9)).w
    finally:
        torch.set_flush_denormal(False)
    assert flushed.all()
    assert torch.equal(flushed, expected)


@pytest.mark.parametrize("size", [1, 37, 70_001])
@pytest.mark.parametrize(
    "build",
    [
        lambda n: torch.ones(n).exp() * 2,
        lambda n: torch.randn(n) * torch.full((), 2.0).log(),
        lambda n: torch.empty(n, dtype=torch.float64).copy_(torch.ones(()).exp()),
        lambda n: torch.rand(n).sqrt(),
        lambda n: torch.randn(n).add(torch.randn(n), alpha=0.3),
        lambda n: torch.randn(n).div(0.3, rounding_mode="floor"),
        lambda n: torch.randn(n).clamp(min=0),
        lambda n: torch.randn(n).bfloat16() + 0.02,
        lambda n: torch.rand(n) / torch.rand(n),
        lambda n: torch.zeros(n) / 0,
        lambda n: torch.full((n,), torch.inf) * 0,
        lambda n: torch.arange(0, n, 0.1),
        lambda n: torch.randn(n) * torch.tensor([[0.1], [0.2]]),
    ],
)
def test_all_else_is_left_to_torch(build, size):
    assert ft.record(holder(lambda: build(size))).tensors["w"].status == "evaluated by torch"

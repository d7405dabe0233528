"""`fill` takes float8 and complex dtypes, but recorded models keep the values of release 1.0."""

import pytest
import torch
from safetensors import safe_open
from torch import nn

import fillox as fx
import fillox.torch as ft
from tests.fillox.torch.factories import built
from tests.fillox.torch.oracle import holder, same_bytes, sampled

FLOAT8S = [torch.float8_e4m3fn, torch.float8_e5m2]


def test_a_complex_draw_is_torchs():
    generator = torch.Generator().manual_seed(fx.Stream(0).child("w").seed % 2**64)
    expected = torch.randn(9, dtype=torch.complex64, generator=generator)
    assert same_bytes(built(lambda: torch.randn(9, dtype=torch.complex64)).w, expected)


@pytest.mark.parametrize("dtype", FLOAT8S)
def test_a_draw_is_converted_to_float8_and_not_made_in_it(dtype):
    plan = ft.record(holder(lambda: torch.rand(999)))
    model = holder(lambda: torch.empty(999, dtype=dtype))()
    plan.fill(model, seed=0)
    assert same_bytes(model.w, sampled((999,), fx.Uniform(), "w").to(dtype))
    assert model.w.float().max() == 1
    with pytest.raises(TypeError, match="dtype must be one of"):
        ft.materialize(lambda: nn.Linear(2, 2), seed=0, dtype=dtype)


@pytest.mark.parametrize(("dtype", "value"), [(torch.complex64, 1 + 2j), (FLOAT8S[1], 2.0)])
def test_a_constant_is_saved_with_a_digest(dtype, value, tmp_path):
    [path] = ft.record(holder(lambda: torch.full((3,), value, dtype=dtype))).save(tmp_path, seed=0)
    with safe_open(path, "pt") as file:
        assert same_bytes(file.get_tensor("w"), torch.full((3,), value, dtype=dtype))
        assert "sha256" in file.metadata()["fillox.recipe"]

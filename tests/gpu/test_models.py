"""A small transformer, made on the GPU and on the CPU."""

import pytest

from fillox.engine.cuda.runtime import Queue
from tests.gpu.common import IS_SMALL, bytes_of, some


@pytest.fixture
def factory(torch):
    nn, width = torch.nn, 8 if IS_SMALL else 256

    def transformer():
        layers = [nn.TransformerEncoderLayer(width, 4, 4 * width) for _ in range(6)]
        return nn.Sequential(nn.Embedding(99, width), *layers, nn.Linear(width, 99))

    return transformer


@pytest.fixture
def launched(monkeypatch):
    kernels, launch = [], Queue.launch
    monkeypatch.setattr(Queue, "launch", lambda *given: kernels.append(given[1]) or launch(*given))
    return kernels


def assert_same_in_a_launch_for_each_spec(model, on_cpu, launched):
    found = model.state_dict()
    assert all(tensor.is_cuda for tensor in found.values())
    assert [k for k, x in on_cpu.state_dict().items() if bytes_of(x) != bytes_of(found[k])] == []
    # The normal, the uniform with and without a clamp, and the constants.
    assert 3 <= len(launched) == len({kernel.spec for kernel in launched}) <= 4


@pytest.mark.parametrize("dtype", some(["float32", "bfloat16"]))
def test_materialize(factory, launched, dtype):
    from fillox.torch import materialize

    model = materialize(factory, seed=5, dtype=dtype, device="cuda")
    on_cpu = materialize(factory, seed=5, dtype=dtype)
    assert_same_in_a_launch_for_each_spec(model, on_cpu, launched)


def test_a_model_of_constants_alone_is_left_to_torch(torch, launched):
    from fillox.torch import materialize

    norm = materialize(lambda: torch.nn.LayerNorm(4), seed=5, device="cuda")
    assert (norm.weight.tolist(), norm.weight.is_cuda, launched) == ([1] * 4, True, [])


def test_plan_fills_a_model_from_the_meta_device(torch, factory, launched):
    from fillox.torch import materialize, record

    with torch.device("meta"):
        model = factory()
    record(factory).fill(model, seed=5, device="cuda")
    assert_same_in_a_launch_for_each_spec(model, materialize(factory, seed=5), launched)

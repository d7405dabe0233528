"""Whatever else a constructor does either works as it does in torch, or is refused."""

import copy
from collections import namedtuple
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch import nn
from torch.nn.utils import prune

import fillox as fx
import fillox.torch as ft
from tests.fillox.torch.oracle import holder, same_bytes, sampled

Pair = namedtuple("Pair", "first second")


def layer_with(change):
    def factory():
        change(layer := nn.Linear(3, 3))
        return layer

    return factory


def materialized(factory):
    return ft.materialize(factory, seed=0)


def filled(factory):
    with torch.device("meta"):
        model = factory()
    return ft.record(factory).fill(model, seed=0)


both_ways = pytest.mark.parametrize("make", [materialized, filled])


@both_ways
def test_hooks_and_grads_survive(make):
    def change(layer):
        layer.seen = []
        layer.weight.register_hook(lambda grad: grad * 3)
        layer.weight.register_post_accumulate_grad_hook(lambda _: layer.seen.append("after"))
        layer.bias.grad = torch.full((3,), 5.0)

    model = make(layer_with(change))
    model.weight.register_hook(lambda _: model.seen.append("later"))
    model(torch.ones(3)).sum().backward()
    assert model.seen == ["later", "after"]
    assert (model.weight.grad == 3).all()
    assert model.bias.grad.tolist() == [6, 6, 6]


@both_ways
def test_tensors_in_containers_are_real_and_aliases_stay_aliases(make):
    def change(layer):
        layer.noise = nn.Buffer(torch.randn(2))
        vars(layer)["alias"] = layer.noise
        layer.listed, layer.other = [layer.weight], SimpleNamespace(w=layer.weight)
        layer.pair = Pair(torch.eye(3), (torch.arange(2).expand(2, 2),))
        layer.nested = {"a": {"b": torch.randn(2)}, "layers": [nn.Linear(4, 2), layer]}

    model = make(layer_with(change))
    assert model.alias is model.noise
    assert model.listed[0] is model.other.w is model.weight
    assert torch.equal(model.pair.first, torch.eye(3))
    assert model.pair.second[0].tolist() == [[0, 1], [0, 1]]
    assert torch.equal(model.nested["a"]["b"], sampled((2,), fx.Normal(), "nested.a.b"))
    bias = model.nested["layers"][0].bias
    assert type(bias) is nn.Parameter
    assert torch.equal(bias, sampled((2,), fx.Uniform(-0.5, 0.5), "nested.layers.0.bias"))


def writes_under_an_array(_):
    tensor = torch.zeros(2)
    array = tensor.numpy()[1:]
    return tensor.add_(1), array


@both_ways
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: setattr(m, "wt", m.weight.t()), "wt is computed from"),
        (lambda m: setattr(m.bias, "grad", torch.randn(3)), ".grad of bias"),
        (lambda m: setattr(m, "box", SimpleNamespace(x=torch.randn(2))), "no name"),
    ],
)
def test_what_a_model_cannot_keep_is_refused(make, change, message):
    with pytest.raises(ft.RecordingError, match=message):
        make(layer_with(change))


@pytest.mark.filterwarnings("ignore:.*torch.jit")
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: m.share_memory(), "share_memory_"),
        (lambda m: m.bias.untyped_storage().share_memory_(), "storage"),
        (lambda m: torch.ones(2).apply_(abs), "apply_"),
        (lambda m: torch.ones(2).map_(torch.ones(2), max), "map_"),
        (lambda m: torch.ones(2).map2_(torch.ones(2), torch.ones(2), max), "map2_"),
        (lambda m: np.from_dlpack(torch.ones(4)), "DLPack"),
        (lambda m: torch.from_numpy(np.zeros(2)).normal_(), "NumPy array"),
        (writes_under_an_array, "still in use"),
        (lambda m: setattr(m, "inner", torch.jit.script(nn.Linear(2, 2))), "TorchScript"),
    ],
)
def test_what_needs_memory_is_refused(change, message):
    with pytest.raises(ft.RecordingError, match=message):
        ft.record(layer_with(change))


@both_ways
@pytest.mark.filterwarnings("ignore:.*weight_norm")
@pytest.mark.parametrize("change", [nn.utils.weight_norm, lambda m: prune.identity(m, "weight")])
def test_weights_that_a_hook_computes_still_train(make, change):
    model = make(layer_with(change))
    model(torch.ones(3)).sum().backward()
    assert all(parameter.grad.any() for parameter in model.parameters())


@pytest.mark.parametrize("dtype", [None, torch.half])
@pytest.mark.parametrize("reuse", [lambda module: module, copy.deepcopy])
def test_a_module_from_outside_is_foreign_and_is_never_changed(reuse, dtype):
    outside = nn.Linear(1, 1)
    weight = outside.weight.detach().clone()

    def factory():
        return nn.Sequential(reuse(outside), nn.Linear(1, 1))

    with pytest.raises(ValueError, match=r"outside the factory: 0.weight, 0.bias\."):
        materialized(factory)
    model = ft.materialize(factory, seed=0, dtype=dtype, allow_foreign=True)
    assert same_bytes(model[0].weight, weight.to(dtype))
    assert same_bytes(outside.weight, weight)
    outside.requires_grad_(False)
    assert same_bytes(materialized(factory)[0].weight, weight)


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda m: m, "same model"),
        (lambda m: nn.Sequential(m).half(), "did not make"),
    ],
)
def test_a_factory_cannot_return_or_change_a_built_model(use, message):
    outside = nn.Sequential(nn.Linear(2, 2))
    with pytest.raises(ft.RecordingError, match=message):
        ft.record(lambda: use(outside))
    assert outside[0](torch.ones(2)).dtype == torch.float32


def test_a_random_operator_reads_its_operands_before_it_writes():
    model = materialized(holder(lambda: (x := torch.tensor([1.0, 0, 1])).bernoulli_(x)))
    assert model.w.tolist() == [1, 0, 1]


def test_init_has_the_fan_helpers_that_layers_call():
    assert ft.init._calculate_fan_in_and_fan_out(torch.empty(2, 3, 5)) == (15, 10)
    assert ft.init._calculate_correct_fan(torch.empty(2, 3, 5), "fan_out") == 10


@pytest.mark.parametrize("dtype", [torch.float32, torch.int64, torch.bool, torch.bfloat16])
def test_values_that_need_no_seed_work_as_numbers(dtype):
    def build():
        assert f"{torch.tensor(1.5):.2f} {torch.tensor(2)}" == "1.50 2"
        x = torch.arange(4).to(dtype)
        return torch.tensor([x.min(), x.max()])

    assert same_bytes(materialized(holder(build)).w, build())


@pytest.mark.parametrize("size", [5, 70_000])
@pytest.mark.parametrize("patches", [False, True])
def test_a_long_chain_of_steps_is_replayed(size, patches):
    def decayed(x):
        for _ in range(400):
            x = x * 0.999
            if patches:
                x[0] = 1
        return x

    model = materialized(holder(lambda: decayed(torch.randn(size))))
    assert same_bytes(model.w, decayed(sampled((size,), fx.Normal(), "w")))


@pytest.mark.parametrize("dtype", [torch.complex64, torch.float8_e4m3fn, torch.float8_e5m2])
def test_save_takes_every_dtype_of_the_format(dtype, tmp_path):
    def change(layer):
        layer.a, layer.b = nn.Buffer(torch.randn(5).to(dtype)), nn.Buffer(torch.ones(2).to(dtype))

    [path] = ft.record(layer_with(change)).save(tmp_path, seed=0)
    saved = load_file(path)
    assert same_bytes(saved["a"], sampled((5,), fx.Normal(), "a").to(dtype))
    assert same_bytes(saved["b"], torch.ones(2).to(dtype))


def test_a_wrapped_transformers_model_is_saved_as_a_bare_one(tmp_path):
    from transformers import GPT2Config, GPT2LMHeadModel

    def bare():
        return GPT2LMHeadModel(GPT2Config(n_layer=1, n_head=1, n_embd=4, vocab_size=8))

    ft.record(bare).save(tmp_path / "bare", seed=0)
    ft.record(lambda: torch.compile(bare(), backend="eager")).save(tmp_path / "wrapped", seed=0)
    for name in "config.json", "model.safetensors":
        assert (tmp_path / "wrapped" / name).read_bytes() == (tmp_path / "bare" / name).read_bytes()

"""A plan gives back the whole model, with its ties, by `fill`, `materialize` and `save`."""

import copy
import functools
import json

import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_model
from torch import nn
from torch.distributed.algorithms._checkpoint.checkpoint_wrapper import checkpoint_wrapper

import fillox as fx
import fillox.torch as ft
from tests.fillox.torch.factories import NORMAL, Tied, built
from tests.fillox.torch.oracle import differing, holder, rows, same_bytes, sampled, tensors


@pytest.mark.parametrize("start", ["meta", "to_empty", "real", "bfloat16", "wrapped"])
def test_fill_restores_everything_from_any_start(start):
    with torch.device("cpu" if start == "real" else "meta"):
        model = outer = Tied()
    dtype = torch.bfloat16 if start == "bfloat16" else None
    if start == "to_empty":
        model.to_empty(device="cpu").head.bias.no_decay = True
        assert model.head.weight is not model.embed.weight
    elif dtype:
        for child in model.children():
            child.to(dtype)
    elif start == "wrapped":
        outer = torch.compile(nn.DataParallel(checkpoint_wrapper(model)), backend="eager")
    assert ft.record(Tied).fill(outer, seed=4) is outer
    expected = ft.materialize(Tied, seed=4, dtype=dtype)
    assert differing(model, expected) == []
    for each in model, expected:
        assert each.head.weight is each.embed.weight
        assert each.head.bias.no_decay
        assert not each.embed.weight[2].any()
        assert torch.equal(each.loose, sampled((2,), fx.Uniform(), "loose", seed=4))
        assert torch.equal(each.listed[0], sampled((2,), fx.Uniform(), "listed.0", seed=4))
        each.module(each.embed(torch.tensor([[1, 3]])))[0].sum().backward()
        assert each.module.weight_ih_l0.grad.any()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: setattr(m, "extra", nn.Linear(1, 1)), "extra.weight"),
        (lambda m: setattr(m, "noise", torch.zeros(4)), "noise has shape"),
        (lambda m: setattr(m, "noise", torch.zeros(3).int()), "noise is torch.int32"),
        (lambda m: setattr(m.module, "bias_hh_l0", m.module.bias_ih_l0), "not in the plan"),
    ],
)
def test_fill_refuses_another_model_before_writing(change, message):
    model = Tied()
    change(model)
    before = model.embed.weight.clone()
    with pytest.raises((TypeError, ValueError), match=message):
        ft.record(Tied).fill(model, seed=0)
    assert torch.equal(model.embed.weight, before)


def test_tensors_that_share_memory_still_do():
    factory = holder(lambda: {"a": nn.Parameter(w := torch.randn(2, 3)), "b": nn.Parameter(w.t())})
    with torch.device("meta"):
        empty = factory()
    for model in ft.materialize(factory, seed=0), ft.record(factory).fill(empty, seed=0):
        model.a.data.add_(1)
        assert torch.equal(model.b.t(), sampled((2, 3), NORMAL, "a") + 1)


def test_parameter_subclasses_and_tensors_in_other_objects_become_real():
    class Marked(nn.Parameter):
        pass

    def factory():
        module = nn.Module()
        module.w, module.pair = Marked(torch.ones(2)), (torch.arange(3), "label")
        return module

    model = ft.materialize(factory, seed=0)
    assert (type(model.w), type(model.pair[0])) == (Marked, torch.Tensor)
    assert model.pair[0].tolist() == [0, 1, 2]


def test_a_tensor_cached_while_recording_is_still_usable():
    table = functools.cache(lambda: torch.arange(3.0) + 1)
    ft.record(holder(lambda: table() * 2))
    assert (table() * 2).tolist() == [2, 4, 6]
    assert built(lambda: table() * 3).w.tolist() == [3, 6, 9]


def test_a_huge_tensor_written_by_columns_is_recorded_without_visiting_its_elements():
    def build():
        weight = torch.empty(1 << 20, 1 << 20)
        weight[:, ::2].normal_()
        weight[:, 1::2] = 0
        return weight

    assert rows(ft.record(holder(build)))["w"] == (f"partly {NORMAL!r}", "reproducible")


def test_init_module_can_be_recorded():
    def factory():
        ft.init_module(model := Tied(), {"*": fx.Uniform(1, 2)}, seed=9)
        return model

    assert differing(ft.materialize(factory, seed=0), factory()) == ["noise"]


def test_save_writes_ties_once_and_plain_draws_by_rule(tmp_path):
    plan = ft.record(Tied)
    [path] = plan.save(tmp_path, seed=4, dtype=torch.float16)
    expected = ft.materialize(Tied, seed=4, dtype=torch.float16)
    loaded = ft.materialize(Tied, seed=5, dtype=torch.float16)
    load_model(loaded, path)
    assert differing(loaded, expected) == []
    with safe_open(path, "pt") as file:
        assert set(file.keys()) == set(tensors(expected)) - {"head.weight", "rates"}
        recipe = json.loads(file.metadata()["fillox.recipe"])["tensors"]
    assert (recipe["noise"]["rule"], recipe["noise"]["name"]) == (repr(NORMAL), "noise")
    with pytest.raises((ValueError, FileExistsError), match="force"):
        plan.save(tmp_path, seed=5)
    assert plan.save(tmp_path, seed=5, force=True) == [path]


def orthogonal_layers():
    layer = nn.utils.parametrizations.orthogonal(nn.Linear(2, 3))
    return nn.Sequential(layer, copy.deepcopy(layer), nn.BatchNorm1d(3))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_fill_adds_a_buffer_that_the_constructor_skips_on_meta(dtype):
    with torch.device("meta"):
        model = orthogonal_layers().to(dtype)
    ft.record(orthogonal_layers).fill(model, seed=0)
    expected = ft.materialize(orthogonal_layers, seed=0).to(dtype)
    assert list(model.state_dict()) == list(expected.state_dict())
    assert all(same_bytes(model[i].weight, expected[i].weight) for i in (0, 1))


def test_fill_adds_no_buffer_that_was_removed_or_if_it_refuses():
    plan, model = ft.record(orthogonal_layers), orthogonal_layers()
    model[2].running_mean = model[0].parametrizations.weight[0].base = None
    with pytest.raises(TypeError, match="seed"):
        plan.fill(model, seed=None)
    assert model[0].parametrizations.weight[0].base is None
    assert plan.fill(model, seed=0)[2].running_mean is None


@pytest.mark.parametrize("include_buffers", [False, True])
def test_accelerates_empty_weights_do_not_reach_the_recording(include_buffers):
    from accelerate import init_empty_weights

    expected = ft.materialize(Tied, seed=4)
    with init_empty_weights(include_buffers), init_empty_weights(include_buffers):
        plan, model = ft.record(Tied), Tied()
        made = ft.materialize(Tied, seed=4), plan.fill(model, seed=4)
        assert nn.Linear(1, 1).weight.is_meta
    assert [differing(each, expected) for each in made] == [[], []]
    assert model.head.weight is model.embed.weight


def test_empty_weights_inside_the_factory_are_reported_as_such():
    from accelerate import init_empty_weights

    with pytest.raises(ValueError, match="uninitialised: weight, bias"):
        ft.materialize(init_empty_weights()(lambda: nn.Linear(2, 2)), seed=0)


def test_a_buffer_that_a_sibling_declares_none_is_not_brought_back():
    def factory():
        return nn.Sequential(nn.BatchNorm1d(3, track_running_stats=False), nn.BatchNorm1d(3))

    model = factory()
    model[1].running_mean = None
    assert ft.record(factory).fill(model, seed=0)[1].running_mean is None


@pytest.mark.parametrize("makers", [(torch.zeros, torch.randn), (torch.randn, torch.zeros)])
def test_of_two_tensors_on_one_memory_the_later_has_its_way(makers):
    def factory():
        return nn.ParameterList([make(4) for make in makers])

    model, plan = factory(), ft.record(factory)
    model[1].data = model[0].data
    assert torch.equal(plan.fill(model, seed=0)[0], plan.fill(factory(), seed=0)[1])

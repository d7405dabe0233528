"""A `materialize`, `record` or `save` that fails leaves its caller's objects as they were."""

import contextlib
import copy
import functools
import random
import threading
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.utils import parametrizations

import fillox.torch as ft
from tests.fillox.torch.architectures import ARCHITECTURES
from tests.fillox.torch.oracle import differing, holder, tensors

either_way = pytest.mark.parametrize(
    "run", [ft.record, functools.partial(ft.materialize, seed=0)], ids=["record", "materialize"]
)


def snapshot(model):
    described = [(type(m), m.training, sorted(vars(m)), m._forward_hooks) for m in model.modules()]
    flags = [
        (name, id(x), type(x), x.requires_grad, x.grad, x.stride(), x.tolist(), vars(x))
        for name, x in tensors(model).items()
    ]
    return repr((model, described, flags, getattr(model, "config", None)))


def refused(change, model):
    change(model)
    return nn.Linear(2, 2) if torch.randn(()).item() else model


@either_way
@pytest.mark.parametrize(
    "change",
    [
        lambda m: m.append(nn.Linear(4, 2)),
        lambda m: m.insert(0, nn.Linear(4, 4)),
        lambda m: m.pop(1),
        lambda m: m.requires_grad_(False).eval(),
        lambda m: m.to("meta"),
        lambda m: m.half(),
        lambda m: setattr(m[0], "weight", nn.Parameter(torch.zeros(4, 4))),
        lambda m: setattr(m[0], "cache", torch.zeros(1)),
        lambda m: m.extras["list"].append(torch.zeros(1)),
        lambda m: m.extras["list"][0].requires_grad_(False),
        lambda m: setattr(m[0].bias, "grad", torch.zeros(4)),
        lambda m: setattr(m[0].bias, "no_decay", True),
        lambda m: m[0].bias.register_hook(lambda grad: grad * 0),
        lambda m: m[0].register_forward_hook(lambda *_: None),
        lambda m: m[1].running_mean.unsqueeze_(0),
        lambda m: setattr(m[0].weight, "data", m[0].weight.data.t()),
        lambda m: parametrizations.weight_norm(m[0]),
    ],
)
def test_a_model_is_as_it_was(run, change):
    model = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4))
    model.extras = {"list": [unregistered := nn.Linear(1, 1)]}
    twin, before = copy.deepcopy(model), snapshot(model)
    with pytest.raises(ft.RecordingError):
        run(lambda: refused(change, model))
    assert snapshot(model) == before
    assert model.extras == {"list": [unregistered]}
    assert unregistered.weight.requires_grad
    for each in model, twin:
        each.eval()(torch.ones(2, 4)).sum().backward()
    assert torch.equal(model[0].bias.grad, twin[0].bias.grad)


BASE = nn.Sequential(nn.Linear(4, 4))


def extend(model=None):
    return (BASE if model is None else model).append(nn.Linear(4, 2))


class Extending(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = extend()


class Builder(SimpleNamespace):
    def build(self):
        return self.parts["base"].append(nn.Linear(4, 2))


class Holder(nn.Module):
    def __init__(self):
        super().__init__()
        self.parts = SimpleNamespace(base=BASE)

    def build(self):
        return self.parts.base.append(nn.Linear(4, 2))


@either_way
@pytest.mark.parametrize(
    "factory",
    [
        extend,
        Extending,
        lambda: Extending(),
        lambda model=BASE: model.append(nn.Linear(4, 2)),
        functools.partial(nn.Sequential.append, BASE, nn.ReLU()),
        Builder(data=list(range(10**5)), parts={"base": BASE}).build,
        Builder(data=[[[i] for i in range(4000)] for _ in range(9)], parts={"base": BASE}).build,
        Holder().build,
    ],
)
def test_the_model_is_found_however_the_factory_refers_to_it(run, factory):
    # A recording that adds only a ReLU returns the same model. Other ones need allow_foreign.
    with contextlib.suppress(ft.RecordingError, ValueError):
        assert isinstance(run(factory), ft.Plan)
    assert len(BASE) == 1


def adds_lora(model):
    from peft import LoraConfig, get_peft_model

    return get_peft_model(model, LoraConfig(r=2, target_modules=["q_proj"]))


@pytest.mark.filterwarnings("ignore::UserWarning:peft")
@pytest.mark.parametrize("change", [adds_lora, lambda model: model.resize_token_embeddings(200)])
def test_a_loaded_model_is_as_it_was(change):
    model = ARCHITECTURES["llama"]().eval()
    before, logits = snapshot(model), model(torch.tensor([[1, 2]])).logits
    with pytest.raises(ft.RecordingError):
        ft.materialize(lambda: refused(change, model), seed=0)
    assert snapshot(model) == before
    assert torch.equal(model(torch.tensor([[1, 2]])).logits, logits)


def test_a_refusal_after_the_recording_undoes_it_too_but_success_does_not():
    base = nn.Linear(2, 2)
    factory = holder(lambda: (base.requires_grad_(False), torch.empty(2))[1])
    with pytest.raises(ValueError, match="uninitialised"):
        ft.materialize(factory, seed=0)
    assert base.weight.requires_grad
    ft.materialize(factory, seed=0, allow_uninitialized=True)
    assert not base.weight.requires_grad


def test_no_generator_is_advanced(monkeypatch):
    monkeypatch.setattr(threading, "active_count", lambda: 1)
    seed, numpys, torchs = np.random.default_rng(0), np.random.default_rng(1), torch.Generator()

    def draws():
        own = torch.rand(1, generator=torchs)
        return own + numpys.random() + random.random() + np.random.rand()

    def states():
        ours = [x.bit_generator.state for x in (seed, numpys)]
        return repr((ours, torchs.get_state().tolist(), random.getstate(), np.random.get_state()))

    before = states()
    with pytest.raises(ValueError, match="allow_foreign"):
        ft.materialize(holder(draws), seed=seed)
    assert states() == before


def test_global_generators_are_not_wound_back_under_another_thread():
    drawn, asked, done = [], threading.Event(), threading.Event()
    other = threading.Thread(
        target=lambda: (asked.wait(), drawn.append(random.random()), done.set())
    )

    def factory():
        asked.set()
        done.wait()
        raise KeyError

    other.start()
    with pytest.raises(KeyError):
        ft.record(factory)
    other.join()
    assert random.random() != drawn[0]


def test_a_refused_save_does_not_advance_its_seed(tmp_path):
    plan, seed = ft.record(lambda: nn.Linear(2, 2)), np.random.default_rng(0)
    plan.save(tmp_path, seed=0)
    with pytest.raises(FileExistsError):
        plan.save(tmp_path, seed=seed)
    assert seed.random() == np.random.default_rng(0).random()


def test_a_deep_copy_of_a_module_with_buffers_is_whole_and_its_own():
    outside = nn.BatchNorm1d(3)
    outside(torch.randn(5, 3))
    outside.first = nn.Buffer(outside.running_mean[:1])
    outside.running_var.label = ["kept"]
    before = snapshot(outside)

    def factory():
        twin = copy.deepcopy(outside)
        twin.running_mean.add_(1)
        return twin

    model = ft.materialize(factory, seed=0, allow_foreign=True)
    assert differing(model, factory()) == []
    assert model.running_var.label == ["kept"]
    assert model.first.data_ptr() == model.running_mean.data_ptr()
    assert snapshot(outside) == before

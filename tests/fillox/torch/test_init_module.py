import copy

import pytest
import torch
from torch import nn

import fillox as fx
from fillox.torch import init, init_module, record
from tests.fillox.torch.oracle import differing, sampled
from tests.support.advice import advised

NORMAL = fx.Normal()


@pytest.fixture
def model():
    layers = {"head": nn.Linear(4, 9), "embed": nn.Embedding(9, 4, padding_idx=-1)}
    model = nn.ModuleDict(layers | {"inner": nn.Linear(4, 4), "norm": nn.LayerNorm(4)})
    model.head.weight = model.embed.weight
    return model


def test_first_match_wins_and_ties_and_padding_rows_survive(model):
    rules = {
        "norm.*": None,
        (nn.Embedding, "weight"): NORMAL,
        (nn.Linear | nn.Conv2d, "weight"): fx.kaiming_normal(),
        "*.bias": fx.Constant(2),
    }
    assert init_module(nn.DataParallel(model), rules, seed=3) == {
        "head.weight": NORMAL,
        "head.bias": fx.Constant(2),
        "inner.weight": fx.kaiming_normal(),
        "inner.bias": fx.Constant(2),
        "norm.weight": None,
        "norm.bias": None,
    }
    assert model.head.weight is model.embed.weight
    assert torch.equal(model.head.weight[:8], sampled((9, 4), NORMAL, "head.weight", seed=3)[:8])
    assert not model.embed.weight[8].any()
    expected = sampled((4, 4), fx.kaiming_normal(), "inner.weight", seed=3)
    assert torch.equal(model.inner.weight, expected)
    assert (model.norm.bias.tolist(), model.inner.bias.tolist()) == ([0] * 4, [2] * 4)


@pytest.mark.parametrize(
    ("rules", "error", "message"),
    [
        ({"*.weight": NORMAL}, ValueError, "matches these parameters: head.bias"),
        ({"*.wieght": NORMAL, "*": NORMAL}, ValueError, "unused: '\\*.wieght'"),
        ({"*": NORMAL, "norm.bias": None}, ValueError, "unused: 'norm.bias'"),
        ({"*.bias": NORMAL, "*": fx.kaiming_normal()}, ValueError, "norm.weight: "),
        ({"*": fx.Normal}, TypeError, "Call it first"),
        ({nn.Linear: NORMAL}, TypeError, "Each key"),
        ({("Linear", "weight"): NORMAL}, TypeError, "Each key"),
        (NORMAL, TypeError, "rules must be a dict"),
    ],
)
def test_everything_is_checked_before_anything_is_written(model, rules, error, message):
    before = copy.deepcopy(model)
    with pytest.raises(error, match=message):
        init_module(model, rules, seed=0)
    assert differing(model, before) == []


def test_a_meta_parameter_is_named(model):
    model.norm.to("meta")
    with pytest.raises(ValueError, match=r"norm\.weight: .*meta device"):
        init_module(model, {"*": NORMAL}, seed=0)


@pytest.mark.parametrize(
    "fill",
    [
        lambda layer: init_module(layer, {"*": NORMAL}, seed=0),
        lambda layer: record(lambda: nn.Linear(4, 4)).fill(layer, seed=0),
        lambda layer: fx.fill(layer.bias, NORMAL, seed=0),
        lambda layer: init.normal_(layer.bias),
    ],
)
def test_a_parameter_that_zero_3_has_emptied_is_refused_until_it_is_gathered(fill):
    layer = nn.Linear(4, 4)
    weight = layer.weight.clone()
    layer.bias.ds_shape, layer.bias.data = layer.bias.shape, torch.empty(0)
    with advised("Fill it inside deepspeed.zero.GatheredParameters"):
        fill(layer)
    assert torch.equal(layer.weight, weight)
    layer.bias.data = torch.zeros(4)
    fill(layer)
    assert layer.bias.all()

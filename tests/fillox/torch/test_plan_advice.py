"""The advice about plans and `init_module` works."""

import pickle

import torch
from torch import nn

import fillox.torch as ft
from tests.fillox.torch.factories import NORMAL, Tied, keeping, linear, on_meta
from tests.fillox.torch.oracle import holder
from tests.support.advice import advised, follow, way_out


def refills(factory, model, **options):
    return lambda: ft.record(factory).fill(on_meta(model), seed=0, **options)


def tied_biases():
    model = nn.Sequential(linear(), linear())
    model[1].bias = model[0].bias
    return model


def numbered():
    layers = nn.ModuleList([linear(), linear()])
    for number, each in enumerate(layers):
        each.layer_idx = number
    return layers


def last_stage():
    (layers := numbered())[0] = None
    return layers


def initialises(rules):
    return lambda: ft.init_module(linear(), rules, seed=0)


test_plans = follow(
    way_out(
        "pass its name in the whole model as prefix=",
        refills(Tied, lambda: Tied().module),
        refills(lambda: Tied().module, lambda: Tied().module),
        refills(Tied, lambda: Tied().module, prefix="module"),
    ),
    way_out(
        "keeps a meta tensor only in a closure",
        refills(*[lambda: keeping(torch.ones(2), registered=False)] * 2),
        refills(*[lambda: keeping(torch.ones(2), registered=True)] * 2),
    ),
    way_out(
        "Tie them in the factory too",
        refills(lambda: nn.Sequential(linear(), linear()), tied_biases),
        refills(tied_biases, tied_biases),
    ),
    way_out(
        "set other layers to None",
        refills(numbered, lambda: numbered()[1:]),
        refills(numbered, last_stage),
    ),
    way_out(
        "Call record in each process",
        lambda: pickle.dumps(ft.record(Tied)),
        lambda: ft.record(pickle.loads(pickle.dumps(Tied))),
    ),
    way_out(
        "or None to leave them alone",
        initialises({"weight": NORMAL}),
        initialises({"weight": NORMAL, "bias": NORMAL}),
        initialises({"weight": NORMAL, "bias": None}),
    ),
    way_out(
        "Correct, move or remove them",
        initialises({"*": NORMAL, "bias": None}),
        initialises({"bias": None, "*": NORMAL}),
        initialises({"*": NORMAL}),
    ),
)


def test_a_tensor_that_cannot_be_saved_is_converted_in_the_factory(tmp_path):
    def save(dtype):
        return ft.record(holder(lambda: torch.ones(2).to(dtype))).save(tmp_path, seed=0)

    with advised("Convert it in the factory"):
        save(torch.complex128)
    assert save(torch.float32)

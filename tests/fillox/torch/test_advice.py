"""The advice about tensors and factories works."""

import copy
import functools
import warnings

import numpy as np
import pytest
import torch
from torch import nn
from torch.testing._internal.two_tensor import TwoTensor

import fillox as fx
import fillox.torch as ft
from tests.fillox.torch.factories import NORMAL, built, keeping, linear, on_meta
from tests.fillox.torch.oracle import differing, holder
from tests.support.advice import advised, follow, way_out

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit")


def fill(out):
    return fx.fill(out, NORMAL, seed=0)


def makes(factory, **options):
    return lambda: ft.materialize(factory, seed=0, **options)


def builds(build, **options):
    return makes(holder(build), **options)


def layer():
    return makes(linear)()


def after_running(module):
    module(torch.ones(3))
    return module


def inference_tensor():
    return torch.inference_mode()(torch.empty)(2)


def pair():
    return TwoTensor(torch.empty(2), torch.empty(2))


def resized(tensor, nbytes):
    tensor.untyped_storage().resize_(nbytes)
    return tensor


test_tensors = follow(
    way_out(
        "Fill a tensor of one of those",
        lambda: fill(torch.empty(2, dtype=torch.float8_e4m3fnuz)),
        lambda: fill(torch.empty(2)).to(torch.float8_e4m3fnuz),
    ),
    way_out(
        "Run the module once",
        lambda: fill(nn.LazyLinear(2).weight),
        lambda: fill(after_running(nn.LazyLinear(2)).weight),
    ),
    way_out(
        "Fill a dense tensor",
        lambda: fill(torch.eye(2).to_sparse()),
        lambda: fill(torch.eye(2)).to_sparse(),
    ),
    way_out(
        "Fill it under torch.inference_mode()",
        lambda: fill(inference_tensor()),
        lambda: torch.inference_mode()(fill)(inference_tensor()),
    ),
    way_out(
        "Give it some with to_empty",
        lambda: fill(on_meta(linear).weight),
        lambda: fill(on_meta(linear).to_empty(device="cpu").weight),
        lambda: ft.record(linear).fill(on_meta(linear), seed=0),
    ),
    way_out("and copy it in", lambda: fill(pair()), lambda: pair().copy_(fill(torch.empty(2)))),
    way_out(
        "outside the traced function",
        lambda: torch.jit.trace(lambda x: fill(x) * 2, torch.empty(2)),
        lambda: torch.jit.trace(lambda x: x * 2, fill(torch.empty(2))),
    ),
    way_out(
        "Fill it outside the transform",
        lambda: torch.vmap(fill)(torch.empty(2, 2)),
        lambda: torch.vmap(torch.sin)(fill(torch.empty(2, 2))),
    ),
    way_out(
        "while it holds its memory",
        lambda: fill(resized(torch.empty(2), 0)),
        lambda: fill(resized(resized(torch.empty(2), 0), 8)),
    ),
)


def written_beside(read):
    array = read(tensor := torch.zeros(2))
    return tensor.add_(len(array))


def assigned(tensor, data):
    tensor.data = data
    return tensor


def with_grad(module):
    module.bias.grad = torch.randn(2)
    return module


class Initialised(nn.Parameter):
    def __init__(self, data):
        self.tag = 1


class Made(nn.Parameter):
    def __new__(cls, data):
        parameter = super().__new__(cls, data)
        parameter.tag = 1
        return parameter


test_factories = follow(
    way_out("Pass lambda: Model", makes(linear()), makes(lambda: linear())),
    way_out("the same model each time", makes(linear().eval), makes(linear)),
    way_out(
        "Move this step to after",
        makes(lambda: linear().share_memory()),
        lambda: layer().share_memory(),
    ),
    way_out(
        "Use tensor operations in place of item()",
        builds(lambda: torch.ones(2) * torch.randn(()).item()),
        builds(lambda: torch.ones(2) * torch.randn(())),
        lambda: layer().bias[0].item(),
    ),
    way_out(
        "Call numpy().copy() instead",
        builds(lambda: written_beside(lambda x: x.numpy())),
        builds(lambda: written_beside(lambda x: x.numpy().copy())),
    ),
    way_out(
        "overlap or interleave",
        builds(lambda: torch.zeros(1).expand(3).normal_()),
        builds(lambda: torch.zeros(1).expand(3).clone().normal_()),
    ),
    way_out(
        "with a NumPy array. Clone it first",
        builds(lambda: torch.from_numpy(np.zeros(2)).normal_()),
        builds(lambda: torch.from_numpy(np.zeros(2)).clone().normal_()),
    ),
    way_out(
        "shares its memory through",
        builds(lambda: torch.zeros(2).view(torch.int32).fill_(1)),
        builds(lambda: torch.zeros(2).view(torch.int32).clone().fill_(1)),
    ),
    way_out(
        "Assign to .data instead",
        builds(lambda: torch.zeros(2).set_()),
        builds(lambda: assigned(torch.zeros(2), torch.zeros(0))),
    ),
    way_out(
        "Set its attributes in __new__",
        builds(lambda: Initialised(torch.ones(2))),
        lambda: built(lambda: Made(torch.ones(2))).w.tag,
    ),
    way_out(
        "Convert the tensor after the model is filled",
        builds(lambda: torch.ones(2).as_subclass(Made)),
        lambda: layer().weight.as_subclass(Made),
    ),
    way_out(
        "Script or trace the model after",
        makes(lambda: torch.jit.script(linear())),
        lambda: torch.jit.script(layer()),
        lambda: torch.jit.trace(layer(), torch.ones(2)),
    ),
    way_out(
        "or detach() it",
        makes(lambda: keeping(linear().bias * 2, registered=True)),
        makes(lambda: keeping((linear().bias * 2).detach(), registered=True)),
    ),
    way_out("The .grad of", makes(lambda: with_grad(linear())), lambda: with_grad(layer())),
    way_out(
        "only in a closure or another object",
        makes(lambda: keeping(torch.randn(2), registered=False)),
        lambda: makes(lambda: keeping(torch.randn(2), registered=True))().get().sum().item(),
    ),
    way_out(
        "Rename the tensor of that name",
        builds(lambda: {"w": torch.randn(2) + torch.randn(2), "w#1": torch.randn(2)}),
        builds(lambda: {"w": torch.randn(2) + torch.randn(2), "v": torch.randn(2)}),
    ),
    way_out(
        "pass allow_uninitialized=True",
        builds(lambda: torch.empty(2)),
        builds(lambda: torch.empty(2).normal_()),
        builds(lambda: torch.empty(2), allow_uninitialized=True),
    ),
    way_out(
        "Draw from torch's global generator",
        builds(lambda: torch.tensor(np.random.rand(2))),
        builds(lambda: torch.rand(2)),
        builds(lambda: torch.tensor(np.random.rand(2)), allow_foreign=True),
    ),
    way_out("use record", makes(linear, device="meta"), lambda: ft.record(linear)),
)


@pytest.mark.parametrize("outside", [linear, lambda: nn.BatchNorm1d(2)])
def test_a_module_from_outside_is_built_inside_or_copied(outside):
    base = nn.Sequential(outside())
    before = copy.deepcopy(base)

    def converted(module):
        return module.double()

    def extended(module):
        return nn.Sequential(module.append(linear()))

    def initialised(module):
        nn.init.normal_(module[0].weight)
        return nn.Sequential(module)

    with advised("converts or replaces the data"):
        makes(lambda: converted(base))()
    with advised("Build the whole model inside the factory"):
        makes(lambda: initialised(base))()
    with advised("Build them inside the factory, or pass allow_foreign=True"):
        makes(lambda: nn.Sequential(base))()
    assert makes(lambda: nn.Sequential(base), allow_foreign=True)()[0] is base
    for change in converted, extended, initialised:
        makes(lambda change=change: change(nn.Sequential(outside())))()
        model = makes(lambda change=change: change(copy.deepcopy(base)), allow_foreign=True)()
        assert torch.equal(list(model.parameters())[1].float(), base[0].bias)
    assert differing(base, before) == []


def test_a_container_from_outside_is_copied_in_the_factory():
    outside = [nn.Parameter(torch.ones(2))]

    def factory(kept):
        module = nn.Module()
        module.weight, module.kept = kept[0], kept
        return module

    options = {"allow_foreign": True, "dtype": torch.float64}
    with advised("Copy the container in the factory"):
        makes(lambda: factory(outside), **options)()
    assert makes(lambda: factory(list(outside)), **options)().kept[0].dtype == torch.float64


def test_the_model_is_changed_in_place_of_a_recorded_tensor():
    table = functools.cache(lambda: torch.zeros(2))
    ft.record(holder(table))
    with advised("Change the model that materialize returns"):
        table().add_(1)
    assert built(table).w.add_(1).tolist() == [1, 1]


def test_equal_tensors_come_from_copying_and_not_from_a_seed():
    with warnings.catch_warnings(action="error"):
        with advised("For equal tensors, use copy_"):
            built(lambda: {name: (torch.manual_seed(0), torch.randn(2))[1] for name in "ab"})
        model = built(
            lambda: {
                "a": (a := torch.randn(2)),
                "b": torch.empty(2).copy_(a),
                "c": copy.deepcopy(a),
            }
        )
    assert model.a.tolist() == model.b.tolist() == model.c.tolist()


def test_a_deprecated_initialiser_names_its_successor():
    with warnings.catch_warnings(action="error"):
        with advised("is deprecated, as in torch. Use"):
            ft.init.normal(torch.empty(2))
        assert ft.init.normal_(torch.zeros(2)).all()

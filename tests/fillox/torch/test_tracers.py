"""Under any of torch's tracers, a fill gives the eager values or is refused. It is never lost."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils.flop_counter import FlopCounterMode

import fillox as fx
import fillox.torch as ft

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit", "ignore::torch.jit.TracerWarning")
LAYER = nn.Linear(4, 4).requires_grad_(False)


def fills_its_input(x):
    return fx.fill(x, fx.Normal(), seed=1) * 2


def fills_a_new_tensor(x):
    return x + fx.fill(torch.empty_like(x), fx.Normal(), seed=1)


def initialises(x):
    return x + ft.init.normal_(torch.empty_like(x))


def initialises_a_module(x):
    ft.init_module(LAYER, {"*": fx.Normal()}, seed=0)
    return LAYER(x)


def fills_an_array(x):
    column = fx.fill(np.zeros((4, 2), np.float32)[:, 0], fx.Uniform(), seed=1)
    return x + torch.from_numpy(column + fx.sample((4, 4), fx.orthogonal(), seed=1))


class Calling(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


TRACERS = {
    "make_fx": lambda f, x: make_fx(f)(x),
    "make_fx before dispatch": lambda f, x: make_fx(f, pre_dispatch=True)(x),
    "make_fx on fake tensors": lambda f, x: make_fx(f, tracing_mode="fake")(x),
    "export": lambda f, x: torch.export.export(Calling(f), (x,), strict=False).module(),
    "jit": lambda f, x: torch.jit.trace(f, x, check_trace=False),
}
ON_TENSORS = [fills_its_input, fills_a_new_tensor, initialises, initialises_a_module]


def assert_as_eager(traced, function):
    results = []
    for each in traced, function:
        torch.manual_seed(0)
        results.append(each(torch.ones(4)))
    assert torch.equal(*results)


@pytest.mark.parametrize("function", ON_TENSORS)
@pytest.mark.parametrize("tracer", TRACERS)
def test_a_graph_that_would_lack_the_fill_is_refused(tracer, function):
    example, state = torch.zeros(4), torch.get_rng_state()
    with pytest.raises(ValueError, match="cannot be traced"):
        TRACERS[tracer](function, example)
    assert not example.any()
    assert torch.equal(torch.get_rng_state(), state)


def test_a_symbolic_proxy_is_not_taken_for_a_cuda_array():
    with pytest.raises(TypeError, match="got Proxy"):
        torch.fx.symbolic_trace(fills_its_input)


@pytest.mark.parametrize("tracer", TRACERS)
def test_an_array_is_a_constant_of_the_graph(tracer):
    assert_as_eager(TRACERS[tracer](fills_an_array, torch.zeros(4)), fills_an_array)


@pytest.mark.parametrize("function", [*ON_TENSORS, fills_an_array])
def test_compiled_code_runs_the_fill_between_its_graphs(function):
    assert_as_eager(torch.compile(function, backend="aot_eager"), function)


def test_a_mode_that_only_watches_is_no_tracer():
    def counted(x):
        with FlopCounterMode(display=False):
            return fills_a_new_tensor(x)

    assert_as_eager(counted, fills_a_new_tensor)

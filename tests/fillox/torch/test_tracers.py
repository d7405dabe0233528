"""Under any of torch's tracers, a fill gives the eager values or is refused. It is never lost."""

import contextlib
import io

import numpy as np
import pytest
import torch
from torch import nn
from torch._dynamo.testing import CompileCounterWithBackend
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils.flop_counter import FlopCounterMode

import fillox as fx
import fillox.torch as ft
from fillox._untraced import tracing
from tests.support.advice import advised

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


@pytest.fixture(autouse=True)
def _fresh_compiler():
    torch.compiler.reset()


@pytest.mark.parametrize("function", ON_TENSORS)
@pytest.mark.parametrize("tracer", TRACERS)
def test_a_graph_that_would_lack_the_fill_is_refused(tracer, function, monkeypatch):
    if function in ON_TENSORS[:2] and tracer != "jit":
        # As before fillox.torch is imported.
        monkeypatch.setattr(tracing, "emit", None)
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
@pytest.mark.parametrize("emit", [tracing.emit, None], ids=["operators", "no operators"])
@pytest.mark.sampled(2)
def test_compiled_code_runs_the_fill_in_or_between_its_graphs(function, emit, monkeypatch):
    monkeypatch.setattr(tracing, "emit", emit)
    assert_as_eager(torch.compile(function, backend="aot_eager"), function)


def test_a_mode_that_only_watches_is_no_tracer():
    def counted(x):
        with FlopCounterMode(display=False):
            return fills_a_new_tensor(x)

    assert_as_eager(counted, fills_a_new_tensor)


class Narrow:
    def resolve(self, shape):
        return fx.Normal(0, float(np.sqrt(2 / np.prod(shape))))


RANGES = [range(4), range(4, 8), range(0, 8, 2)]
ROW, STREAM = fx.Categorical([1, 2, 3]), fx.Stream(2**127 + 5, 7, "ars")


def every_argument(x):
    def fill(rule, seed=1, **options):
        return fx.fill(torch.empty_like(x), rule, seed=seed, **options)

    fx.add(x[1:], fx.Uniform(-1, 1), seed=2**100 + 3, name="é", scale=0.5)
    return torch.stack(
        [
            x,
            fill(fx.kaiming_normal(layout=fx.Axes(0, 1)), name=7, threads=1),
            fill(fx.TruncatedNormal(low=-1, high=float("inf")), fx.Stream(3)),
            fill(fx.compat.caffe.xavier()),
            fill(fx.Normal(), shape=(9, 3, 8), index=(2, ..., slice(None, None, 2))),
            fill(fx.Normal(), name=2**64, shape=(9, 4), index=range(-1, 4, 2)),
            fill(fx.Normal(fx.Local(x), x[0].abs()), shape=(3, 4), index=[2, 0, 1]),
            fill(ROW, STREAM),
            fx.fill(torch.empty(4, 3), fx.orthogonal(), seed=1).t(),
        ]
    )


def adds_noise(x):
    return fx.add(x, fx.Normal(), seed=1)


def exported_and_reloaded(function, example):
    program = torch.export.export(Calling(function), (example,), strict=False)
    torch.export.save(program.run_decompositions(), file := io.BytesIO())
    return torch.export.load(io.BytesIO(file.getvalue())).module()


def whole_graph(**options):
    return lambda f, _: torch.compile(f, fullgraph=True, **{"backend": "aot_eager"} | options)


GRAPHS = {name: tracer for name, tracer in TRACERS.items() if name != "jit"} | {
    "symbolic": lambda f, x: make_fx(f, tracing_mode="symbolic")(x),
    "saved": exported_and_reloaded,
    "compile": whole_graph(),
    "dynamic": whole_graph(dynamic=True),
    "inductor": whole_graph(backend="inductor"),
}


@pytest.mark.parametrize("tracer", GRAPHS)
@pytest.mark.sampled(2)
def test_a_whole_graph_gives_the_eager_bytes(tracer):
    # Inductor would take many seconds to compile the other function's arithmetic.
    function = adds_noise if tracer == "inductor" else every_argument
    traced = GRAPHS[tracer](function, torch.ones(3, 4))
    ours, eager = torch.arange(12.0).view(3, 4), torch.arange(12.0).view(3, 4)
    assert torch.equal(traced(ours), function(eager))
    assert torch.equal(ours, eager)


def test_a_strict_export_runs_or_is_refused_but_never_loses_a_fill():
    def export(function):
        return torch.export.export(Calling(function), (torch.ones(4),), strict=True).module()

    def reads_numpy(x):
        return fx.fill(x + 9, ROW, seed=0)

    assert_as_eager(export(fills_a_new_tensor), fills_a_new_tensor)
    with contextlib.suppress(torch._dynamo.exc.Unsupported):
        assert_as_eager(export(reads_numpy), reads_numpy)


def test_a_new_seed_name_or_index_at_each_step_does_not_compile_again():
    def step(x, seed, number):
        return fx.add(x, fx.Normal(), seed=seed, name=number, shape=(99, 4), index=number)

    counter = CompileCounterWithBackend("aot_eager")
    compiled = torch.compile(step, fullgraph=True, backend=counter)
    for number, seed in enumerate([2, 3, 4, 2**40, 2**63 + 1, 2**128 - 1, 5], start=2):
        assert torch.equal(compiled(torch.ones(4), seed, number), step(torch.ones(4), seed, number))
    assert counter.frame_count == 2
    for seed in -1, 2**128:
        with pytest.raises(ValueError, match="seed must be an int from"):
            compiled(torch.ones(4), seed, 3)


@pytest.mark.parametrize(
    "draw",
    [
        lambda x, i: fx.fill(x.double()[: 1 + i], Narrow(), seed=0),
        lambda x, i: fx.fill(x.clone(), fx.Normal(), seed=0, shape=9, index=RANGES[i]),
        lambda x, i: fx.fill(x.cfloat().conj().imag, fx.Normal(), seed=i) + 0,
    ],
    ids=["a user's rule", "a range", "a negated view"],
)
def test_what_ran_between_graphs_in_release_1_0_gives_the_same(draw):
    compiled, x = torch.compile(draw, backend="aot_eager"), torch.ones(4)
    for i in range(3):
        assert torch.equal(compiled(x, i), draw(x, i))


def test_make_fx_takes_a_users_rule():
    def draw(x):
        return fx.fill(x.clone(), Narrow(), seed=0)

    assert_as_eager(make_fx(draw)(torch.ones(4)), draw)


def test_another_rule_is_not_taken_for_the_compiled_one():
    def draw(rule):
        return fx.fill(torch.empty(4), rule, seed=0)

    compiled = whole_graph()(draw, None)
    for rule in fx.Normal(0, 1), fx.Normal(0, 2), fx.Normal(0, 3), fx.Uniform(0, 3):
        assert torch.equal(compiled(rule), draw(rule))


def test_gradients_pass_through_added_noise_as_they_do_eagerly():
    def loss(weight):
        return fx.add(weight * 3, fx.Normal(), seed=1).square().sum()

    weight = torch.ones(4, requires_grad=True)
    grads = [torch.autograd.grad(f(weight), weight)[0] for f in (whole_graph()(loss, None), loss)]
    assert torch.equal(*grads)


def test_a_generator_as_the_seed_is_never_fixed_in_a_graph():
    generator = np.random.default_rng(0)

    def draw(x):
        return fx.fill(x.clone(), fx.Normal(), seed=generator)

    with advised("after which make_fx and export take"):
        make_fx(draw)(torch.ones(4))
    compiled = torch.compile(draw, backend="aot_eager")
    assert not torch.equal(compiled(torch.ones(4)), compiled(torch.ones(4)))
    assert_as_eager(make_fx(fills_its_input)(torch.ones(4)), fills_its_input)


@pytest.mark.parametrize("generator", ["philox", "ars"])
def test_a_call_that_an_exported_program_stores_keeps_its_meaning(generator):
    out, rates = torch.ones(2), torch.tensor([3.0, 50.0])
    selection = [9, 8], ["int", "int::int"], [4, 1, 4], []
    stream = [5, 0, 1, 0], 7, generator, "", 3
    torch.ops.fillox.add(out, "Poisson()", ["Local lam"], [rates], *stream, *selection, None, 2.0)
    options = {"seed": fx.Stream(2**64 + 5, 7, generator), "name": "3", "index": np.s_[4, 1::4]}
    assert (out.numpy() == 1 + 2 * fx.sample((9, 8), fx.Poisson(fx.Local(rates)), **options)).all()

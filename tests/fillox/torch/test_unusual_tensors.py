"""Wrapper subclasses, lazy modules, complex views, branches, and fillox inside a factory."""

import copy

import numpy as np
import pytest
import torch
import transformers as hf
from safetensors.torch import load_file
from torch import nn
from torch.nn.utils import parametrizations

import fillox as fx
import fillox.torch as ft
from tests.fillox.torch.architectures import ARCHITECTURES, DECODER, ENCODER
from tests.fillox.torch.factories import NORMAL, built, on_meta
from tests.fillox.torch.oracle import differing, executed, holder, same_bytes, sampled, tensors
from tests.support.advice import advised


def assert_as_really_run(factory):
    plan, expected = executed(factory)
    assert differing(ft.materialize(factory, seed=0), expected) == []
    assert differing(plan.fill(factory(), seed=0), expected) == []
    return plan


def layers():
    return nn.Sequential(nn.Linear(16, 32), nn.Linear(32, 16))


def in_float8(model):
    float8 = pytest.importorskip("torchao.float8")
    config = float8.Float8LinearConfig(enable_fsdp_float8_all_gather=True, emulate=True)
    return float8.convert_to_float8_training(model, config=config)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("recorded", [layers, lambda: in_float8(layers())], ids=["plain", "float8"])
def test_torchaos_float8_weights_get_the_plain_models_bytes_and_train(recorded, dtype, tmp_path):
    plan, expected = ft.record(recorded), ft.materialize(layers, seed=0, dtype=dtype)
    models = [
        plan.fill(in_float8(on_meta(layers).to(dtype)), seed=0),
        plan.fill(in_float8(layers().to(dtype)), seed=0),
        ft.materialize(lambda: in_float8(layers()), seed=0, dtype=dtype),
        ft.materialize(lambda: in_float8(layers()).to(dtype), seed=0),
    ]
    for model in models:
        weight = model[0].weight
        assert type(weight).__name__ == "WeightWithDynamicFloat8CastTensor"
        assert (isinstance(weight, nn.Parameter), weight.dtype, weight.is_cpu) == (
            True,
            dtype,
            True,
        )
        assert same_bytes(weight._tensor, expected[0].weight)
        model(torch.ones(16, 16, dtype=dtype)).sum().backward()
        torch.optim.SGD(model.parameters(), lr=1).step()
        assert not same_bytes(weight._tensor, expected[0].weight)
    [path] = plan.save(tmp_path, seed=0, dtype=dtype)
    assert same_bytes(load_file(path)["1.weight"], expected[1].weight)


def test_a_wrapper_is_filled_by_every_call_and_autograd_sees_it():
    model = in_float8(layers())
    loss = (model[0].weight * model[0].weight).sum()
    fx.add(fx.fill(model[0].weight, fx.Constant(1), seed=0), NORMAL, seed=0)
    assert torch.equal(model[0].weight._tensor, 1 + sampled((32, 16), NORMAL, ""))
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()

    def factory():
        model = in_float8(layers())
        ft.init_module(model, {"*": NORMAL}, seed=1)
        ft.init.normal_(model[0].weight)
        return model

    for model in factory(), ft.materialize(factory, seed=0):
        assert torch.equal(model[1].weight._tensor, sampled((16, 32), NORMAL, "1.weight", seed=1))
    assert torch.equal(model[0].weight._tensor, sampled((32, 16), NORMAL, "0.weight"))


def run_once(model, *shape, dtype=torch.float32):
    model.eval()(torch.zeros(shape, dtype=dtype))
    return model


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_lazy_modules_that_have_run_get_the_weights_of_sized_ones(dtype):
    def lazy():
        model = nn.Sequential(
            nn.LazyConv1d(4, 2), nn.LazyBatchNorm1d(), copy.deepcopy(nn.LazyLinear(5))
        )
        return run_once(model.to(dtype), 2, 3, 7, dtype=dtype)

    def sized():
        options = {"dtype": dtype}
        return nn.Sequential(
            nn.Conv1d(3, 4, 2, **options), nn.BatchNorm1d(4, **options), nn.Linear(6, 5, **options)
        )

    expected, plan = ft.materialize(sized, seed=0), ft.record(lazy)
    with torch.device("meta"):
        assert ft.record(lazy).tensors == plan.tensors
    for model in (
        ft.materialize(lazy, seed=0),
        plan.fill(lazy(), seed=0),
        plan.fill(on_meta(lazy), seed=0),
    ):
        assert differing(model, expected) == []
        assert [type(x) for x in model] == [type(x) for x in expected]
        assert [type(x) for x in tensors(model).values()] == [
            type(x) for x in tensors(expected).values()
        ]
        model(torch.ones(2, 3, 7, dtype=dtype)).sum().backward()
        assert model[2].bias.grad.tolist() == [8] * 5


def test_a_lazy_module_needs_its_run_and_one_from_outside_is_left_alone():
    outside = nn.LazyLinear(2)
    with advised("Make a lazy module in the factory and run it once"):
        ft.record(lambda: nn.LazyLinear(2))
    with pytest.raises(ft.RecordingError):
        ft.record(lambda: run_once(outside, 3))
    assert run_once(outside, 4).weight.shape == (2, 4)
    assert ft.materialize(lambda: run_once(nn.LazyLinear(2), 3), seed=0).weight.shape == (2, 3)
    ft.record(lambda: nn.Linear(3, 2))


def by_components():
    z = torch.empty(3, 4, dtype=torch.complex64)
    z.real.normal_()
    z.imag.uniform_()
    return z


def through_both_views():
    pairs = torch.randn(4, 3, 2)
    z, other = torch.view_as_complex(pairs[1:]), torch.view_as_complex(pairs)
    again = torch.view_as_real(z)
    z[0] *= 2
    pairs[2, :, 0] = 5
    again[2].uniform_()
    return {"pairs": pairs, "z": z, "other": other.t(), "again": again + 0}


@pytest.mark.parametrize("build", [by_components, through_both_views])
def test_a_write_through_a_complex_view_is_seen_by_the_others(build):
    assert_as_really_run(holder(build))


def test_complex_weights_by_components_are_reproducible_and_can_widen():
    plan = ft.record(holder(by_components))
    assert plan.tensors["w"].status == "reproducible"
    wide = plan.fill(holder(lambda: torch.empty(3, 4, dtype=torch.complex128))(), seed=0)
    assert torch.equal(wide.w.imag, sampled((3, 4), fx.Uniform(), "w#1").double())


def test_llama_4_with_its_complex_table_is_built():
    text = DECODER | {"head_dim": 16, "num_local_experts": 2, "intermediate_size_mlp": 8}
    vision = ENCODER | {"image_size": 28, "projector_input_dim": 8, "projector_output_dim": 8}
    config = hf.Llama4Config(text_config=text, vision_config=vision)
    assert_as_really_run(lambda: hf.Llama4ForConditionalGeneration(config))


def resized(name, size):
    model = ARCHITECTURES[name]()
    model.resize_token_embeddings(size)
    return model


@pytest.mark.parametrize(
    "factory",
    [
        lambda: resized("gpt2", 104),
        lambda: resized("llama", 104),
        lambda: parametrizations.orthogonal(nn.Linear(3, 3)),
        holder(lambda: torch.distributions.Normal(torch.randn(3), torch.rand(3) + 1).sample()),
        holder(
            lambda: w if torch.equal(w := torch.randn(3), w) and w.isfinite().all().item() else None
        ),
    ],
    ids=["tied embedding", "embedding and head", "orthogonal", "validation", "equal"],
)
def test_a_branch_that_no_seed_changes_is_taken(factory):
    assert_as_really_run(factory)


def rejecting(size, bound):
    w = torch.randn(size)
    while (w.abs() > bound).any():
        w = torch.where(w.abs() > bound, torch.randn(size), w)
    return w


@pytest.mark.parametrize(
    "build",
    [lambda: rejecting(9, 2), lambda: torch.ones(2) * (1 if torch.rand(()) < 1e-9 else 2)],
    ids=["loop", "nameless draw"],
)
def test_a_branch_that_the_seed_changes_is_refused(build):
    with advised("Use torch.where in place of the if"):
        ft.record(holder(build))
    assert built(lambda: torch.where((w := torch.randn(9)).abs() > 2, 0, w)).w.abs().max() <= 2


def test_a_branch_on_a_large_tensor_is_checked_for_each_seed():
    factory = holder(lambda: w if (w := torch.randn(20_000))[0] > 0 else -w)
    plan, refused = ft.record(factory), 0
    for seed in range(12):
        model = on_meta(holder(lambda: torch.empty(20_000)))
        try:
            plan.fill(model, seed=seed)
        except ft.RecordingError:
            refused += model.w.is_meta
        else:
            assert model.w[0] > 0
    assert 0 < refused < 12


def seeded():
    def filled(rule, *shape, dtype=torch.float32, **options):
        return fx.fill(torch.empty(shape, dtype=dtype), rule, seed=7, name="own", **options)

    columns = torch.zeros(4, 6)
    fx.fill(columns[:, 1::2], fx.xavier_uniform(), seed=1)
    walk = torch.ones(5, dtype=torch.bfloat16)
    for step in range(100):
        fx.add(walk, NORMAL, seed=1, name=step, scale=0.1)
    return {
        "plain": filled(fx.kaiming_normal(), 4, 6),
        "rows": filled(NORMAL, 2, 6, shape=(9, 6), index=np.s_[3:5]).t(),
        "scattered": filled(fx.sparse(0.5), 2, shape=(4, 9), index=np.s_[1, [7, 2]])[1:],
        "complex": filled(fx.kaiming_uniform(), 3, 2, dtype=torch.complex64)[1],
        "arrays": fx.add(filled(fx.Poisson(np.arange(3.0)), 3), fx.Normal(np.ones(3)), seed=2),
        "columns": columns,
        "walk": walk,
    }


def test_fill_and_add_in_a_factory_store_what_they_do_outside():
    assert differing(built(seeded), holder(seeded)()) == []
    listed = ft.record(holder(seeded)).tensors
    assert [name for name, x in listed.items() if x.status != "reproducible"] == ["arrays"]
    noisy = built(lambda: fx.add(torch.randn(5), NORMAL, seed=1))
    assert torch.equal(noisy.w, sampled((5,), NORMAL, "w") + sampled((5,), NORMAL, "", seed=1))
    with pytest.raises(ValueError, match="foreign"):
        built(lambda: fx.fill(torch.empty(2), NORMAL, seed=fx.random_seed()))


def test_a_plan_does_not_hold_what_fillox_filled():
    def huge():
        layer = nn.Linear(1 << 20, 1 << 20)
        ft.init_module(layer, {"weight": fx.kaiming_normal(), "bias": None}, seed=3)
        return layer

    row = nn.ParameterDict({"weight": torch.empty(1 << 20)})
    ft.record(huge).fill(row, seed=0, parts={"weight": -1})
    expected = fx.sample((1 << 20,) * 2, fx.kaiming_normal(), seed=3, name="weight", index=-1)
    assert np.array_equal(row.weight.detach(), expected)


def test_another_dtype_converts_what_fillox_filled_as_in_release_1_0():
    model = built(lambda: nn.Parameter(fx.fill(torch.empty(9), NORMAL, seed=1)), dtype="float64")
    assert torch.equal(model.w, sampled((9,), NORMAL, "", seed=1).double())

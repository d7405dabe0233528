"""Ranks that hold plain slices, or their own experts, get the bytes of one process."""

import warnings

import numpy as np
import pytest
import torch
from torch import nn

import fillox as fx
import fillox.torch as ft
from tests.fillox.torch.factories import Tied, linear, on_meta
from tests.fillox.torch.oracle import holder, same_bytes, tensors
from tests.support.advice import advised

pytestmark = pytest.mark.filterwarnings("error")


def kinds():
    padded = torch.randn(6, 8)
    padded[2] = 0
    return {
        "drawn": torch.rand(6, 8),
        "padded": padded,
        "scaled": torch.randn(6, 8) * 0.02,
        "by_torch": torch.randn(6, 8).exp().cumsum(0),
        "orthogonal": nn.init.orthogonal_(torch.empty(6, 8)),
        "seeded": fx.fill(torch.empty(6, 8), fx.kaiming_normal(), seed=3),
        "constant": torch.ones(6, 8),
    }


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(
    "index",
    [np.s_[:3], np.s_[:, 4:], np.s_[2], np.s_[[0, 1, 4], 1::2], np.s_[..., :0], np.s_[1, 2]],
)
def test_a_part_equals_that_slice_of_the_whole(index, dtype):
    plan = ft.record(holder(kinds))
    whole = tensors(plan.fill(holder(kinds)().to(dtype), seed=4))
    shard = holder(
        lambda: {k: torch.empty_like(x[index], device="meta") for k, x in whole.items()}
    )()
    plan.fill(shard, seed=4, parts={"*": index})
    assert [
        name for name, x in tensors(shard).items() if not same_bytes(x, whole[name][index])
    ] == []


def mlp(width=8):
    return nn.ModuleDict({"up": nn.Linear(4, width), "down": nn.Linear(width, 4)})


def test_tensor_parallel_ranks_compute_what_one_process_does():
    plan, whole = ft.record(mlp), ft.materialize(mlp, seed=0)
    ranks = []
    for cut in np.s_[:4, 4:]:
        with advised("give its index in parts="):
            plan.fill(on_meta(lambda: mlp(4)), seed=0)
        parts = {"up.*": cut, "down.weight": np.s_[:, cut]}
        ranks.append(plan.fill(on_meta(lambda: mlp(4)), seed=0, parts=parts))
    for name, axis in ("up.weight", 0), ("up.bias", 0), ("down.weight", 1):
        joined = torch.cat([x.get_parameter(name) for x in ranks], axis)
        assert torch.equal(joined, whole.get_parameter(name))
    assert all(torch.equal(x.down.bias, whole.down.bias) for x in ranks)


def test_a_tie_takes_the_part_of_any_of_its_names():
    model = nn.ModuleDict({"embed": nn.Embedding(3, 4), "head": nn.Linear(4, 3, bias=False)})
    model.head.weight = model.embed.weight
    plan = ft.record(Tied)
    plan.fill(model, seed=0, parts={"head.weight": np.s_[1:4]})
    assert torch.equal(model.embed.weight, ft.materialize(Tied, seed=0).embed.weight[1:4])
    with pytest.raises(ValueError, match="has another part"):
        plan.fill(model, seed=0, parts={"head.weight": np.s_[1:4], "embed.weight": np.s_[:3]})
    model.head.weight = nn.Parameter(torch.empty(3, 4))
    with pytest.warns(UserWarning, match="cannot be tied"):
        plan.fill(model, seed=0, parts={"head.weight": np.s_[1:4], "embed.weight": np.s_[:3]})
    assert torch.equal(model.head.weight[:2], model.embed.weight[1:])


def experts(count=4):
    return nn.ModuleDict(
        {"gate": linear(), "experts": nn.ModuleList(linear() for _ in range(count))}
    )


def shifted(by):
    def rename(name):
        steps = name.split(".")
        return ".".join(str(int(x) + by) if x.isdigit() else x for x in steps)

    return rename


def test_local_experts_are_warned_of_and_then_renamed():
    plan, whole = ft.record(experts), ft.materialize(experts, seed=0)
    with advised("Say which they are with rename="):
        plan.fill(on_meta(lambda: experts(2)), seed=0)
    for first in 0, 2:
        rank = plan.fill(on_meta(lambda: experts(2)), seed=0, rename=shifted(first))
        assert torch.equal(rank.experts[1].weight, whole.experts[first + 1].weight)
        assert torch.equal(rank.gate.weight, whole.gate.weight)
    (holes := on_meta(experts)).experts[0] = None
    assert torch.equal(plan.fill(holes, seed=0).experts[1].bias, whole.experts[1].bias)
    plan.fill(experts(2), seed=0, only="gate.*")


@pytest.mark.parametrize(
    "hold", [lambda x: nn.Sequential(*x), lambda x: nn.ModuleDict(x.named_children())]
)
def test_experts_in_other_numbered_containers_are_warned_of(hold):
    with pytest.warns(UserWarning, match="2 of 4"):
        ft.record(lambda: hold(experts().experts)).fill(hold(experts(2).experts), seed=0)


def test_names_are_the_models_own_and_the_prefix_comes_last():
    plan, whole = ft.record(experts), ft.materialize(experts, seed=0)
    local = nn.ModuleList([linear(), nn.Linear(2, 1)])
    plan.fill(local, seed=0, prefix="experts", rename=shifted(2), only="1.*", parts={"1.*": [1]})
    assert torch.equal(local[1].weight, whole.experts[3].weight[1:])


def test_stacked_experts_go_to_separate_modules():
    stacked = holder(lambda: torch.randn(4, 2, 2))
    plan, local = ft.record(stacked), nn.ModuleList(nn.Linear(2, 2, bias=False) for _ in range(2))
    with advised("They need other names, or other parts"):
        plan.fill(local, seed=0, rename=lambda _: "w", parts={"*": 2})
    plan.fill(local, seed=0, rename=lambda _: "w", parts={"0.weight": 2, "1.weight": 3})
    assert torch.equal(
        torch.stack([x.weight for x in local]), ft.materialize(stacked, seed=0).w[2:]
    )


def test_layers_that_know_their_numbers_need_no_warning():
    def layers():
        every = experts().experts
        for number, layer in enumerate(every):
            layer.layer_idx = number
        return every

    plan, whole = ft.record(layers), ft.materialize(layers, seed=0)
    assert torch.equal(plan.fill(layers()[:2], seed=0)[1].bias, whole[1].bias)
    assert torch.equal(plan.fill(layers()[2:], seed=0, rename=shifted(2))[1].bias, whole[3].bias)


@pytest.mark.parametrize(("mark", "value"), [("tensor_model_parallel", True), ("allreduce", False)])
def test_a_marked_shard_that_was_recorded_as_a_whole_is_warned_of(mark, value, monkeypatch):
    def local():
        layer = nn.Linear(2, 2, bias=False)
        setattr(layer.weight, mark, value)
        return layer

    ft.materialize(local, seed=0)
    monkeypatch.setattr(torch.distributed, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.distributed, "get_world_size", lambda: 2)
    for call in (
        lambda: ft.materialize(local, seed=0),
        lambda: ft.record(local).fill(local(), seed=0),
    ):
        with advised("Record the whole model, and pass parts="):
            call()
    ft.record(lambda: nn.Linear(2, 4)).fill(local(), seed=0, parts={"weight": np.s_[2:]})


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"parts": {"up.wieght": 0}}, ValueError, "entries of parts= match no tensor"),
        ({"parts": {"down.bias": np.s_[:2]}}, ValueError, r"parts selects \(2,\) from"),
        ({"parts": {"down.bias": 4}}, ValueError, "down.bias: index 4 is outside"),
        ({"parts": {"down.bias": "all"}}, TypeError, "down.bias: index"),
        ({"parts": {"*": ..., "*.bias": 0}}, ValueError, r"another entry takes: '\*.bias'"),
        ({"parts": ["up.bias"]}, TypeError, "parts must be a dict"),
        ({"only": [3]}, TypeError, "only must hold names"),
        ({"only": True}, TypeError, "only must hold names"),
        ({"rename": {"a": "b"}}, TypeError, "rename must be a function"),
        ({"rename": {"up.weight": "up.weight"}.get}, TypeError, "for up.bias it gave None"),
        ({"rename": str.upper}, ValueError, "the plan does not: UP.WEIGHT"),
    ],
)
def test_bad_arguments_are_refused_before_anything_is_allocated(options, error, message):
    model = on_meta(mlp)
    with pytest.raises(error, match=message):
        ft.record(mlp).fill(model, seed=0, **options)
    assert all(x.is_meta for x in model.parameters())


def test_a_warning_made_an_error_leaves_the_model():
    model = on_meta(lambda: experts(2))
    with (
        warnings.catch_warnings(action="error"),
        pytest.raises(UserWarning, match=r"experts \(2 of 4\)"),
    ):
        ft.record(experts).fill(model, seed=0)
    assert model.gate.weight.is_meta


def test_a_plan_lists_its_tensors_for_programs():
    listed, model = ft.record(Tied).tensors, ft.materialize(Tied, seed=0)
    assert listed.keys() == {*tensors(model), "loose", "listed.0"}
    assert listed["noise"] == ((3,), torch.float32, fx.Normal(), "reproducible")
    assert (
        listed["head.weight"]
        == listed["embed.weight"]
        == ((9, 4), torch.float32, None, "reproducible")
    )
    assert (listed["rates"].rule, listed["rates"].status) == (None, "evaluated by torch")
    norm = ft.record(lambda: nn.BatchNorm1d(2)).tensors
    assert (norm["weight"].rule, norm["num_batches_tracked"].dtype) == (fx.Constant(1), torch.int64)

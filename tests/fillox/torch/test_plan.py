"""Names of streams, dtypes, the table, and what is refused."""

import contextlib
import functools
import json
import math
import random
import subprocess
import sys

import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_model
from torch import nn
from torch.distributed.algorithms._checkpoint.checkpoint_wrapper import checkpoint_wrapper
from torch.nn.init import orthogonal_, trunc_normal_

import fillox as fx
import fillox.torch as ft
from tests.fillox.torch.oracle import differing, holder, rows, same_bytes, sampled, tensors

NORMAL = fx.Normal()


def built(build, **options):
    return ft.materialize(holder(build), seed=0, **options)


def timm_trunc_normal_(tensor, mean, std, a, b):
    low, high = ((1 + math.erf((x - mean) / std / math.sqrt(2))) / 2 for x in (a, b))
    tensor.uniform_(2 * low - 1, 2 * high - 1).erfinv_().mul_(std * math.sqrt(2)).add_(mean)
    return tensor.clamp_(min=a, max=b)


class Tied(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.head = nn.Embedding(9, 4, padding_idx=2), nn.Linear(4, 9)
        self.head.weight = self.embed.weight
        self.module = nn.LSTM(4, 4)
        self.rates = nn.Buffer(torch.arange(4.0).exp(), persistent=False)
        self.steps = nn.Buffer(torch.arange(4).expand(2, 4))
        self.noise = nn.Buffer(torch.randn(3))
        self.loose, self.listed = torch.rand(2), [torch.rand(2)]
        self.head.bias.no_decay = True


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float64])
@pytest.mark.parametrize(
    ("initialise", "rule"),
    [
        (lambda w: w.uniform_().normal_(1, 2), fx.Normal(1, 2)),
        (lambda w: w.copy_(torch.rand(48).view(6, 8)), fx.Uniform()),
        (lambda w: w.to(memory_format=torch.contiguous_format).uniform_(-3, 3), fx.Uniform(-3, 3)),
        (lambda w: torch.empty(8, 6).t().normal_(), NORMAL),
        (lambda w: trunc_normal_(w, std=0.02), fx.TruncatedNormal(std=0.02, low=-2, high=2)),
        (
            lambda w: timm_trunc_normal_(w, 0, 0.02, -2, 2),
            fx.TruncatedNormal(0, 0.02, low=-2, high=2),
        ),
        (lambda w: timm_trunc_normal_(w, 1, 0.7, 0, 3), fx.TruncatedNormal(1, 0.7, low=0, high=3)),
        (lambda w: orthogonal_(w, 2), fx.orthogonal(2)),
        (lambda w: ft.init.orthogonal_(w), fx.orthogonal()),
        (lambda w: ft.init.normal_(w, std=3), fx.Normal(std=3)),
        (lambda w: w.normal_(generator=torch.default_generator), NORMAL),
    ],
)
def test_one_plain_draw_equals_sample_under_its_name(initialise, rule, dtype):
    factory = holder(lambda: nn.Parameter(initialise(torch.empty(6, 8))))
    weight = ft.materialize(factory, seed=5, dtype=dtype).w
    assert same_bytes(weight, sampled((6, 8), rule, "w", dtype, seed=5))
    assert rows(ft.record(factory))["w"] == (repr(rule), "under the law")


def test_steps_that_only_resemble_timms_idiom_are_not_folded():
    model = built(lambda: torch.rand(50).erfinv_().mul_(2).add_(0).clamp_(min=-1, max=1))
    assert torch.equal(model.w, (sampled((50,), fx.Uniform(), "w").erfinv() * 2).clamp(-1, 1))


def test_surviving_draws_are_numbered_in_order_and_overwritten_ones_are_not():
    def build():
        weight = torch.rand(3, 4)
        weight[1].uniform_()
        for row in 2, 0, 1:
            weight[row].normal_()
        return weight

    expected = [sampled((4,), NORMAL, name) for name in ("w#1", "w#2", "w")]
    assert torch.equal(built(build).w, torch.stack(expected))


def test_a_draw_takes_the_name_of_the_tensor_that_is_just_that_draw():
    model = built(lambda: {"twice": 2 * (v := torch.randn(4)), "v": v, "copy": v.clone()})
    assert torch.equal(model.v, sampled((4,), NORMAL, "v"))
    assert torch.equal(model.twice, 2 * model.v)
    assert torch.equal(model.copy, model.v)


def test_dtype_casts_floating_parameters_only():
    def build():
        count = nn.Parameter(torch.arange(3), requires_grad=False)
        return {"w": nn.Parameter(torch.randn(9) / 3), "count": count, "b": torch.rand(3)}

    narrow, wide = built(build, dtype="float16"), built(build)
    assert same_bytes(narrow.w, wide.w.half())
    assert differing(narrow, wide) == ["w"]


def test_a_narrowed_draw_keeps_its_bounds_and_a_round_trip_keeps_its_rounding():
    model = built(lambda: {"a": torch.rand(5000).bfloat16(), "b": torch.rand(9).half().float()})
    assert same_bytes(model.a, sampled((5000,), fx.Uniform(), "a", torch.bfloat16))
    assert same_bytes(model.b, sampled((9,), fx.Uniform(), "b").half().float())


def test_the_table_shows_each_tensor_and_its_status():
    def build():
        partly = torch.empty(2, 3)
        partly[0] = 1
        foreign = torch.from_numpy(np.random.default_rng().random(3))
        return {"a": torch.ones(2, 3), "b": torch.randn(3).exp(), "c": partly, "d": foreign}

    plan = ft.record(holder(build))
    assert str(plan).splitlines()[1].split()[:4] == ["a", "(2,", "3)", "float32"]
    assert [status for _, status in rows(plan).values()] == [
        "under the law",
        "evaluated by torch",
        "never initialised",
        "drawn from a foreign generator",
    ]


def all_but_one():
    weight = torch.empty(4, 5)
    weight[:, 1:] = 0
    weight[1:, 0] = 0
    return weight


@pytest.mark.parametrize(
    "build",
    [
        lambda: torch.empty(3),
        lambda: torch.empty(3) * 2,
        all_but_one,
        lambda: torch.ones(3, device="meta"),
    ],
)
def test_uninitialised_elements_are_an_error_unless_allowed(build, tmp_path):
    with pytest.raises(ValueError, match="uninitialised: w"):
        built(build)
    with pytest.raises(ValueError, match="uninitialised: w"):
        ft.record(holder(build)).save(tmp_path, seed=0)
    assert not built(build, allow_uninitialized=True).w.any()


@pytest.mark.parametrize(
    "build",
    [
        lambda: torch.from_numpy(np.random.randn(3)),
        lambda: torch.tensor(np.random.default_rng().random(50_000)) * 2,
        lambda: torch.randn(3) * random.Random().random(),
        lambda: torch.full((3,), random.random()),
        lambda: torch.ones(3) * (random.random() < 2),
        lambda: torch.randn(3, generator=torch.Generator().manual_seed(1)) + 1,
        lambda: trunc_normal_(torch.empty(3), generator=torch.Generator().manual_seed(1)),
    ],
)
def test_a_foreign_generator_is_an_error_unless_allowed(build):
    with pytest.raises(ValueError, match="allow_foreign"):
        built(build)
    assert built(build, allow_foreign=True).w.isfinite().all()


def test_allowed_foreign_values_are_the_constructors_own():
    def build():
        own = torch.empty(3).normal_(generator=torch.Generator().manual_seed(1))
        return {"a": torch.from_numpy(np.random.rand(3)), "b": own}

    np.random.seed(0)
    expected, after = holder(build)(), np.random.rand()
    np.random.seed(0)
    assert differing(built(build, allow_foreign=True), expected) == []
    assert np.random.rand() == after


def test_torchs_global_generator_is_neither_read_nor_changed():
    torch.manual_seed(1)
    state, first = torch.get_rng_state(), built(lambda: torch.randperm(20))
    assert torch.equal(torch.get_rng_state(), state)
    assert torch.equal(first.w, built(lambda: (torch.manual_seed(2), torch.randperm(20))[1]).w)


def test_reseeding_to_get_equal_tensors_is_warned_of():
    with pytest.warns(UserWarning, match="same seed twice"):
        built(lambda: {name: (torch.manual_seed(0), torch.randn(2))[1] for name in "ab"})


OUTSIDE = torch.arange(3.0)


def catches_the_refusal():
    with contextlib.suppress(RuntimeError):
        return torch.ones(2) * torch.randn(()).item()
    return torch.ones(2)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: torch.ones(1) * torch.randn(()).item(), "reads the values"),
        (lambda: torch.tensor(torch.randn(2).tolist()), "reads the values"),
        (lambda: torch.randn(4).nonzero(), "reads the values"),
        (catches_the_refusal, "reads the values"),
        (lambda: OUTSIDE.data.normal_(), "did not make"),
        (lambda: torch.zeros(2).view(torch.int32).fill_(1), "shares its memory"),
        (lambda: torch.zeros(1).expand(3).normal_(), "overlap"),
        (lambda: torch.eye(2).to_sparse(), "Sparse"),
        (lambda: nn.LazyLinear(3).weight, "lazy module"),
        (lambda: {"w": torch.randn(2) + torch.randn(2), "w#1": torch.randn(2)}, "share the stream"),
    ],
)
def test_what_cannot_be_replayed_is_refused(build, message):
    with pytest.raises(ft.RecordingError, match=message):
        built(build)
    assert OUTSIDE.tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: ft.record(nn.Linear(2, 2)), TypeError, "lambda"),
        (lambda: ft.record(lambda: 3), TypeError, "torch.nn.Module"),
        (lambda: ft.materialize(Tied, seed=None), TypeError, "seed"),
        (lambda: ft.materialize(Tied, seed=0, dtype=torch.int8), TypeError, "dtype"),
        (lambda: ft.materialize(Tied, seed=0, device="meta"), ValueError, "device"),
        (lambda: ft.materialize(Tied, seed=0, device="gpu"), ValueError, "device"),
        (
            lambda: built(lambda: nn.Parameter(torch.normal(0, 1e6, (2,))), dtype=torch.half),
            ValueError,
            "w: .*overflow",
        ),
    ],
)
def test_bad_arguments_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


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

    assert rows(ft.record(holder(build)))["w"] == (f"partly {NORMAL!r}", "under the law")


def test_without_torch_the_error_names_the_extra():
    code = "import sys; sys.modules['torch'] = None; import fillox.torch"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "pip install 'fillox[torch]'" in result.stderr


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

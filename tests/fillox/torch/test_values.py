"""What a recorded tensor holds: its draws, the names of their streams, and its dtype."""

import math

import pytest
import torch
from torch import nn
from torch.nn.init import orthogonal_, trunc_normal_

import fillox as fx
import fillox.torch as ft
from tests.fillox.torch.factories import NORMAL, built
from tests.fillox.torch.oracle import differing, holder, rows, same_bytes, sampled


def timm_trunc_normal_(tensor, mean, std, a, b):
    low, high = ((1 + math.erf((x - mean) / std / math.sqrt(2))) / 2 for x in (a, b))
    tensor.uniform_(2 * low - 1, 2 * high - 1).erfinv_().mul_(std * math.sqrt(2)).add_(mean)
    return tensor.clamp_(min=a, max=b)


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
    assert rows(ft.record(factory))["w"] == (repr(rule), "reproducible")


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

"""Nothing is wrong silently: what a plan reports, and what is refused."""

import contextlib
import random

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.init import trunc_normal_

import fillox.torch as ft
from tests.fillox.torch.factories import Tied, built
from tests.fillox.torch.oracle import differing, holder, rows


def test_the_table_shows_each_tensor_and_its_status():
    def build():
        partly = torch.empty(2, 3)
        partly[0] = 1
        foreign = torch.from_numpy(np.random.default_rng().random(3))
        return {"a": torch.ones(2, 3), "b": torch.randn(3).exp(), "c": partly, "d": foreign}

    plan = ft.record(holder(build))
    assert str(plan).splitlines()[1].split()[:4] == ["a", "(2,", "3)", "float32"]
    assert [status for _, status in rows(plan).values()] == [
        "reproducible",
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
    with pytest.warns(UserWarning, match="same seed twice") as warned:
        ft.record(holder(lambda: {x: (torch.manual_seed(0), torch.randn(2))[1] for x in "ab"}))
    assert {warning.filename for warning in warned} == {__file__}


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

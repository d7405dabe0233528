"""`python -m tools.architectures` passes sound models, and reports each planted fault."""

import os
import time
from unittest import mock

import pytest
import torch
from click.testing import CliRunner

import fillox.torch as ft
from tools.architectures import __main__ as command
from tools.architectures import stock

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="Each check runs in a fork.")


@pytest.fixture(scope="module")
def run():
    # One warm-up serves every test, and leaves the collector as it was for other files.
    ft.materialize(stock.tiny_model("gpt2")[0], seed=0, threads=1)
    with mock.patch.object(command, "warm_up"):
        yield lambda *arguments: CliRunner().invoke(command.main, arguments)


@pytest.fixture
def plant(monkeypatch):
    """Lets a fault act on the GPT-2 that fillox builds, and on no other model."""
    materialize = ft.materialize

    def plant(fault):
        def faulty(*args, **kwargs):
            model = materialize(*args, **kwargs)
            if model.config.model_type == "gpt2":
                fault(model.transformer)
            return model

        monkeypatch.setattr(ft, "materialize", faulty)

    return plant


def change_constructor(monkeypatch, change):
    factory_of = stock.factory_of

    def changed(*args):
        def factory():
            change(model := factory_of(*args)())
            return model

        return factory

    monkeypatch.setattr(stock, "factory_of", changed)


def test_sound_models_pass_and_one_without_a_stock_model_is_skipped(run):
    result = run("gpt2", "vit", "sam_prompt_encoder")
    assert result.exit_code == 0, result.output
    assert "sam_prompt_encoder: no model class" in result.output
    assert result.output.endswith("2 built, 1 skipped, 0 allowed, 0 failed\n")


FAULTS = {
    "where every stock model has 1.0": lambda x: x.ln_f.weight.data[3].zero_(),
    "another distribution": lambda x: x.wpe.weight.data.mul_(2),
    "first named": lambda x: setattr(x.wte, "weight", torch.nn.Parameter(x.wte.weight.clone())),
    "without memory": lambda x: x.ln_f.to("meta"),
    "ZeroDivisionError": lambda x: 1 / 0,
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_planted_fault_is_a_failure(run, plant, cause):
    plant(FAULTS[cause])
    result = run("gpt2")
    assert result.exit_code == 1
    assert cause in result.output
    assert result.output.endswith("0 built, 0 skipped, 0 allowed, 1 failed\n")


def test_the_run_goes_on_after_a_crash(run, plant):
    plant(lambda _: os._exit(7))
    result = run("gpt2", "vit")
    assert "gpt2: GPT2LMHeadModel crashed, with status 7" in result.output
    assert result.output.endswith("1 built, 0 skipped, 0 allowed, 1 failed\n")


def test_a_hang_is_ended(run, plant):
    plant(lambda _: time.sleep(60))
    assert "took over 1 s" in run("gpt2", "--timeout=1").output


def test_memory_that_the_constructor_never_writes_is_listed_apart(run, monkeypatch):
    change_constructor(monkeypatch, lambda model: model.register_buffer("spare", torch.empty(4)))
    result = run("gpt2")
    assert "allow_uninitialized: " in result.output
    assert result.output.endswith("0 built, 0 skipped, 1 allowed, 0 failed\n")

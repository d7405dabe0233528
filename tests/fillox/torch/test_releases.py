"""Every release of torch gives the same bytes, or is refused. `make test-torch` runs several."""

import hashlib
import re
import subprocess
import sys

import pytest
import torch
from torch import nn

import fillox.torch as ft
from fillox.torch import _private
from tests.fillox.torch.architectures import ARCHITECTURES
from tests.fillox.torch.oracle import holder, rows, tensors


def initialised():
    every = {}
    for dtype in torch.float32, torch.float64, torch.bfloat16:
        for number, initialise in enumerate(
            [
                lambda x: nn.init.trunc_normal_(x, std=0.02),
                lambda x: nn.init.trunc_normal_(x, 0.1, 0.3, -0.2, 5),
                lambda x: nn.init.trunc_normal_(x, 0, 1, 1.5, 1.75),
                lambda x: nn.init.orthogonal_(x, 2),
                lambda x: nn.init.orthogonal_(x[2:, ::2]),
                lambda x: nn.init.sparse_(x, 0.3, 0.5),
                lambda x: nn.init.sparse_(x.t(), 0.1),
                nn.init.kaiming_normal_,
                nn.init.kaiming_uniform_,
                nn.init.xavier_normal_,
                nn.init.xavier_uniform_,
            ]
        ):
            initialise(tensor := torch.zeros(10, 6, dtype=dtype))
            every[f"{dtype}_{number}".replace(".", "_")] = tensor
    return every


def layers():
    return nn.Sequential(
        nn.Conv2d(4, 6, 3, groups=2),
        nn.ConvTranspose1d(3, 5, 2),
        nn.Bilinear(2, 3, 4),
        nn.Embedding(9, 4, padding_idx=1),
        nn.BatchNorm2d(3),
        nn.LSTM(3, 4, 2, bidirectional=True),
        nn.GRUCell(3, 4),
        nn.Transformer(8, 2, 2, 1, 16, batch_first=True),
        nn.MultiheadAttention(4, 2, add_bias_kv=True),
    )


@pytest.mark.parametrize(
    ("factory", "expected"),
    [
        (holder(initialised), "2b583aeb9f2364e2ed9dfc116a362477"),
        (layers, "07c6cd917b543ca806a593d1c5c364fa"),
        (ARCHITECTURES["gpt2"], "100db81482041fa693729978d3ee4394"),
    ],
    ids=["initialisers", "layers", "gpt2"],
)
def test_bytes_are_those_of_fillox_1_0_on_torch_2_13(factory, expected):
    assert {status for _, status in rows(ft.record(factory)).values()} == {"reproducible"}
    digest = hashlib.sha256()
    for tensor in tensors(ft.materialize(factory, seed=3)).values():
        digest.update(tensor.detach().reshape(-1).view(torch.uint8).numpy())
    assert digest.hexdigest()[:32] == expected


@pytest.fixture
def _unproved():
    from fillox.torch._recording.proof import require_working_hooks

    require_working_hooks.cache_clear()


@pytest.mark.usefixtures("_unproved")
@pytest.mark.parametrize(
    ("name", "stale", "what"),
    [
        ("caller", _private.TRUNC_NORMAL, "trunc_normal_"),
        ("caller", _private.ORTHOGONAL, "orthogonal_"),
        ("caller", _private.SPARSE, "sparse_"),
        ("NEW_PARAMETER", None, "a Parameter"),
        ("SET_DATA", None, "an assignment to .data"),
        ("is_default_generator", lambda _: False, "normal_"),
    ],
)
def test_a_hook_that_does_not_fire_is_refused_with_the_release(monkeypatch, name, stale, what):
    if name == "caller":
        monkeypatch.setattr(_private, "caller", lambda: caller_other_than(stale))
    else:
        monkeypatch.setattr(_private, name, stale)
    for _ in range(2):
        message = re.escape(f"cannot record {what} on torch {torch.__version__},")
        with pytest.raises(ft.RecordingError, match=message):
            ft.record(lambda: pytest.fail("the factory ran"))


def caller_other_than(code):
    frame = sys._getframe(3)
    return (None, {}) if frame.f_code is code else (frame.f_code, frame.f_locals)


@pytest.mark.usefixtures("_unproved")
def test_the_proof_holds_in_any_setting_and_changes_none():
    from transformers.initialization import no_init_weights

    state = torch.get_rng_state()
    with no_init_weights(), torch.device("meta"), torch.inference_mode():
        ft.record(nn.Identity)
    assert torch.equal(torch.get_rng_state(), state)


def test_a_release_that_lacks_a_private_name_is_named_on_import():
    code = "import torch; del torch.nn.init._no_grad_trunc_normal_; import fillox.torch"
    errors = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert f"ImportError: fillox cannot work on torch {torch.__version__}," in errors

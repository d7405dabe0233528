"""A recording gives what the constructor gives when it really runs, whole or in any part."""

import copy
import math
import random

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import init
from torch.nn.utils import parametrizations

import fillox as fx
import fillox.torch as ft
from fillox.engine.core.part import part_at
from fillox.torch._replay.replay import Replay
from tests.fillox.torch.oracle import differing, executed, holder, same_bytes, tensors, ties

CASES = {
    "linear": lambda: nn.Linear(7, 5),
    "conv": lambda: nn.Conv2d(4, 6, 3, groups=2),
    "conv_transpose": lambda: nn.ConvTranspose2d(4, 6, 3),
    "channels_last": lambda: nn.Conv2d(4, 6, 3).to(memory_format=torch.channels_last),
    "lstm": lambda: nn.LSTM(4, 6, 2, bidirectional=True, proj_size=3),
    "attention": lambda: nn.MultiheadAttention(8, 2, add_bias_kv=True),
    "embedding": lambda: nn.Embedding(9, 4, padding_idx=-2),
    "large_embedding": lambda: nn.Embedding(3000, 800, padding_idx=1400),
    "batch_norm": lambda: nn.BatchNorm2d(3),
    "transformer": lambda: nn.Transformer(8, 2, 2, 1, 16, batch_first=True),
    "cloned_layers": lambda: nn.ModuleList([a := nn.Linear(3, 3), copy.deepcopy(a)]),
    "double": lambda: nn.Linear(7, 5).double(),
    "built_in_bfloat16": lambda: nn.Linear(7, 5, dtype=torch.bfloat16),
    "weight_norm": lambda: parametrizations.weight_norm(nn.Conv1d(3, 4, 3)),
    "spectral_norm": lambda: parametrizations.spectral_norm(nn.Linear(6, 4)),
    "no_meta_kernel": lambda: parametrizations.orthogonal(nn.Linear(3, 4)),
    "empty_layer": lambda: nn.Embedding(0, 4),
    "from_pretrained": lambda: nn.Embedding.from_pretrained(torch.arange(12.0).view(4, 3)),
}


def case(build):
    CASES[build.__name__] = holder(build)
    return build


@case
def legacy_constructors():
    first, second = nn.Parameter(torch.Tensor(3, 4)), torch.FloatTensor(5)
    first.data.uniform_(-1, 1)
    return {"a": first, "b": second.normal_(), "c": torch.Tensor([1, 2]), "d": torch.tensor(3)}


@case
def gates_drawn_one_by_one():
    weight = torch.randn(12, 3)
    for gate in weight.chunk(4):
        init.orthogonal_(gate, gain=2)
    bias = torch.zeros(12)
    bias[3:6].fill_(1)
    return {"weight": weight, "bias": bias}


@case
def columns_and_diagonal():
    weight = torch.empty(6, 7)
    weight[:, ::2].normal_()
    weight[:, 1::2] = torch.rand(3)
    weight.diagonal().add_(1)
    weight.t()[2].zero_()
    return weight


@case
def sinusoids():
    table, places = torch.zeros(700, 128), torch.arange(700).unsqueeze(1)
    rates = torch.exp(torch.arange(0, 128, 2) * (-math.log(1e4) / 128))
    table[:, 0::2], table[:, 1::2] = torch.sin(places * rates), torch.cos(places * rates)
    return table.unsqueeze(0)


@case
def long_loop_of_writes():
    weight = torch.empty(1200, 3)
    for row in range(1200):
        weight[row] = row
    return weight


@case
def long_chain_of_steps():
    weight = torch.randn(5)
    for _ in range(400):
        weight = weight * weight.cos()
    return weight


@case
def large_pointwise_steps():
    weight = torch.randn(301, 499)
    scaled = weight * torch.rand(499) / 3
    return {"a": scaled.sigmoid(), "b": (scaled.abs() + 1).pow_(0.37), "c": scaled.t() * 2}


@case
def snapshots_do_not_follow_later_writes():
    source = torch.randn(4)
    doubled, view = source * 2, source[1:]
    source.uniform_()
    return {"source": source, "doubled": doubled, "view": view}


@case
def joined():
    pieces = [torch.randn(3, 2), torch.ones(3, 1), torch.empty(0), torch.rand(3, 4).double()]
    return {"a": torch.cat(pieces, -1), "b": torch.stack([torch.randn(2, 3), pieces[0].t()], -1)}


@case
def indexed_writes():
    weight = torch.randn(6, 4)
    weight[[0, 3]] = 0
    weight[weight < -1] = -1
    weight.masked_fill_(torch.eye(6, 4, dtype=torch.bool), 5)
    return {"a": weight, "b": weight[torch.tensor([5, 1])].repeat(2, 1), "c": weight.sort(0)[1]}


@case
def other_distributions():
    return {
        "a": torch.empty(9).exponential_(2),
        "b": torch.empty(9).log_normal_(),
        "c": torch.empty(9).bernoulli_(0.3),
        "d": torch.randint(3, 90, (9,)),
        "e": torch.normal(1.0, 2.0, (9,)),
        "f": torch.normal(torch.arange(9.0), torch.full((9,), 0.5)),
        "g": torch.randperm(9),
        "h": torch.empty(9).cauchy_(),
        "i": torch.randn(9, dtype=torch.complex64).new_ones(2),
        "j": torch.bernoulli(torch.rand(9)),
    }


@case
def structured():
    return {
        "a": init.eye_(torch.empty(3, 5)),
        "b": init.dirac_(torch.empty(4, 2, 3, 3), groups=2),
        "c": init.sparse_(torch.empty(10, 4), 0.3),
        "d": init.trunc_normal_(torch.empty(4, 4).t(), std=0.5, a=0.1, b=3),
        "e": torch.linalg.qr(torch.randn(5, 5))[0],
        "f": torch.tril(torch.ones(200, 200, dtype=torch.bool)).view(1, 200, 200),
    }


@case
def layouts_changed_in_place():
    first, second = torch.randn(3, 4), torch.empty(0)
    first.t_().unsqueeze_(0)
    torch.add(first, 1, out=second)
    parameter = nn.Parameter(torch.zeros(2))
    parameter.data = torch.rand(5).double()
    return {"a": first, "b": second, "c": parameter, "d": torch.rand(4).resize_(2, 3)[0]}


@case
def python_reads_fixed_values():
    rates = [x.item() for x in torch.linspace(0, 1, 4)]
    places = torch.nonzero(torch.arange(6) % 2).flatten().tolist()
    return torch.randn(len(places)) * rates[2] + float(torch.arange(50_000).numpy().sum())


@case
def numpy_memory_is_shared():
    array = np.arange(4.0)
    shared = torch.from_numpy(array)
    before = shared.clone()
    array[1] = 9
    return {"before": before, "after": shared}


@case
def default_dtype_changes():
    torch.set_default_dtype(torch.float64)
    try:
        return torch.arange(100_000) / 3
    finally:
        torch.set_default_dtype(torch.float32)


@case
def complex_views():
    angles = torch.rand(4, 3)
    return {"a": torch.view_as_real(torch.polar(torch.ones(4, 3), angles)), "b": angles * 1j}


@case
def shapes_found_by_a_forward_pass():
    layers = nn.Sequential(nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.MaxPool2d(2), nn.Flatten())
    width = layers(torch.ones(2, 1, 8, 8)).shape[1]
    return {"head": torch.randn(width), "mean": layers[1].running_mean}


@case
def under_inference_mode():
    with torch.inference_mode():
        return torch.randn(3, 4).t().reshape(2, 6).double()


@case
def skipped_initialisation():
    return init.normal_(nn.utils.skip_init(nn.Linear, 3, 4, bias=False).weight)


@case
def attributes_copied_between_parameters():
    first, second = nn.Parameter(torch.randn(3)), nn.Parameter(torch.rand(3))
    second.__dict__ = first.__dict__.copy()
    return {"a": first, "b": second}


@case
def writes_that_add_up_to_the_size_but_overlap():
    weight = torch.randn(3, 4)
    weight[:, :2], weight[:, 1:3] = 1, 2
    return weight


@case
def filled_by_fillox():
    return fx.fill(torch.empty(3, 4), fx.Normal(), seed=5, name="mine")


def random_program(seed):
    """Writes, through random views, of draws, constants, arithmetic and other views."""
    choose = random.Random(seed)

    def view(tensor):
        for _ in range(choose.randrange(3)):
            axis = choose.randrange(tensor.ndim)
            match choose.randrange(4):
                case 0:
                    tensor = tensor.transpose(0, axis)
                case 1 if tensor.ndim > 1:
                    tensor = tensor.select(axis, choose.randrange(tensor.shape[axis]))
                case 2 if tensor.is_contiguous():
                    tensor = tensor.view(-1)
                case _:
                    cut = slice(choose.randrange(tensor.shape[axis]), None, choose.randint(1, 2))
                    tensor = tensor[(slice(None),) * axis + (cut,)]
        return tensor

    pool = [torch.randn(4, 3, 5), torch.zeros(5, 4, 3).permute(1, 2, 0), torch.rand(6, 10)]
    for _ in range(12):
        target, source = view(choose.choice(pool)), view(choose.choice(pool))
        match choose.randrange(6):
            case 0:
                target.normal_()
            case 1:
                target.fill_(choose.random())
            case 2:
                target.mul_(3)
            case 3:
                target.copy_(source.flatten()[:1].clone())
            case 4:
                target.copy_(source.flatten().repeat(60)[: target.numel()].view(target.shape))
            case 5:
                pool.append(source.clone())
    return {f"t{number}": view(tensor) for number, tensor in enumerate(pool)}


CASES |= {f"program_{n}": holder(lambda n=n: random_program(n)) for n in range(40)}


@pytest.mark.parametrize("name", CASES)
def test_replay_equals_the_constructor_really_run(name):
    plan, expected = executed(CASES[name])
    model = ft.materialize(CASES[name], seed=0)
    assert differing(model, expected) == []
    assert ties(model) == ties(expected)
    for actual, wanted in zip(tensors(model).values(), tensors(expected).values(), strict=True):
        assert (type(actual), actual.requires_grad) == (type(wanted), wanted.requires_grad)

    # Any part, computed alone, is that part of the whole.
    replay, whole = Replay(plan._recording, 0, None), tensors(expected)
    for recorded in plan._recording.tensors:
        tensor = whole[recorded.name].detach()
        for axis in range(tensor.ndim if tensor.numel() else 0):
            size = tensor.shape[axis]
            for indices in np.arange(size // 3, size), np.array([size - 1, 0, size // 2]):
                part = part_at(tuple(tensor.shape), (slice(None),) * axis + (indices,))
                out = torch.empty(part.shape, dtype=tensor.dtype)
                replay.evaluator().write(recorded.value, out, part)
                assert same_bytes(out, tensor.index_select(axis, torch.from_numpy(indices)))


@pytest.mark.parametrize("name", ["large_pointwise_steps", "spectral_norm"])
def test_torchs_thread_count_changes_no_byte(name):
    before = torch.get_num_threads()
    try:
        models = []
        for count in 1, 3:
            torch.set_num_threads(count)
            models.append(ft.materialize(CASES[name], seed=0))
            assert torch.get_num_threads() == count
    finally:
        torch.set_num_threads(before)
    assert differing(*models) == []

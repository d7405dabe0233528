"""Small models that several test files record."""

import torch
from torch import nn

import fillox as fx
import fillox.torch as ft
from tests.fillox.torch.oracle import holder

NORMAL = fx.Normal()


def built(build, **options):
    return ft.materialize(holder(build), seed=0, **options)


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


def linear():
    return nn.Linear(2, 2)


def on_meta(factory):
    with torch.device("meta"):
        return factory()


def keeping(tensor, *, registered):
    module = nn.Module()
    module.get = lambda: tensor
    if registered:
        module.register_buffer("kept", tensor)
    return module

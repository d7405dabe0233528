import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import fillox as fx


@given(st.lists(st.integers(0, 9), min_size=2, max_size=6))
def test_default_fans_are_torchs(shape):
    weight = torch.empty(shape, device="meta")
    assert fx.fans(shape) == torch.nn.init._calculate_fan_in_and_fan_out(weight)


@pytest.mark.parametrize(
    ("shape", "layout", "groups", "expected"),
    [
        ((4, 1, 3, 3), "out_in", 4, (9, 9)),
        ((3, 3, 2, 12), "in_out", 4, (18, 27)),
        ((16, 4, 3, 3), "transposed", 1, (144, 36)),
        ((16, 4, 3, 3), "transposed", 2, (72, 36)),
        ((8, 64, 32), fx.Axes(1, 2, batch_axes=0), 1, (64, 32)),
        ((512, 8, 64), fx.Axes(0, (-2, -1)), 1, (512, 512)),
        ((5, 7, 3), fx.Axes(0, 1), 1, (15, 21)),
    ],
)
def test_fans_of_known_layers(shape, layout, groups, expected):
    assert fx.fans(shape, layout, groups) == expected


@pytest.mark.parametrize("groups", [1, 2, 6])
@pytest.mark.parametrize(
    ("kind", "layout"), [(torch.nn.Conv1d, "out_in"), (torch.nn.ConvTranspose1d, "transposed")]
)
def test_fans_count_the_connections_of_a_real_convolution(kind, layout, groups):
    layer = kind(6, 12, 3, groups=groups, bias=False)
    torch.nn.init.ones_(layer.weight)
    signal = torch.ones(6, 11, requires_grad=True)
    output = layer(signal)
    output.sum().backward()
    assert fx.fans(layer.weight.shape, layout, groups) == (output[0, 5], signal.grad[0, 5])


@pytest.mark.parametrize(
    "name", ["linear", "conv1d", "conv3d", "conv_transpose2d", "sigmoid", "tanh", "relu", "selu"]
)
def test_gain_is_torchs(name):
    assert fx.gain(name) == torch.nn.init.calculate_gain(name)


@pytest.mark.parametrize("slope", [None, 0, 0.2, -3, math.sqrt(5)])
def test_leaky_gain_is_torchs(slope):
    assert fx.gain("leaky_relu", slope) == torch.nn.init.calculate_gain("leaky_relu", slope)

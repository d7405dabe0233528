"""stft, against the second implementation, SciPy's windows, NumPy's FFT and torch.stft."""

import mpmath
import numpy as np
import pytest
import torch
from scipy.signal import get_window

import fillox as fx
from fillox.engine.maths.cosine import cos_of_quarter_turns
from tests.engine.structured import reference
from tests.engine.structured.reference import FLOATS, assert_same_bytes

WINDOWS = ["boxcar", "hann", "hamming", "blackman"]


@pytest.mark.parametrize("denominator", [1, 3, 1024, 2**21 - 2])
def test_the_cosine_is_within_eps_and_exact_on_the_axes(denominator):
    numerators = np.random.default_rng(0).integers(0, 2**42, 500)
    found = cos_of_quarter_turns(numerators, denominator)
    with mpmath.workdps(40):
        for n, value in zip(numerators.tolist(), found.tolist(), strict=True):
            assert abs(value - mpmath.cospi(mpmath.mpf(n) / (2 * denominator))) < 2.0**-52
    axes = cos_of_quarter_turns(np.arange(5) * denominator, denominator)
    assert axes.tolist() == [1, 0, -1, 0, 1]


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("window", [*WINDOWS, None, tuple(range(-3, 8))], ids=str)
def test_stft_equals_the_reference(window, dtype):
    shape = (8, 2, 11)
    for side, scaling, periodic in [
        ("real", "density", False),
        ("imag", "spectrum", True),
        ("imag", None, False),
    ]:
        actual = fx.sample(shape, fx.stft(side, window, scaling, periodic), seed=0, dtype=dtype)
        assert_same_bytes(actual, reference.stft(shape, side, window, scaling, periodic, dtype))


@pytest.mark.parametrize("length", [1, 5, 64])
@pytest.mark.parametrize("periodic", [False, True])
@pytest.mark.parametrize("window", WINDOWS)
def test_each_tap_is_the_fft_of_scipys_window_at_that_time(window, periodic, length):
    taps = get_window(window, length, periodic)
    for scaling, norm in (None, 1), ("density", np.linalg.norm(taps)), ("spectrum", taps.sum()):
        rules = (fx.stft(side, window, scaling, periodic, "in_out") for side in ("real", "imag"))
        real, imag = (fx.sample((length, 1, 33), rule, seed=0, dtype="f8") for rule in rules)
        expected = np.fft.rfft(np.diag(taps / norm), 64)
        np.testing.assert_allclose((real + 1j * imag)[:, 0], expected, rtol=0, atol=2e-15)


def test_a_convolution_with_it_is_torchs_stft():
    signal = torch.from_numpy(fx.sample((1, 500), fx.Normal(), seed=1))
    window = torch.kaiser_window(64)
    expected = torch.stft(signal, 64, 16, window=window, center=False, return_complex=True)
    for side in "real", "imag":
        weight = fx.fill(torch.empty(33, 1, 64), fx.stft(side, window, None), seed=0)
        found = torch.nn.functional.conv1d(signal[None], weight, stride=16)
        torch.testing.assert_close(found, getattr(expected, side))


@pytest.mark.parametrize(
    ("arguments", "shape", "dtype", "message"),
    [
        ({"side": "both"}, (5, 1, 8), "f4", "^side must be one of 'real', 'imag'"),
        ({"window": "kaiser"}, (5, 1, 8), "f4", "'hann'.* scipy.signal.get_window"),
        ({"window": ("kaiser", 4)}, (5, 1, 2), "f4", "scipy.signal.get_window"),
        ({"window": bytearray(b"hann")}, (5, 1, 4), "f4", "1-D array"),
        ({"window": np.ones((2, 2))}, (5, 1, 2), "f4", "1-D array"),
        ({"window": [1e-160] * 2}, (5, 1, 2), "f8", "largest magnitude must be from"),
        ({"window": [1, np.nan]}, (5, 1, 2), "f4", "value in window must be finite"),
        ({"window": [1, 1e200]}, (5, 1, 2), "f8", "largest magnitude must be from"),
        ({"window": [1, 2]}, (5, 1, 8), "f4", "window has 2 values, but the frame has 8"),
        ({"window": [1, 1e6], "scaling": None}, (5, 1, 2), "f2", "overflow"),
        ({"scaling": "l2"}, (5, 1, 8), "f4", "^scaling.* 'density', 'spectrum'"),
        ({"periodic": "no"}, (5, 1, 8), "f4", "^periodic must be True or False"),
        ({}, (5, 1, 2), "f4", "window is zero over a frame of 2"),
        ({"window": "blackman"}, (5, 1, 2), "f4", "window is zero over a frame of 2"),
        ({}, (1, 1, 8), "f4", "needs 2 to 2\\*\\*20 frequencies"),
        ({}, (2, 1, 2**20 + 1), "f4", "frame of at most 2\\*\\*20"),
        ({}, (5, 8), "f4", "rank 3 or more"),
        ({}, (5, 1, 8, 8), "f4", "^stft needs one kernel axis"),
        ({}, (5, 1, 8), "i4", "float"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(arguments, shape, dtype, message):
    out = np.zeros(shape, dtype)
    with pytest.raises((TypeError, ValueError), match=message):
        fx.fill(out, fx.stft(**arguments), seed=0)
    assert not out.any()


@pytest.mark.parametrize(("shape", "dtype"), [((400, 1, 257), "f4"), ((257, 1, 400), "i4")])
def test_an_error_does_not_print_the_whole_window(shape, dtype):
    with pytest.raises((TypeError, ValueError), match=r"^.{,600}$"):
        fx.sample(shape, fx.stft(window=np.hanning(400)), seed=0, dtype=dtype)

"""Kernels that make a convolution compute a short-time Fourier transform."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Literal, SupportsFloat, TypeAlias, get_args

import numpy as np

from fillox.engine.core.checks import brief, flag, integer, one_of, real
from fillox.engine.core.dtypes import Array, DType, float_format, require_within
from fillox.engine.core.part import Part, Shape
from fillox.engine.maths.cosine import cos_of_quarter_turns
from fillox.engine.structured.axes import partition
from fillox.engine.structured.base import Structured, Tools, Writer
from fillox.engine.structured.slabs import SLAB, flat_index, slabs, store

Side: TypeAlias = Literal["real", "imag"]
Scaling: TypeAlias = Literal["density", "spectrum"]
WindowName: TypeAlias = Literal["boxcar", "hann", "hamming", "blackman"]
Window: TypeAlias = WindowName | Collection[SupportsFloat] | None
"""A rule keeps the values as a tuple of floats."""

MAX_LENGTH = 1 << 20
"""Of a frame, whose window is held whole, and of the frequencies."""

_SIDES, _SCALINGS = get_args(Side), get_args(Scaling)
_COSINE_SUMS: dict[WindowName, tuple[float, ...]] = {
    "boxcar": (1.0,),
    "hann": (0.5, -0.5),
    "hamming": (0.54, -0.46),
    "blackman": (0.42, -0.5, 0.08),
}
_LEAST_PEAK, _GREATEST_PEAK = 1e-140, 1e140
"""So that the sum of a window's squares is accurate and finite."""


def _as_window(window: Any) -> Window:
    if window is None or (isinstance(window, str) and window in _COSINE_SUMS):
        return window
    is_flat = isinstance(window, list | tuple | range) or getattr(window, "ndim", None) == 1
    if not is_flat or any(isinstance(tap, str) for tap in window):
        raise ValueError(
            f"window must be None, one of {', '.join(map(repr, _COSINE_SUMS))}, or a 1-D array of "
            f"its values, as from scipy.signal.get_window, got {brief(window)}."
        )
    taps = tuple(real("each value in window", tap) for tap in window)
    if not _LEAST_PEAK <= max(map(abs, taps), default=0.0) <= _GREATEST_PEAK:
        raise ValueError(
            f"window's largest magnitude must be from {_LEAST_PEAK} to {_GREATEST_PEAK}, "
            f"got {brief(taps)}. Scale it."
        )
    return taps


@dataclass(frozen=True, repr=False)
class Fourier(Structured):
    """One side of window[t] * exp(-2 pi i t k / n), constant along any other axes.

    It is what `stft` resolves to.

    Parameters
    ----------
    side : {"real", "imag"}
        The cosines, or minus the sines.
    window : {"boxcar", "hann", "hamming", "blackman"}, sequence of float or None
        A name, or a value for each place in the frame. None is no window, and no scaling.
    scaling : {"density", "spectrum"} or None
        Divides the window by its L2 norm, by its L1 norm, or by nothing.
    periodic : bool
        Whether a named window is periodic. Otherwise it is symmetric.
    time_axis : int
        The axis along which t runs: the frame, of at most 2**20.
    frequency_axis : int
        The axis along which k runs. Its size is n / 2 + 1, from 2 to 2**20.

    Examples
    --------
    >>> fx.sample((3, 4), fx.Fourier(window=None), seed=0).tolist()
    [[1.0, 1.0, 1.0, 1.0], [1.0, 0.0, -1.0, 0.0], [1.0, -1.0, 1.0, -1.0]]
    """

    side: Side = "real"
    window: Window = "hann"
    scaling: Scaling | None = "density"
    periodic: bool = False
    time_axis: int = -1
    frequency_axis: int = 0

    def __post_init__(self) -> None:
        one_of("side", self.side, _SIDES)
        if self.scaling is not None:
            one_of("scaling, unless None,", self.scaling, _SCALINGS)
        self._set(periodic=flag("periodic", self.periodic), window=_as_window(self.window))
        self._set(time_axis=integer("time_axis", self.time_axis))
        self._set(frequency_axis=integer("frequency_axis", self.frequency_axis))

    def _unscaled(self, length: int) -> Array:
        if not isinstance(self.window, str | None):
            if len(self.window) != length:
                raise ValueError(
                    f"window has {len(self.window)} values, but the frame has {length}. "
                    "Check the layout, or pass a window of that length."
                )
            return np.array(self.window)
        if self.window is None or length == 1:
            return np.ones(length)
        period, total = length if self.periodic else length - 1, np.zeros(length)
        for harmonic, weight in enumerate(_COSINE_SUMS[self.window]):
            total += weight * cos_of_quarter_turns(4 * harmonic * np.arange(length), period)
        # Blackman's ends are zero, but their weights sum to just below it.
        return np.maximum(total, 0.0)

    @np.errstate(under="ignore")
    def _taps(self, length: int) -> Array:
        taps = self._unscaled(length)
        if self.window is None or self.scaling is None:
            return taps
        # fsum rounds once, so the order of its terms cannot matter.
        is_density = self.scaling == "density"
        norm = math.sqrt(math.fsum(taps * taps)) if is_density else math.fsum(np.abs(taps))
        if not norm:
            raise ValueError(
                f"window is zero over a frame of {length}, so it cannot be scaled. "
                "Use a longer frame, or another window."
            )
        return taps / norm

    def _check(self, shape: Shape, dtype: DType) -> None:
        partition(self, shape, (self.time_axis,), (self.frequency_axis,))
        float_format(dtype, self)
        length, frequencies = shape[self.time_axis], shape[self.frequency_axis]
        if frequencies < 2 or max(length, frequencies) > MAX_LENGTH:
            raise ValueError(
                f"a Fourier kernel needs 2 to 2**20 frequencies and a frame of at most 2**20, but "
                f"shape {shape} has {frequencies} and {length}. Check the layout."
            )
        require_within(dtype, self, Fraction(np.abs(self._taps(length)).max()))

    def _writer(self, shape: Shape, dtype: DType, tools: Tools) -> Writer:
        time, frequency, _ = partition(self, shape, (self.time_axis,), (self.frequency_axis,))
        taps, period = self._taps(shape[self.time_axis]), 2 * (shape[self.frequency_axis] - 1)
        # Minus the sine is the cosine a quarter of a turn later.
        phase = period if self.side == "imag" else 0

        @np.errstate(under="ignore")
        def write(out: Array, part: Part) -> None:
            for view, piece in slabs(out, part, time + frequency, SLAB):
                t, k = flat_index(piece, time), flat_index(piece, frequency)
                store(view, cos_of_quarter_turns(4 * t * k + phase, period) * taps[t] + 0.0)

        return write

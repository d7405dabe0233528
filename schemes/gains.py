"""The factor that keeps a signal's size through a nonlinearity."""

import math
from typing import Literal, TypeAlias, get_args

from fillox.engine.core.checks import non_negative, one_of, real
from fillox.engine.process.float_mode import in_default_mode

TorchNonlinearity: TypeAlias = Literal[
    "linear",
    "conv1d",
    "conv2d",
    "conv3d",
    "conv_transpose1d",
    "conv_transpose2d",
    "conv_transpose3d",
    "sigmoid",
    "tanh",
    "relu",
    "selu",
    "leaky_relu",
]
Nonlinearity: TypeAlias = Literal["linear", "conv", TorchNonlinearity]

_NONLINEARITIES = get_args(Nonlinearity)
_SQUARES: dict[Nonlinearity, float] = {"tanh": 25 / 9, "relu": 2.0, "selu": 9 / 16}
"""Any other but leaky_relu has a gain of 1."""
_USUAL_SLOPE = 0.01


@in_default_mode
def gain(nonlinearity: Nonlinearity, slope: float | None = None) -> float:
    """The recommended gain, as in `torch.nn.init.calculate_gain`.

    Parameters
    ----------
    nonlinearity : str
        The gain is sqrt(2) for "relu", sqrt(2 / (1 + slope^2)) for "leaky_relu", 5/3 for "tanh" and
        3/4 for "selu". It is 1 for "linear", "sigmoid", "conv", "conv1d" to "conv3d", and
        "conv_transpose1d" to "conv_transpose3d".
    slope : float, optional
        That of "leaky_relu", 0.01 by default. With another nonlinearity, any but 0 is refused.

    Examples
    --------
    >>> fx.gain("selu"), fx.gain("leaky_relu", slope=1)
    (0.75, 1.0)
    """
    return math.sqrt(squared_gain(nonlinearity, slope))


def squared_gain(nonlinearity: Nonlinearity, slope: float | None) -> float:
    """Formed directly, so that it is exactly 2 for relu."""
    if one_of("nonlinearity", nonlinearity, _NONLINEARITIES) == "leaky_relu":
        return squared_leaky_gain("slope", _USUAL_SLOPE if slope is None else slope)
    if slope is not None and real("slope", slope):
        raise ValueError(
            f"slope={slope} would have no effect with nonlinearity={nonlinearity!r}. "
            "Pass nonlinearity='leaky_relu', or leave slope out."
        )
    return _SQUARES.get(nonlinearity, 1.0)


@in_default_mode
def squared_leaky_gain(argument: str, slope: float) -> float:
    slope = real(argument, slope)
    return 2 / (1 + slope * slope)


@in_default_mode
def square_of(gain: float) -> float:
    """The square of a gain that the user gave."""
    gain = non_negative("gain", gain)
    if math.isinf(gain * gain):
        raise ValueError(f"gain must have a finite square, got {gain}. Use a smaller gain.")
    return gain * gain

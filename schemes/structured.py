"""Rules whose elements depend on their place, or on each other.

Most are classes with a function's name, so that a rule's `repr` is the call that made it.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from fillox.engine.core.checks import integer, non_negative, real
from fillox.engine.core.part import Shape, as_shape
from fillox.engine.elementwise.constant import Constant
from fillox.engine.elementwise.masked_normal import MaskedNormal
from fillox.engine.elementwise.parameters import Parameter
from fillox.engine.rules import BuiltInRule, Distribution
from fillox.engine.structured.axes import sizes
from fillox.engine.structured.diagonal import Diagonal
from fillox.engine.structured.fourier import Fourier, Scaling, Side, Window
from fillox.engine.structured.orthogonal import Orthogonal
from fillox.engine.structured.sparse import Sparse, as_sparsity
from fillox.engine.structured.tent import Tent
from fillox.engine.structured.unit_sum import UnitSum
from fillox.schemes.layouts import (
    Layout,
    Roles,
    channels_per_group,
    check_layout,
    holds_inputs_of_all_groups,
    roles,
)


class _Structured(BuiltInRule, ABC):
    layout: Layout
    _has_kernel: ClassVar[bool | None] = None
    """Whether the shape must have kernel axes, must have none, or may do either."""
    _otherwise: ClassVar[str] = "Reshape the tensor, or use an element-wise rule."

    def __post_init__(self) -> None:
        check_layout(self.layout)

    def resolve(self, shape: Shape) -> Distribution:
        """The distribution of a whole tensor of this shape.

        Parameters
        ----------
        shape : tuple of int
            That of the whole tensor, also when only a part of it is filled.

        Examples
        --------
        >>> fx.bilinear().resolve((8, 8, 4, 4))
        Tent(axes=(2, 3))
        """
        shape = as_shape(shape)
        if 0 in shape:
            return Constant(0)
        axes = roles(self.layout, shape) if len(shape) >= 2 else None
        if axes is None or self._has_kernel not in (None, bool(axes.kernel)):
            wanted = {
                None: "a shape of rank 2 or more",
                False: "a matrix: a shape of rank 2, not counting batch axes",
                True: "a convolution's weight: a shape of rank 3 or more, with a kernel axis",
            }[self._has_kernel]
            raise ValueError(
                f"{type(self).__name__} needs {wanted}, got {shape}. {self._otherwise}"
            )
        return self._distribution(shape, axes)

    @abstractmethod
    def _distribution(self, shape: Shape, axes: Roles) -> Distribution: ...


@dataclass(frozen=True, repr=False)
class orthogonal(_Structured):
    """`gain` times a Haar-distributed matrix of (output channels, everything else flattened).

    Its rows or its columns, whichever are fewer, are orthonormal. Each entry along a layout's
    batch axes is a matrix of its own. Any part costs as much as its whole matrix.

    Parameters
    ----------
    gain : float
        The factor of every element.
    layout : {"out_in", "in_out", "transposed"} or Axes
        Which axes are the inputs, the outputs and the kernel, as in `fillox.fans`.

    Examples
    --------
    >>> w = fx.sample((3, 8), fx.orthogonal(gain=2), seed=0)
    >>> np.allclose(w @ w.T, 4 * np.eye(3), atol=1e-5)
    True
    """

    gain: float = 1.0
    layout: Layout = "out_in"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(gain=real("gain", self.gain))

    def _distribution(self, shape: Shape, axes: Roles) -> Distribution:
        return Orthogonal(self.gain, axes.outputs, axes.batch)


@dataclass(frozen=True, repr=False)
class delta_orthogonal(_Structured):
    """A convolution's weight that is `orthogonal(gain)` at size // 2, and zero elsewhere.

    Parameters
    ----------
    gain : float
        The factor of every element.
    layout : {"out_in", "in_out", "transposed"} or Axes
        Which axes are the inputs, the outputs and the kernel, as in `fillox.fans`.

    Examples
    --------
    >>> w = fx.sample((4, 4, 3), fx.delta_orthogonal(), seed=0)
    >>> w.any(axis=(0, 1)).tolist()
    [False, True, False]
    >>> np.allclose(w[..., 1] @ w[..., 1].T, np.eye(4), atol=1e-6)
    True
    """

    gain: float = 1.0
    layout: Layout = "out_in"

    _has_kernel, _otherwise = True, "For a matrix use orthogonal()."

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(gain=real("gain", self.gain))

    def _distribution(self, shape: Shape, axes: Roles) -> Distribution:
        return Orthogonal(self.gain, axes.outputs, axes.batch, axes.kernel)


@dataclass(frozen=True, repr=False)
class identity(_Structured):
    """`gain` on the diagonal of a matrix, which need not be square, and zero elsewhere.

    Parameters
    ----------
    gain : float
        The value on the diagonal.
    layout : {"out_in", "in_out", "transposed"} or Axes
        Which axes are the inputs, the outputs and the kernel, as in `fillox.fans`.

    Examples
    --------
    >>> fx.sample((2, 3), fx.identity(), seed=0).tolist()
    [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0]]
    """

    gain: float = 1.0
    layout: Layout = "out_in"

    _has_kernel, _otherwise = False, "For a convolution use dirac()."

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(gain=real("gain", self.gain))

    def _distribution(self, shape: Shape, axes: Roles) -> Distribution:
        return Diagonal(self.gain, 1, axes.outputs, axes.batch)


@dataclass(frozen=True, repr=False)
class dirac(_Structured):
    """A convolution that copies as many channels of each group as it can, centred at size // 2.

    Parameters
    ----------
    groups : int
        Those of a grouped convolution.
    layout : {"out_in", "in_out", "transposed"} or Axes
        Which axes are the inputs, the outputs and the kernel, as in `fillox.fans`.

    Examples
    --------
    >>> fx.sample((2, 1, 3), fx.dirac(), seed=0).tolist()
    [[[0.0, 1.0, 0.0]], [[0.0, 0.0, 0.0]]]
    >>> fx.sample((2, 1, 3), fx.dirac(groups=2), seed=0).tolist()
    [[[0.0, 1.0, 0.0]], [[0.0, 1.0, 0.0]]]
    """

    groups: int = 1
    layout: Layout = "out_in"

    _has_kernel, _otherwise = True, "For a matrix use identity()."

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(groups=integer("groups", self.groups, least=1))

    def _distribution(self, shape: Shape, axes: Roles) -> Distribution:
        channels_per_group("dirac", self.layout, shape, self.groups)
        grouped = axes.inputs if holds_inputs_of_all_groups(self.layout) else axes.outputs
        return Diagonal(1.0, self.groups, grouped, axes.batch, axes.kernel)


@dataclass(frozen=True, repr=False)
class bilinear(_Structured):
    """The square kernel that upsamples by linear interpolation, in every pair of channels.

    Parameters
    ----------
    layout : {"out_in", "in_out", "transposed"} or Axes
        Which axes are the inputs, the outputs and the kernel, as in `fillox.fans`.

    Examples
    --------
    >>> fx.sample((1, 1, 3, 3), fx.bilinear(), seed=0)[0, 0].tolist()
    [[0.25, 0.5, 0.25], [0.5, 1.0, 0.5], [0.25, 0.5, 0.25]]
    """

    layout: Layout = "out_in"

    _has_kernel, _otherwise = True, "Pass the whole weight's shape, channels included."

    def _distribution(self, shape: Shape, axes: Roles) -> Distribution:
        kernel = sizes(shape, axes.kernel)
        if len(set(kernel)) > 1:
            raise ValueError(
                f"bilinear needs a square kernel, but shape {shape} has {kernel} in layout "
                f"{self.layout!r}. Check layout, or for unequal sides use Tent({axes.kernel})."
            )
        return Tent(axes.kernel)


@dataclass(frozen=True, repr=False)
class stft(_Structured):
    """A 1-D convolution whose output channels are one side of a windowed Fourier transform.

    With k of them, the transform has 2 (k - 1) points. The kernel's axis is the frame.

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
    layout : {"out_in", "in_out", "transposed"} or Axes
        Which axes are the inputs, the outputs and the kernel, as in `fillox.fans`.

    Examples
    --------
    >>> kernel, x = fx.sample((5, 1, 8), fx.stft("imag", scaling=None), seed=0), np.arange(8.0)
    >>> np.allclose(kernel[:, 0] @ x, np.fft.rfft(np.hanning(8) * x).imag, atol=1e-5)
    True
    """

    side: Side = "real"
    window: Window = "hann"
    scaling: Scaling | None = "density"
    periodic: bool = False
    layout: Layout = "out_in"

    _has_kernel, _otherwise = True, "Pass the whole weight's shape, channels included."

    def __post_init__(self) -> None:
        super().__post_init__()
        checked = Fourier(self.side, self.window, self.scaling, self.periodic)
        self._set(window=checked.window, periodic=checked.periodic)

    def _distribution(self, shape: Shape, axes: Roles) -> Distribution:
        if len(axes.kernel) != 1 or len(axes.outputs) != 1:
            raise ValueError(
                f"stft needs one kernel axis and one output axis, but shape {shape} has "
                f"{len(axes.kernel)} and {len(axes.outputs)} in layout {self.layout!r}. "
                "Pass the weight of a 1-D convolution."
            )
        return Fourier(
            self.side, self.window, self.scaling, self.periodic, *axes.kernel, *axes.outputs
        )


@dataclass(frozen=True, repr=False)
class sparse(_Structured):
    """Normal(0, std), with exactly ceil(sparsity * outputs) zeros among each input's weights.

    Parameters
    ----------
    sparsity : float
        From 0 to 1. It is read as the decimal that was written: 0.07 of 100 is 7.
    std : float
        That of the other weights, 0 or more.
    layout : {"out_in", "in_out", "transposed"} or Axes
        Which axes are the inputs, the outputs and the kernel, as in `fillox.fans`.

    Examples
    --------
    >>> (fx.sample((100, 3), fx.sparse(0.07), seed=0) == 0).sum(axis=0).tolist()
    [7, 7, 7]
    """

    sparsity: float
    std: float = 0.01
    layout: Layout = "out_in"

    _has_kernel, _otherwise = False, "For any shape use sparse_gaussian(keep)."

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(sparsity=as_sparsity(self.sparsity), std=non_negative("std", self.std))

    def _distribution(self, shape: Shape, axes: Roles) -> Distribution:
        return Sparse(self.sparsity, self.std, axes.outputs)


@dataclass(frozen=True, repr=False)
class positive_unit_ball(BuiltInRule):
    """Uniform values, scaled so that the weights of each output channel sum to 1.

    Parameters
    ----------
    layout : {"out_in", "in_out", "transposed"} or Axes
        Which axes are the inputs, the outputs and the kernel, as in `fillox.fans`.

    Examples
    --------
    >>> np.allclose(fx.sample((3, 2, 5), fx.positive_unit_ball(), seed=0).sum(axis=(1, 2)), 1)
    True
    """

    layout: Layout = "out_in"

    def __post_init__(self) -> None:
        check_layout(self.layout)

    def resolve(self, shape: Shape) -> Distribution:
        """The distribution of a whole tensor of this shape.

        Parameters
        ----------
        shape : tuple of int
            That of the whole tensor, also when only a part of it is filled.

        Examples
        --------
        >>> fx.positive_unit_ball("in_out").resolve((3, 3, 4, 8))
        UnitSum(row_axes=(3,))
        """
        shape = as_shape(shape)
        if 0 in shape:
            return Constant(0)
        if not shape:
            raise ValueError(
                "positive_unit_ball needs a shape of rank 1 or more, got (). Use Constant(1)."
            )
        if len(shape) == 1 and isinstance(self.layout, str):
            return UnitSum((0,))
        axes = roles(self.layout, shape)
        return UnitSum(axes.outputs + axes.batch)


def sparse_gaussian(keep: Parameter, mean: Parameter = 0.0, std: Parameter = 1.0) -> MaskedNormal:
    """Normal(mean, std) with probability `keep`, and otherwise zero, element by element.

    Parameters
    ----------
    keep : float or array
        The probability that an element is not set to zero.
    mean, std : float or array
        Those of the elements that are kept. `std` is 0 or more.

    Examples
    --------
    >>> round(float((fx.sample(10**5, fx.sparse_gaussian(0.1), seed=0) != 0).mean()), 2)
    0.1
    """
    return MaskedNormal(keep, mean, std)

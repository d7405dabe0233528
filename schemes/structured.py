"""Rules whose elements depend on their place, or on each other.

Most are classes with a function's name, so that a rule's `repr` is the call that made it.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from fillox.engine.core.checks import Immutable, integer, non_negative, real
from fillox.engine.core.part import Shape, as_shape
from fillox.engine.elementwise.constant import Constant
from fillox.engine.elementwise.masked_normal import MaskedNormal
from fillox.engine.rules import Distribution
from fillox.engine.structured.axes import sizes
from fillox.engine.structured.diagonal import Diagonal
from fillox.engine.structured.fourier import Fourier, Window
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


class _Structured(Immutable, ABC):
    layout: Layout
    _has_kernel: ClassVar[bool | None] = None
    """Whether the shape must have kernel axes, must have none, or may do either."""
    _otherwise: ClassVar[str] = "Reshape the tensor, or use an element-wise rule."

    def __post_init__(self) -> None:
        check_layout(self.layout)

    def resolve(self, shape: Shape) -> Distribution:
        """The distribution of a whole tensor of this shape."""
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
    """A convolution's weight that is `orthogonal(gain)` at size // 2, and zero elsewhere."""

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
    """`gain` on the diagonal of a matrix, which need not be square, and zero elsewhere."""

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
    """A convolution that copies as many channels of each group as it can, centred at size // 2."""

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
    """The square kernel that upsamples by linear interpolation, in every pair of channels."""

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

    With k of them, the transform has 2 (k - 1) points. `window` is a name, its values, or None.
    `scaling` divides it by its L2 norm for "density", and by its L1 norm for "spectrum".
    """

    side: str = "real"
    window: Window = "hann"
    scaling: str | None = "density"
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

    `sparsity` is read as the decimal that was written: 0.07 of 100 is 7.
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
class positive_unit_ball(Immutable):
    """Uniform values, scaled so that the weights of each output channel sum to 1."""

    layout: Layout = "out_in"

    def __post_init__(self) -> None:
        check_layout(self.layout)

    def resolve(self, shape: Shape) -> Distribution:
        """The distribution of a whole tensor of this shape."""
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


def sparse_gaussian(keep: float, mean: float = 0.0, std: float = 1.0) -> MaskedNormal:
    """Normal(mean, std) with probability `keep`, and otherwise zero, element by element."""
    return MaskedNormal(keep, mean, std)

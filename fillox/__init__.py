"""Fills huge buffers with random values, fast, and gives the same bytes everywhere."""

from types import ModuleType as _ModuleType

from fillox._fill import fill, sample
from fillox.engine.distributions.base import Distribution, Rule
from fillox.engine.distributions.bernoulli import Bernoulli
from fillox.engine.distributions.bits import Bits
from fillox.engine.distributions.constant import Constant
from fillox.engine.distributions.diagonal import Diagonal
from fillox.engine.distributions.exponential import Exponential
from fillox.engine.distributions.fourier import Fourier
from fillox.engine.distributions.integers import Integers
from fillox.engine.distributions.log_normal import LogNormal
from fillox.engine.distributions.masked_normal import MaskedNormal
from fillox.engine.distributions.normal import Normal
from fillox.engine.distributions.orthogonal import Orthogonal
from fillox.engine.distributions.sparse import Sparse
from fillox.engine.distributions.tent import Tent
from fillox.engine.distributions.truncated_normal import TruncatedNormal
from fillox.engine.distributions.uniform import Uniform
from fillox.engine.distributions.unit_sum import UnitSum
from fillox.engine.forks import imported as _imported
from fillox.engine.stream import Stream, random_seed
from fillox.schemes import compat
from fillox.schemes.fans import fans
from fillox.schemes.gains import gain
from fillox.schemes.layouts import Axes
from fillox.schemes.presets import (
    bias_uniform,
    kaiming_normal,
    kaiming_uniform,
    lecun_normal,
    lecun_uniform,
    xavier_normal,
    xavier_uniform,
)
from fillox.schemes.structured import (
    bilinear,
    delta_orthogonal,
    dirac,
    identity,
    orthogonal,
    positive_unit_ball,
    sparse,
    sparse_gaussian,
    stft,
)
from fillox.schemes.variance_scaling import VarianceScaling

__version__ = "1.0.0"

__all__ = [
    "Axes",
    "Bernoulli",
    "Bits",
    "Constant",
    "Diagonal",
    "Distribution",
    "Exponential",
    "Fourier",
    "Integers",
    "LogNormal",
    "MaskedNormal",
    "Normal",
    "Orthogonal",
    "Rule",
    "Sparse",
    "Stream",
    "Tent",
    "TruncatedNormal",
    "Uniform",
    "UnitSum",
    "VarianceScaling",
    "bias_uniform",
    "bilinear",
    "compat",
    "delta_orthogonal",
    "dirac",
    "fans",
    "fill",
    "gain",
    "identity",
    "kaiming_normal",
    "kaiming_uniform",
    "lecun_normal",
    "lecun_uniform",
    "orthogonal",
    "positive_unit_ball",
    "random_seed",
    "sample",
    "sparse",
    "sparse_gaussian",
    "stft",
    "xavier_normal",
    "xavier_uniform",
]


def __getattr__(name: str) -> _ModuleType:
    """Load the submodules that need a heavy library only when they are used."""
    if name in ("dask", "jax", "torch"):
        return _imported(f"fillox.{name}")  # type: ignore[no-any-return]
    raise AttributeError(f"module 'fillox' has no attribute {name!r}")

"""Fills huge buffers with random values, fast, and gives the same bytes everywhere.

The examples in its docstrings assume `import numpy as np` and `import fillox as fx`.
"""

import typing as _typing
from types import SimpleNamespace as _Namespace

from fillox import _pickles
from fillox._fill import add, fill, fill_many, sample
from fillox._generator.generator import default_rng
from fillox.engine.core.stream import Stream, random_seed
from fillox.engine.elementwise.bernoulli import Bernoulli
from fillox.engine.elementwise.beta import Beta
from fillox.engine.elementwise.binomial import Binomial
from fillox.engine.elementwise.bits import Bits
from fillox.engine.elementwise.categorical import Categorical
from fillox.engine.elementwise.constant import Constant
from fillox.engine.elementwise.exponential import Exponential
from fillox.engine.elementwise.gamma import ChiSquare, Gamma
from fillox.engine.elementwise.geometric import Geometric
from fillox.engine.elementwise.hazards import Pareto, Rayleigh, Weibull
from fillox.engine.elementwise.integers import Integers
from fillox.engine.elementwise.located import Cauchy, Gumbel, Laplace, Logistic
from fillox.engine.elementwise.log_normal import LogNormal
from fillox.engine.elementwise.masked_normal import MaskedNormal
from fillox.engine.elementwise.normal import Normal
from fillox.engine.elementwise.open_uniform import OpenUniform
from fillox.engine.elementwise.parameters import Local
from fillox.engine.elementwise.poisson import NegativeBinomial, Poisson
from fillox.engine.elementwise.rademacher import Rademacher
from fillox.engine.elementwise.student_t import StudentT
from fillox.engine.elementwise.truncated_normal import TruncatedNormal
from fillox.engine.elementwise.uniform import Uniform
from fillox.engine.process.forks import imported as _imported
from fillox.engine.rules import Distribution, Rule
from fillox.engine.structured.diagonal import Diagonal
from fillox.engine.structured.dirichlet import Dirichlet
from fillox.engine.structured.fourier import Fourier
from fillox.engine.structured.orthogonal import Orthogonal
from fillox.engine.structured.permutation import Permutation
from fillox.engine.structured.sparse import Sparse
from fillox.engine.structured.tent import Tent
from fillox.engine.structured.unit_sum import UnitSum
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

__version__ = "1.1.0"

__all__ = [
    "Axes",
    "Bernoulli",
    "Beta",
    "Binomial",
    "Bits",
    "Categorical",
    "Cauchy",
    "ChiSquare",
    "Constant",
    "Diagonal",
    "Dirichlet",
    "Distribution",
    "Exponential",
    "Fourier",
    "Gamma",
    "Geometric",
    "Gumbel",
    "Integers",
    "Laplace",
    "Local",
    "LogNormal",
    "Logistic",
    "MaskedNormal",
    "NegativeBinomial",
    "Normal",
    "OpenUniform",
    "Orthogonal",
    "Pareto",
    "Permutation",
    "Poisson",
    "Rademacher",
    "Rayleigh",
    "Rule",
    "Sparse",
    "Stream",
    "StudentT",
    "Tent",
    "TruncatedNormal",
    "Uniform",
    "UnitSum",
    "VarianceScaling",
    "Weibull",
    "add",
    "bias_uniform",
    "bilinear",
    "compat",
    "default_rng",
    "delta_orthogonal",
    "dirac",
    "fans",
    "fill",
    "fill_many",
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

_pickles.publish(__name__)
_pickles.keep_old_names()


# A type checker that saw `__getattr__` would take any misspelt name for a module.
if _typing.TYPE_CHECKING:
    from fillox import dask as dask
    from fillox import jax as jax
    from fillox import keras as keras
    from fillox import numba as numba
    from fillox import torch as torch
else:

    def __getattr__(name: str) -> object:
        """Load the submodules that need a heavy library only when they are used."""
        if name in ("dask", "jax", "keras", "numba", "torch"):
            return _imported(f"fillox.{name}")
        # Dask looks for these in a bit generator's library. They are not public.
        if name == "random":
            return _Namespace(default_rng=default_rng)
        if name == "arange":
            return _imported("numpy").arange
        raise AttributeError(f"module 'fillox' has no attribute {name!r}")

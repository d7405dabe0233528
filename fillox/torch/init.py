"""torch.nn.init, with the same signatures and distributions, on fillox's kernels.

Each call draws one seed from `generator`, or from torch's global generator. So `torch.manual_seed`
works as before, and ranks that are seeded alike fill their own parts of one DTensor.
"""

import functools
import math
import warnings
from collections.abc import Callable
from typing import ParamSpec, get_args

import torch
from torch import Generator, Tensor
from torch.nn.init import calculate_gain

from fillox._buffers.outputs import Outputs
from fillox._buffers.stand_ins import gathered_storages, require_not_gathered
from fillox._buffers.wrappers import inside
from fillox._fill import fill
from fillox._untraced import untraced
from fillox.engine import dispatch
from fillox.engine.core.checks import one_of
from fillox.engine.core.stream import as_key
from fillox.engine.elementwise.normal import Normal
from fillox.engine.elementwise.truncated_normal import TruncatedNormal
from fillox.engine.elementwise.uniform import Uniform
from fillox.engine.process.float_mode import in_default_mode
from fillox.engine.rules import Rule
from fillox.engine.tensor import work_for
from fillox.schemes import structured
from fillox.schemes.fans import fans
from fillox.schemes.gains import TorchNonlinearity
from fillox.schemes.variance_scaling import OneFan
from fillox.torch import _private
from fillox.torch._recording.lazy import Lazy

__all__ = [
    "calculate_gain",
    "constant",
    "constant_",
    "dirac",
    "dirac_",
    "eye",
    "eye_",
    "kaiming_normal",
    "kaiming_normal_",
    "kaiming_uniform",
    "kaiming_uniform_",
    "normal",
    "normal_",
    "ones_",
    "orthogonal",
    "orthogonal_",
    "sparse",
    "sparse_",
    "trunc_normal_",
    "uniform",
    "uniform_",
    "xavier_normal",
    "xavier_normal_",
    "xavier_uniform",
    "xavier_uniform_",
    "zeros_",
]

# Layers that copied nn.Linear.reset_parameters call these.
_calculate_fan_in_and_fan_out = _private.calculate_fans
_calculate_correct_fan = _private.calculate_fan

_Arguments = ParamSpec("_Arguments")
_MODES = get_args(OneFan)


def _torchs_without_memory(function: Callable[_Arguments, Tensor]) -> Callable[_Arguments, Tensor]:
    """A meta tensor is skipped, and a recorded one gets its stream later, both as with torch."""

    @functools.wraps(function)
    def initialise(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> Tensor:
        tensor = args[0] if args else kwargs.get("tensor")
        if not isinstance(tensor, Tensor):
            raise TypeError(f"tensor must be a torch tensor, got {type(tensor).__name__}.")
        has_memory = not (isinstance(inside(tensor), Lazy) or tensor.is_meta)
        chosen = function if has_memory else getattr(torch.nn.init, function.__name__)
        return chosen(*args, **kwargs)

    return initialise


def _never_lost(function: Callable[_Arguments, Tensor]) -> Callable[_Arguments, Tensor]:
    """torch's own function, but not on a copy that FSDP will discard."""

    def initialise(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> Tensor:
        tensor = args[0] if args else kwargs.get("tensor")
        is_real = isinstance(tensor, Tensor) and not isinstance(tensor, Lazy)
        if is_real and not torch.compiler.is_compiling():
            require_not_gathered(tensor, gathered_storages())  # type: ignore[arg-type]
        return function(*args, **kwargs)

    return functools.update_wrapper(initialise, function, ("__name__", "__qualname__", "__doc__"))


constant_ = _never_lost(torch.nn.init.constant_)
ones_, zeros_ = _never_lost(torch.nn.init.ones_), _never_lost(torch.nn.init.zeros_)


@untraced
@in_default_mode
def _draw(tensor: Tensor, rule: Rule, generator: Generator | None) -> Tensor:
    out = tensor
    if tensor.is_complex() and isinstance(rule, Normal | Uniform):
        out = torch.view_as_real(tensor.detach())
        if isinstance(rule, Normal):
            rule = Normal(rule.mean, rule.std / math.sqrt(2.0))
    # A call that is refused must not advance the generator.
    buffer, part = (outputs := Outputs()).describe(out, rule)
    work = work_for(rule, part.whole, buffer.dtype)
    device = "cpu" if generator is None else generator.device
    words = torch.randint(1 << 32, (4,), generator=generator, device=device).tolist()
    key = as_key(sum(word << 32 * place for place, word in enumerate(words)))
    dispatch.run(dispatch.prepare(work, key, buffer, part), None)
    outputs.finish()
    return tensor


def _require_rank(tensor: Tensor, function: str, ranks: range, wanted: str) -> None:
    if tensor.ndim not in ranks:
        raise ValueError(
            f"{function} needs a tensor of {wanted} dimensions, got shape {tuple(tensor.shape)}."
        )


@_torchs_without_memory
def uniform_(
    tensor: Tensor, a: float = 0.0, b: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Uniform on [a, b).

    Parameters
    ----------
    tensor : torch.Tensor
        Filled in place, and returned.
    a, b : float
        Finite, and in that order.
    generator : torch.Generator, optional
        Gives the seed. By default torch's global generator does.

    Examples
    --------
    >>> import torch
    >>> def draw(seed):
    ...     generator = torch.Generator().manual_seed(seed)
    ...     return fx.torch.init.uniform_(torch.empty(4), generator=generator).tolist()
    >>> draw(0) == draw(0) != draw(1)
    True
    """
    return _draw(tensor, Uniform(a, b), generator)


@_torchs_without_memory
def normal_(
    tensor: Tensor, mean: float = 0.0, std: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Normal with this mean and standard deviation.

    Parameters
    ----------
    tensor : torch.Tensor
        Filled in place, and returned.
    mean, std : float
        `std` is 0 or more.
    generator : torch.Generator, optional
        Gives the seed. By default torch's global generator does.

    Examples
    --------
    >>> import torch
    >>> round(fx.torch.init.normal_(torch.empty(10**5), std=0.02).std().item(), 3)
    0.02
    """
    return _draw(tensor, Normal(mean, std), generator)


@_torchs_without_memory
def trunc_normal_(
    tensor: Tensor,
    mean: float = 0.0,
    std: float = 1.0,
    a: float = -2.0,
    b: float = 2.0,
    generator: Generator | None = None,
) -> Tensor:
    """Normal, given that it lies in [a, b].

    Parameters
    ----------
    tensor : torch.Tensor
        Filled in place, and returned.
    mean, std : float
        Those before the cut.
    a, b : float
        The bounds are values, not sigmas. So with std=0.02 the defaults cut nothing.
    generator : torch.Generator, optional
        Gives the seed. By default torch's global generator does.

    Examples
    --------
    >>> import torch
    >>> w = fx.torch.init.trunc_normal_(torch.empty(10**5), std=0.02, a=-0.04, b=0.04)
    >>> round(w.abs().max().item(), 3)
    0.04
    """
    return _draw(tensor, TruncatedNormal(mean, std, low=a, high=b), generator)


@_torchs_without_memory
def eye_(tensor: Tensor) -> Tensor:
    """The identity matrix.

    Parameters
    ----------
    tensor : torch.Tensor
        Of 2 dimensions, which can differ in size. It is filled in place, and returned.

    Examples
    --------
    >>> import torch
    >>> fx.torch.init.eye_(torch.empty(2, 3)).tolist()
    [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0]]
    """
    _require_rank(tensor, "eye_", range(2, 3), "2")
    if tensor.is_complex():
        return torch.nn.init.eye_(tensor)
    return fill(tensor, structured.identity(), seed=0)


@_torchs_without_memory
def dirac_(tensor: Tensor, groups: int = 1) -> Tensor:
    """The convolution that passes its input through, in each group.

    Parameters
    ----------
    tensor : torch.Tensor
        Of 3, 4 or 5 dimensions. It is filled in place, and returned.
    groups : int
        Those of a grouped convolution.

    Examples
    --------
    >>> import torch
    >>> fx.torch.init.dirac_(torch.empty(2, 1, 3), groups=2).tolist()
    [[[0.0, 1.0, 0.0]], [[0.0, 1.0, 0.0]]]
    """
    _require_rank(tensor, "dirac_", range(3, 6), "3, 4 or 5")
    if tensor.is_complex():
        return torch.nn.init.dirac_(tensor, groups)
    return fill(tensor, structured.dirac(groups), seed=0)


def _fans(tensor: Tensor, function: str) -> tuple[float, float]:
    _require_rank(tensor, function, range(2, 65), "2 or more")
    return fans(tuple(tensor.shape)) if tensor.numel() else (1, 1)


def _xavier_std(tensor: Tensor, gain: float) -> float:
    fan_in, fan_out = _fans(tensor, "Xavier initialisation")
    return gain * math.sqrt(2.0 / (fan_in + fan_out))


def _kaiming_std(tensor: Tensor, a: float, mode: OneFan, nonlinearity: TorchNonlinearity) -> float:
    if not tensor.numel():
        warnings.warn("Initializing zero-element tensors is a no-op", stacklevel=4)
        return 0.0
    fan_in, fan_out = _fans(tensor, "Kaiming initialisation")
    is_in = one_of("mode", str(mode).lower(), _MODES) == "fan_in"
    return calculate_gain(nonlinearity, a) / math.sqrt(fan_in if is_in else fan_out)


def _uniform_of(std: float) -> Uniform:
    bound = math.sqrt(3.0) * std
    return Uniform(-bound, bound)


@_torchs_without_memory
def xavier_uniform_(
    tensor: Tensor, gain: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Uniform, with variance gain² * 2 / (fan_in + fan_out).

    Parameters
    ----------
    tensor : torch.Tensor
        Of 2 or more dimensions. It is filled in place, and returned.
    gain : float
        As from `calculate_gain`.
    generator : torch.Generator, optional
        Gives the seed. By default torch's global generator does.

    Examples
    --------
    >>> import torch
    >>> round(fx.torch.init.xavier_uniform_(torch.empty(400, 200)).max().item(), 3)
    0.1
    """
    return _draw(tensor, _uniform_of(_xavier_std(tensor, gain)), generator)


@_torchs_without_memory
def xavier_normal_(tensor: Tensor, gain: float = 1.0, generator: Generator | None = None) -> Tensor:
    """Normal, with variance gain² * 2 / (fan_in + fan_out).

    Parameters
    ----------
    tensor : torch.Tensor
        Of 2 or more dimensions. It is filled in place, and returned.
    gain : float
        As from `calculate_gain`.
    generator : torch.Generator, optional
        Gives the seed. By default torch's global generator does.

    Examples
    --------
    >>> import torch
    >>> round(fx.torch.init.xavier_normal_(torch.empty(600, 200)).std().item(), 2)
    0.05
    """
    return _draw(tensor, Normal(0.0, _xavier_std(tensor, gain)), generator)


@_torchs_without_memory
def kaiming_uniform_(
    tensor: Tensor,
    a: float = 0,
    mode: OneFan = "fan_in",
    nonlinearity: TorchNonlinearity = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:
    """Uniform, with variance gain² / fan.

    Parameters
    ----------
    tensor : torch.Tensor
        Of 2 or more dimensions. It is filled in place, and returned.
    a : float
        The slope of "leaky_relu". Other nonlinearities ignore it.
    mode : {"fan_in", "fan_out"}
        Which fan to use.
    nonlinearity : str
        Picks the gain, as in `calculate_gain`.
    generator : torch.Generator, optional
        Gives the seed. By default torch's global generator does.

    Examples
    --------
    >>> import torch
    >>> w = fx.torch.init.kaiming_uniform_(torch.empty(400, 100), a=5**0.5)  # as in nn.Linear
    >>> round(w.max().item(), 3)
    0.1
    """
    return _draw(tensor, _uniform_of(_kaiming_std(tensor, a, mode, nonlinearity)), generator)


@_torchs_without_memory
def kaiming_normal_(
    tensor: Tensor,
    a: float = 0,
    mode: OneFan = "fan_in",
    nonlinearity: TorchNonlinearity = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:
    """Normal, with variance gain² / fan.

    Parameters
    ----------
    tensor : torch.Tensor
        Of 2 or more dimensions. It is filled in place, and returned.
    a : float
        The slope of "leaky_relu". Other nonlinearities ignore it.
    mode : {"fan_in", "fan_out"}
        Which fan to use.
    nonlinearity : str
        Picks the gain, as in `calculate_gain`.
    generator : torch.Generator, optional
        Gives the seed. By default torch's global generator does.

    Examples
    --------
    >>> import torch
    >>> w = fx.torch.init.kaiming_normal_(torch.empty(800, 50), mode="fan_out", nonlinearity="relu")
    >>> round(w.std().item(), 2)
    0.05
    """
    return _draw(tensor, Normal(0.0, _kaiming_std(tensor, a, mode, nonlinearity)), generator)


@_torchs_without_memory
def orthogonal_(tensor: Tensor, gain: float = 1, generator: Generator | None = None) -> Tensor:
    """A random orthogonal matrix, with the axes after the first flattened.

    Parameters
    ----------
    tensor : torch.Tensor
        Of 2 or more dimensions. It is filled in place, and returned.
    gain : float
        The factor of every element.
    generator : torch.Generator, optional
        Gives the seed. By default torch's global generator does.

    Examples
    --------
    >>> import torch
    >>> w = fx.torch.init.orthogonal_(torch.empty(3, 8))
    >>> torch.allclose(w @ w.T, torch.eye(3), atol=1e-5)
    True
    """
    _require_rank(tensor, "orthogonal_", range(2, 65), "2 or more")
    return _draw(tensor, structured.orthogonal(gain), generator)


@_torchs_without_memory
def sparse_(
    tensor: Tensor, sparsity: float, std: float = 0.01, generator: Generator | None = None
) -> Tensor:
    """Normal(0, std), with the share `sparsity` of each column zero.

    Parameters
    ----------
    tensor : torch.Tensor
        Of 2 dimensions. It is filled in place, and returned.
    sparsity : float
        From 0 to 1. The count is rounded up, from the decimal that was written: 0.07 of 100 rows is
        7, where torch gives 8.
    std : float
        That of the other elements.
    generator : torch.Generator, optional
        Gives the seed. By default torch's global generator does.

    Examples
    --------
    >>> import torch
    >>> (fx.torch.init.sparse_(torch.empty(100, 3), 0.07) == 0).sum(dim=0).tolist()
    [7, 7, 7]
    """
    _require_rank(tensor, "sparse_", range(2, 3), "2")
    return _draw(tensor, structured.sparse(sparsity, std), generator)


def _deprecated(function: Callable[_Arguments, Tensor]) -> Callable[_Arguments, Tensor]:
    name = function.__name__

    @functools.wraps(function)
    def alias(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> Tensor:
        message = f"`init.{name[:-1]}` is deprecated, as in torch. Use `init.{name}`."
        warnings.warn(message, FutureWarning, stacklevel=2)
        return function(*args, **kwargs)

    alias.__name__ = alias.__qualname__ = name[:-1]
    return alias


uniform = _deprecated(uniform_)
normal = _deprecated(normal_)
constant = _deprecated(constant_)
eye = _deprecated(eye_)
dirac = _deprecated(dirac_)
xavier_uniform = _deprecated(xavier_uniform_)
xavier_normal = _deprecated(xavier_normal_)
kaiming_uniform = _deprecated(kaiming_uniform_)
kaiming_normal = _deprecated(kaiming_normal_)
orthogonal = _deprecated(orthogonal_)
sparse = _deprecated(sparse_)

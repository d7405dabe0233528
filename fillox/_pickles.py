"""Lets users' pickles outlive the layout of the source."""

import sys
from types import ModuleType

OLD_NAMES = {
    "engine.distributions": "",
    "engine.distributions.base": "Distribution Rule",
    "engine.distributions.bernoulli": "Bernoulli",
    "engine.distributions.bits": "Bits",
    "engine.distributions.constant": "Constant",
    "engine.distributions.diagonal": "Diagonal",
    "engine.distributions.exponential": "Exponential",
    "engine.distributions.fourier": "Fourier",
    "engine.distributions.integers": "Integers",
    "engine.distributions.log_normal": "LogNormal",
    "engine.distributions.masked_normal": "MaskedNormal",
    "engine.distributions.normal": "Normal",
    "engine.distributions.orthogonal": "Orthogonal",
    "engine.distributions.sparse": "Sparse",
    "engine.distributions.tent": "Tent",
    "engine.distributions.truncated_normal": "TruncatedNormal",
    "engine.distributions.uniform": "Uniform",
    "engine.distributions.unit_sum": "UnitSum",
    "engine.stream": "Stream random_seed",
    "schemes.layouts": "Axes",
    "schemes.structured": "bilinear delta_orthogonal dirac identity orthogonal "
    "positive_unit_ball sparse stft",
    "schemes.variance_scaling": "VarianceScaling",
}
"""The modules in which release 1.0's pickles look for what is now in `fillox` itself."""


def publish(module: str) -> None:
    """Have pickles name a module's exports by this path, and not by where they are defined."""
    for name in sys.modules[module].__all__:
        if callable(export := getattr(sys.modules[module], name)):
            export.__module__ = module


def keep_old_names() -> None:
    fillox = sys.modules["fillox"]
    for path, names in OLD_NAMES.items():
        old = sys.modules.setdefault(f"fillox.{path}", ModuleType(f"fillox.{path}"))
        vars(old).update({name: getattr(fillox, name) for name in names.split()})
    if not (watcher := _TorchWatcher()).tell_torch():
        sys.meta_path.insert(0, watcher)


class _TorchWatcher:
    """`torch.load` goes by names, and `add_safe_globals([fx.Normal])` gives it only the new one.

    So torch is told the old ones, as soon as it is imported. This finds no module.
    """

    _has_told = False

    def tell_torch(self) -> bool:
        if allow := getattr(sys.modules.get("torch.serialization"), "add_safe_globals", None):
            self._has_told = True
            # Earlier ones take no names, and would then fail to load any class.
            if sys.modules["torch"].__version__ < "2.6.dev":
                return True
            exports = vars(sys.modules["fillox"])
            old = [(name, path) for path, names in OLD_NAMES.items() for name in names.split()]
            classes = [(name, path) for name, path in old if isinstance(exports[name], type)]
            allow([(exports[name], f"fillox.{path}.{name}") for name, path in classes])
        return self._has_told

    def find_spec(self, *_: object) -> None:
        if not self._has_told:
            self.tell_torch()

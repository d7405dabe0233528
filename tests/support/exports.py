"""The public functions and classes, for tests that hold each of them to some rule."""

import importlib
import inspect

import pytest

import fillox as fx

PLAIN = "fillox", "fillox.numba", *(f"fillox.schemes.compat.{x}" for x in fx.compat.__all__)
NEEDS = {
    "fillox.torch": ["torch"],
    "fillox.torch.init": ["torch"],
    "fillox.dask": ["dask.array"],
    "fillox.jax": ["jax"],
    "fillox.keras": ["jax", "keras"],
}
"""The other public modules, and the libraries that their tests need."""


def _is_ours(thing):
    """Not a module, nor a function of torch's that fillox passes on or only wraps."""
    return getattr(inspect.unwrap(thing), "__module__", "").startswith("fillox")


def _methods(kind):
    for name in dir(kind):
        member = inspect.getattr_static(kind, name)
        function = getattr(member, "fget", getattr(member, "__func__", member))
        if inspect.isfunction(function) and (name == "__call__" or not name.startswith("_")):
            yield name, function


def exports(module):
    """A module's exports and their public methods, by name. Skips if a library is missing."""
    for library in NEEDS.get(module, ()):
        pytest.importorskip(library)
    found, loaded = {}, importlib.import_module(module)
    for name in loaded.__all__:
        found[f"{module}.{name}"] = export = getattr(loaded, name)
        if inspect.isclass(export):
            found |= {f"{module}.{name}.{key}": method for key, method in _methods(export)}
    return {name: export for name, export in found.items() if _is_ours(export)}


def parameters(export):
    """Those that users pass. They make no Plan, Rule or error of their own."""
    if export.__name__ in ("Plan", "Rule", "Distribution", "RecordingError"):
        return {}
    given = inspect.signature(export, eval_str=True).parameters
    return {name: x for name, x in given.items() if name not in ("self", "cls")}

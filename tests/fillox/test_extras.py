"""A missing library is met with the extra that installs it."""

import runpy
import sys
import tomllib

import pytest

from tests.support.advice import advised
from tests.support.processes import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]


def extras_that_install(library):
    extras = PROJECT["optional-dependencies"]
    return [name for name in extras if any(x.startswith(library) for x in extras[name])]


@pytest.mark.parametrize(
    ("library", "module", "refusal"),
    [
        ("dask", "dask.py", advised("pip install 'fillox[dask]'")),
        ("jax", "jax.py", advised("pip install 'fillox[jax]'")),
        ("keras", "keras.py", advised("pip install 'fillox[keras]'")),
        ("torch", "torch/__init__.py", advised("pip install 'fillox[torch]'")),
    ],
)
def test_a_missing_dependency_names_an_extra_that_has_it(monkeypatch, library, module, refusal):
    monkeypatch.setitem(sys.modules, library, None)
    with refusal as caught:
        runpy.run_path(ROOT / "fillox" / module)
    assert isinstance(caught.value, ImportError)
    assert library in extras_that_install(library)


def test_the_other_extras_that_errors_name_have_what_is_missing():
    assert extras_that_install("numba-cuda") == ["cu12", "cu13"]
    assert "transformers" in set(extras_that_install("torch")) & set(
        extras_that_install("transformers")
    )

import runpy
import sys

import pytest


@pytest.mark.parametrize("extra", ["dask", "jax"])
def test_a_missing_dependency_names_the_extra(monkeypatch, extra):
    monkeypatch.setitem(sys.modules, extra, None)
    monkeypatch.delitem(sys.modules, f"fillox.{extra}", raising=False)
    with pytest.raises(ImportError, match=rf"pip install 'fillox\[{extra}\]'"):
        runpy.run_module(f"fillox.{extra}")

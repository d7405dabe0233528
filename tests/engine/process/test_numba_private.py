"""Numba has no upper limit, so one that lacks what fillox uses must be named."""

import re

import numba
import pytest

from tests.support.processes import ROOT, run_python


def test_no_other_file_uses_numbas_insides():
    private = re.compile(r"\bnumba\.(core|misc|np)\b|\b(numba|binding)(\.\w+)*\._[a-z]")
    files = {
        x.resolve() for top in ("engine", "schemes", "fillox") for x in (ROOT / top).rglob("*.py")
    }
    assert [x.name for x in files if private.search(x.read_text("utf-8"))] == ["numba_private.py"]


@pytest.mark.parametrize(
    "change",
    [
        "sys.modules['numba.core.ccallback'] = None",
        "del numba.core.compiler.CompileResult._rebuild",
        "numba.core.ccallback.CFunc.__init__ = lambda self, function: None",
        "kind = numba.core.compiler.CompileResult; kind._reduce = kind._rebuild = lambda: None",
        "del type(numba.core.compiler_lock.global_compiler_lock).is_locked",
        "del numba.core.codegen.CPUCodegen.magic_tuple",
    ],
)
def test_a_numba_that_has_changed_is_named_before_anything_is_written(change):
    script = f"""
        import sys, numba, numba.core.ccallback, numpy as np
        {change}
        out = np.zeros(9)
        try:
            import fillox as fx
            fx.fill(out, fx.Normal(), seed=0)
        except ImportError as error:
            print(out.any(), error)
    """
    assert run_python(script).startswith(f"False fillox cannot work with Numba {numba.__version__}")

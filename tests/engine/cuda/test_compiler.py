"""CUDA's libraries, whole or not, and the cache of what they compile."""

import re

import pytest

import fillox as fx
from fillox.engine.cuda import compiler
from fillox.engine.cuda.kernel import Kernel
from tests.engine.cuda.interpreted import HOPPER, TURING, compiled, needs_toolkit, spec_for
from tests.support.advice import advised, quoted

pytestmark = needs_toolkit

KERNEL = Kernel(spec_for(fx.Bits(), "uint32"))


def test_code_from_a_newer_nvvm_gets_the_command_that_installs_a_matching_one():
    code = compiled(KERNEL, HOPPER)
    with advised("To mend that, run:") as caught:
        compiler.assemble(re.sub(r"\.version \d+\.\d+", ".version 9.9", code), HOPPER)
    wanted = re.search(r"'nvidia-nvvm==(.*)\.\*'", str(caught.value))[1]
    assert f"release {wanted}," in code
    assert "-arch sm_90a" in compiler.assemble(code, HOPPER)[0].decode("latin-1")


@pytest.mark.parametrize(
    ("nvvm", "command"),
    [("12.9", "'nvidia-cuda-nvcc-cu12==12.8.*'"), ("13.0", "'fillox[cu12]'")],
)
def test_beside_a_torch_for_cuda_12_the_command_leads_to_that_release(monkeypatch, nvvm, command):
    code = re.sub(r"release [\d.]+", f"release {nvvm}", compiled(KERNEL, HOPPER))
    monkeypatch.setattr(compiler.bindings("nvjitlink"), "version", lambda: (12, 8))
    with pytest.raises(RuntimeError, match=f"NVVM {nvvm}.*{re.escape(command)}$") as caught:
        compiler.assemble(re.sub(r"\.version \d+\.\d+", ".version 9.9", code), HOPPER)
    assert bool(quoted("pip uninstall nvidia-nvvm", str(caught.value))) == (nvvm == "13.0")
    assert bool(quoted("pip install '{}=={}.{}.*'", str(caught.value))) == (nvvm == "12.9")


def test_any_other_refusal_is_passed_on_in_the_assemblers_words():
    with pytest.raises(RuntimeError, match=r"(?s)nvJitLink refused.*Unknown modifier"):
        compiler.assemble(compiled(KERNEL, HOPPER).replace("mul.wide", "mul.odd"), HOPPER)


def test_a_missing_library_is_named_with_the_extra_that_has_it(monkeypatch):
    from cuda import pathfinder

    def lacking(library):
        raise pathfinder.DynamicLibNotFoundError(library)

    with monkeypatch.context() as patch:
        patch.setattr(pathfinder, "load_nvidia_dynamic_lib", lacking)
        with advised("To get it, run: pip install") as caught:
            compiler.toolchain.__wrapped__()
    assert re.search(r"nvvm library of CUDA 13.*'fillox\[cu13\]'", str(caught.value))
    assert compiler.toolchain.__wrapped__()


def test_no_other_kernel_gpu_or_compiler_shares_an_entry(monkeypatch, tmp_path):
    monkeypatch.setenv("FILLOX_CACHE_DIR", str(tmp_path))
    made = []
    monkeypatch.setattr(compiler, "ptx", lambda *key: made.append(key) or compiled(*key))
    keys = [(KERNEL, HOPPER), (KERNEL, TURING), (KERNEL._replace(batched=True), HOPPER)]
    first = [compiler.cubin(*key) for key in keys]
    assert [compiler.cubin(*key) for key in keys] == first
    monkeypatch.setattr(compiler, "toolchain", lambda: "a later one")
    compiler.cubin(*keys[0])
    assert made == [*keys, keys[0]]

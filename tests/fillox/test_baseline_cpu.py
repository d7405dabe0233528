import os
import platform
import subprocess
import sys

import pytest

from tests.support.cpus import BASELINE_X86

CHECK = """
import runpy
from fillox.engine.cpu.isa import instruction_set
assert instruction_set().name == "sse2"
runpy.run_module("fillox._check", run_name="__main__")
"""


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="needs x86-64")
def test_the_digests_hold_without_avx2_fma_or_f16c():
    assert subprocess.call([sys.executable, "-c", CHECK], env=os.environ | BASELINE_X86) == 0

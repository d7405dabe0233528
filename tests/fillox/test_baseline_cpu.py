import os
import platform
import subprocess
import sys

import pytest

from tests.support.cpus import BASELINE_X86

CHECK = """
from fillox._check.cases import cases
from fillox._check.run import check
from fillox.engine.cpu.isa import instruction_set
assert instruction_set().name == "sse2"
assert check("cpu", [x for i, x in enumerate(cases()) if i % 7 == 0 or x.generator == "ars"])
"""


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="needs x86-64")
def test_a_sample_of_the_digests_holds_without_avx2_fma_f16c_or_aes():
    """`make verify` runs them all, which takes minutes to compile."""
    assert subprocess.call([sys.executable, "-c", CHECK], env=os.environ | BASELINE_X86) == 0

import platform

import pytest

from tests.support.cpus import BASELINE_X86
from tests.support.processes import run_python

CHECK = """
from fillox._check.cases import fills
from fillox._check.run import check
from fillox.engine.cpu.isa import instruction_set
assert instruction_set().name == "sse2"
sample = [x for i, x in enumerate(fills()) if i % 7 == 0 or x.generator == "ars"]
report = []
assert check("cpu", sample, report.append), report
"""


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="needs x86-64")
def test_a_sample_of_the_digests_holds_without_avx2_fma_f16c_or_aes():
    """`make verify` runs them all, which takes minutes to compile."""
    run_python(CHECK, **BASELINE_X86)

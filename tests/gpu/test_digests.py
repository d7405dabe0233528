import pytest

from fillox._check.cases import fills
from fillox._check.run import check
from tests.gpu.common import some

SHARES = 4
"""Compiling takes the time, so several processes do it."""


@pytest.mark.parametrize("share", range(SHARES))
def test_pinned(share):
    every = sorted(fills(), key=lambda case: (case.label, case.name))
    start, stop = (len(every) * i // SHARES for i in (share, share + 1))
    assert check("cuda", some(every[start:stop]))

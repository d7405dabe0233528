"""Other libraries on the same cases as fillox. Those that are not installed are skipped."""

import numpy as np

from fillox._bench.cases import CASES
from fillox._bench.peers import contenders
from fillox.engine.cpu.pool import default_threads


class Peers:
    params = (
        list(CASES),
        ["fillox", "fillox, ARS-7", "NumPy, threaded", "torch", "JAX", "MKL ARS5"],
    )
    param_names = ("case", "library")
    timeout = 300

    def setup(self, label, library):
        case = CASES[label]
        runs = contenders(case, np.ones(1 << 24, case.dtype), default_threads())
        if library not in runs:
            raise NotImplementedError
        self.run = runs[library]
        self.run()

    def time_fill(self, label, library):
        self.run()

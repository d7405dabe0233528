"""Each element-wise rule, in every form of kernel. `python -m tools.verify cuda` tries them all."""

import dataclasses
from typing import NamedTuple

import numpy as np

import fillox as fx
from fillox.engine.cuda.kernel import Kernel
from tests.engine.cuda.interpreted import HOPPER, InterpretedGpu, compiled
from tests.engine.cuda.machine_code import spills
from tests.support.embedded import CASES

SHAPE = 5, 37
RULES = {kind: (dtype, parameters) for kind, dtype, parameters in reversed(CASES)}


class Form(NamedTuple):
    kind: type
    dtype: str
    has_arrays: bool
    adds: bool
    order: str

    def __str__(self):
        traits = "-arrays" * self.has_arrays + "-add" * self.adds
        return f"{self.kind.__name__}-{self.dtype}{traits}-{self.order}"

    def rule(self, placed=lambda array: array):
        """With arrays, each parameter is one, whose floats differ from element to element."""
        names = [field.name for field in dataclasses.fields(self.kind) if field.init]
        given = (x * 1 for x in RULES[self.kind][1])
        if self.kind is fx.Binomial:
            given = 90, 0.75
        rule = self.kind(**dict(zip(names, given, strict=False)))
        if not self.has_arrays:
            return rule
        near = 1 + np.random.default_rng(0).random(SHAPE) / 1000
        arrays = {}
        for name in names:
            x = getattr(rule, name)
            spread = np.full(SHAPE, x) if isinstance(x, int) else np.multiply.outer(near, x)
            arrays[name] = placed(spread)
        return self.kind(**arrays)

    def start(self):
        return np.asarray(np.arange(np.prod(SHAPE)).reshape(SHAPE) % 2, self.dtype, self.order)

    def expected(self):
        return (fx.add if self.adds else fx.fill)(self.start(), self.rule(), seed=7)

    def faults(self):
        gpu = InterpretedGpu()
        found = (gpu.add if self.adds else gpu.fill)(self.start(), self.rule(), seed=7)
        kernels = set(gpu.launched)
        if not (self.has_arrays or self.adds):
            kernels |= {Kernel(x.spec, batched=True) for x in kernels if not x.spec.formula.arrays}
        faults = [f"{x.name} spills" for x in kernels if spills(compiled(x, HOPPER))]
        return faults + ["other bytes"] * (found.tobytes() != self.expected().tobytes())


def hardest(kind):
    """The form with the most to it, in a dtype that the rule can take."""
    dtype, _ = RULES[kind]
    adds = kind not in (fx.Bits, fx.Integers)
    has_arrays = any(field.init for field in dataclasses.fields(kind))
    return Form(kind, "float32" if adds else dtype, has_arrays, adds, "F")

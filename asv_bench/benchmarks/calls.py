"""Small calls, in which something is new each time, and many small tensors in one call."""

import itertools

import numpy as np
import torch

import fillox as fx

ELEMENTS, CALLS = 1024, 4096
TENSORS, TENSOR_ELEMENTS = 2000, 2048


def small_calls():
    """Runs of CALLS calls each. No seed, name, row or parameter is ever used twice."""
    out, tensor = np.empty(ELEMENTS, np.float32), torch.empty(ELEMENTS)
    generator, normal, whole = np.random.default_rng(0), fx.Normal(), (1 << 40, ELEMENTS)
    numbers = itertools.count(1)

    def run(call):
        def calls():
            for i in itertools.islice(numbers, CALLS):
                call(i)

        return calls

    return {
        "NumPy": run(lambda i: generator.standard_normal(dtype=np.float32, out=out)),
        "a new seed": run(lambda i: fx.fill(out, normal, seed=i)),
        "a new name": run(lambda i: fx.fill(out, normal, seed=0, name=f"step {i}")),
        "a new row": run(lambda i: fx.fill(out, normal, seed=0, shape=whole, index=i)),
        "a new Normal(0, std)": run(lambda i: fx.fill(out, fx.Normal(0, 1 / i), seed=0)),
        "a new Uniform(-1, bound)": run(lambda i: fx.fill(out, fx.Uniform(-1, i / 7), seed=0)),
        "a torch tensor, a new seed": run(lambda i: fx.fill(tensor, normal, seed=i)),
    }


def many_tensors():
    tensors, normal = [torch.empty(TENSOR_ELEMENTS) for _ in range(TENSORS)], fx.Normal()
    fills = {f"layers.{i}.weight": (tensor, normal) for i, tensor in enumerate(tensors)}
    return {
        "torch's normal_": lambda: [tensor.normal_() for tensor in tensors],
        "fill_many": lambda: fx.fill_many(fills, seed=0),
        "fill_many, one thread": lambda: fx.fill_many(fills, seed=0, threads=1),
        "a loop of fill": lambda: [
            fx.fill(*pair, seed=0, name=name) for name, pair in fills.items()
        ],
    }


class Calls:
    params = ([*small_calls(), *many_tensors()],)
    param_names = ("case",)

    def setup(self, case):
        self.run = (small_calls() | many_tensors())[case]
        self.run()

    def time_calls(self, case):
        self.run()

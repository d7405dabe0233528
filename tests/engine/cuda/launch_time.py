"""`python -m tests.engine.cuda.launch_time`: the host's time for a fill, on the stand-in driver.

Kernels are not executed. The stand-in's own time, which is Python's, counts.
"""

import statistics
import timeit
from functools import partial

import numpy as np

import fillox as fx
from tests.engine.cuda import fake_driver


def main():
    fake_driver.install()
    from tests.fillox.buffers.device_scenarios import FIRST, Foreign
    from tests.gpu import stand_in_torch

    torch = stand_in_torch.install()
    fake_driver.driver.stack[:] = [FIRST]
    outs = {"CUDA array": Foreign((64, 64)), "torch": torch.empty(64, 64, device="cuda")}
    fills = {
        f"{kind}, {rule.__name__}()": (partial(fx.fill, out, rule(), seed=42, name="w"), 1)
        for kind, out in outs.items()
        for rule in (fx.Normal, fx.kaiming_normal)
    }
    many = {i: (torch.empty(64, 64, device="cuda"), fx.kaiming_normal()) for i in range(100)}
    fills["torch, each of 100 in fill_many"] = partial(fx.fill_many, many, seed=42), 100
    fills["NumPy, on the CPU"] = (
        partial(fx.fill, np.empty(4, "f4"), fx.Normal(), seed=42, name="w"),
        1,
    )
    for fill, _ in fills.values():
        fill()
    fake_driver.Driver.cuLaunchKernel = lambda *_: 0
    turns = [
        [timeit.timeit(fill, number=2000 // count) / 2000 for fill, count in fills.values()]
        for _ in range(61)
    ]
    for label, seconds in zip(fills, zip(*turns, strict=True), strict=True):
        print(f"{label}: {statistics.median(seconds) * 1e6:.1f} microseconds")


if __name__ == "__main__":
    main()

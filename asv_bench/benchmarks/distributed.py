"""Summing 2^30 float32 normals through Dask's threaded scheduler.

`python -m asv_bench.benchmarks.distributed` prints the ratio.
"""

from functools import partial
from statistics import median

import dask.array as da
import numpy as np

import fillox as fx
import fillox.dask
from fillox._bench.turns import speedup, time_in_turn

SIZE = 1 << 30
SOURCES = {
    "fillox.dask": lambda size: fillox.dask.sample(size, fx.Normal(), seed=0),
    # The Generator interface draws float32 directly. The older one draws float64.
    "dask.array.random": lambda size: da.random.default_rng(0).standard_normal(
        size, dtype=np.float32
    ),
}


class DaskSum:
    params = (list(SOURCES),)
    param_names = ("source",)
    number, repeat, warmup_time, timeout = 1, 3, 0, 600

    def setup(self, source):
        SOURCES[source](1 << 26).sum().compute()

    def time_sum(self, source):
        SOURCES[source](SIZE).sum().compute()


def main(turns=3):
    runs = {source: partial(DaskSum().time_sum, source) for source in SOURCES}
    seconds = time_in_turn(runs, turns)
    print(f"Sum of 2^30 float32 normals, medians of {turns} turns")
    for source, times in seconds.items():
        print(f"  {source:18} {median(times):5.2f} s")
    ratio = speedup(*seconds.values())
    print(f"fillox.dask is {ratio:.1f} times as fast")


if __name__ == "__main__":
    main()

"""The tables of `python -m asv_bench.gpu_check`. Contenders take turns, and medians are given."""

import os
import sys
import timeit
from contextlib import suppress
from functools import partial
from itertools import product
from statistics import median

import fillox as fx
from asv_bench.benchmarks import gpu
from fillox.engine.cuda import fill as back_end
from fillox.engine.cuda.geometry import Grid

IS_SMALL = "small" in os.environ.get("FILLOX_GPU_CHECK", "")
POWERS, GRID_POWERS = ([6], [6]) if IS_SMALL else ([10, 14, 18, 22, 24, 26, 30], [20, 22, 24, 30])
LARGEST = 1 << POWERS[-1]
TURNS, MOST_CALLS = (1, 1) if IS_SMALL else (9, 100)
GOALS = [
    ("uniform", "plain fill", 0.9),
    ("normal", "torch", 1),
    ("normal", "cuRAND Philox", 1),
    ("truncated normal", "torch", 5),
]
GRIDS = {
    "as set": Grid(),
    **{f"threads {n}": Grid(threads=n) for n in (64, 128)},
    **{f"steps {n}": Grid(steps=n) for n in (1, 4, 32)},
    **{f"fewest {n}": Grid(fewest=n) for n in (512, 2048)},
    **{f"most {n}": Grid(most=n) for n in (1024, 4096, 1 << 20)},
}


def row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def heading(*cells):
    print()
    row(*cells)
    row(*["-"] * len(cells))


def pieces(whole, count):
    """Successive calls write other memory, so that it is not the cache that is timed."""
    return [whole[at : at + count] for at in range(0, min(len(whole), MOST_CALLS * count), count)]


def in_turns(contenders, head_start=0):
    """From each one's list of calls, its seconds a call in each turn."""
    turns = [
        [gpu.seconds_a_call(x, head_start) for x in contenders.values()] for _ in range(TURNS + 1)
    ]
    return dict(zip(contenders, zip(*turns[1:], strict=True), strict=True))


def rate(count, seconds):
    return f"{count / median(seconds) / 1e9:.4g}" if seconds else ""


def rates():
    heading("10^9 elements a second, with the host's time", *gpu.LIBRARIES)
    largest = {}
    for dtype, rule in product(gpu.DTYPES, gpu.RULES):
        whole = gpu.buffer(dtype, LARGEST)
        for power in POWERS:
            outs, calls = pieces(whole, 1 << power), {}
            for library in gpu.LIBRARIES:
                with suppress(NotImplementedError):
                    calls[library] = [gpu.filler(library, rule, out) for out in outs]
            seconds = largest[dtype, rule] = in_turns(calls)
            cells = (rate(1 << power, seconds.get(library)) for library in gpu.LIBRARIES)
            row(f"{dtype} {rule}, 2^{power}", *cells)
    heading(
        f"float32, 2^{POWERS[-1]}", "fillox's speed, relative to", "measured", "goal on an H100"
    )
    for rule, peer, goal in GOALS:
        seconds = largest["float32", rule]
        ratio = median(x / y for x, y in zip(seconds[peer], seconds["fillox"], strict=True))
        row(rule, peer, f"{ratio:.2f}", str(goal))


def grids():
    def on(grid, fill):
        back_end.GRID = grid
        fill()

    cases = [("float32", "uniform"), ("float32", "normal"), ("bfloat16", "uniform")]
    heading("10^9 elements a second, without the host's time", *GRIDS)
    for (dtype, rule), power in product(cases, GRID_POWERS):
        outs = pieces(gpu.buffer(dtype, LARGEST), 1 << power)
        fills = [gpu.filler("fillox", rule, out) for out in outs]
        calls = {name: [partial(on, GRIDS[name], x) for x in fills] for name in GRIDS}
        seconds = in_turns(calls, head_start=100_000 * len(fills))
        row(f"{dtype} {rule}, 2^{power}", *(rate(1 << power, x) for x in seconds.values()))


def others():
    torch, count = gpu.require("torch"), LARGEST // 4
    out, stds = (fx.fill(gpu.buffer("float32", count), fx.Uniform(1, 30), seed=0) for _ in range(2))
    normal, rows = fx.Normal(), out.view(16 if IS_SMALL else 1024, -1).unbind()
    pairs = {
        name: (partial(fx.fill, view, normal, seed=0, **where), view.normal_)
        for name, (view, where) in gpu.layouts(out).items()
    }
    pairs["add"] = partial(fx.add, out, normal, seed=0), lambda: out.add_(torch.randn_like(out))
    pairs["an array of stds"] = (
        partial(fx.fill, out, fx.Normal(0, stds), seed=0),
        partial(torch.normal, 0.0, stds, out=out),
    )
    pairs[f"{len(rows)} tensors"] = (
        partial(fx.fill_many, {i: (x, normal) for i, x in enumerate(rows)}, seed=0),
        lambda: [x.normal_() for x in rows],
    )
    heading(f"10^9 float32 normals a second, 2^{POWERS[-1] - 2}", "fillox", "torch")
    for name, (ours, theirs) in pairs.items():
        seconds = in_turns({"fillox": [ours], "torch": [theirs]})
        row(name, *(rate(count, x) for x in seconds.values()))

    small = out[:16].view(4, 4)
    calls = {
        "`Normal()`": partial(fx.fill, small, normal, seed=0),
        "`kaiming_normal()`": partial(fx.fill, small, fx.kaiming_normal(), seed=0),
        "torch's `normal_`": small.normal_,
    }
    heading("The host's time for a small fill", "microseconds")
    for name, call in calls.items():
        seconds = median(timeit.repeat(call, number=MOST_CALLS, repeat=TURNS)) / MOST_CALLS
        row(name, f"{seconds * 1e6:.1f}")


TABLES = {table.__name__: table for table in (rates, grids, others)}

if __name__ == "__main__":
    TABLES[sys.argv[1]]()

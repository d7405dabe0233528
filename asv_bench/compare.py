"""The CPU figures in docs/performance.md, as median ratios with contenders run in turn.

python -m asv_bench.compare [--chart FILE] [SECTION ...]
"""

from functools import partial
from statistics import median

import click
import numpy as np

import fillox as fx
from asv_bench import chart, footprint, xoshiro
from asv_bench.benchmarks.elementwise import ELEMENTS, RULES, layouts
from asv_bench.benchmarks.samplers import ELEMENTS as SAMPLED
from asv_bench.benchmarks.samplers import RACES, Means, first_thousand
from fillox._bench.cases import CASES
from fillox._bench.peers import contenders, installed
from fillox._bench.race import race
from fillox._bench.turns import speedup, time_in_turn
from fillox.engine.core.dtypes import DTYPES
from fillox.engine.cpu.isa import instruction_set
from fillox.engine.cpu.pool import default_threads

BYTES = 4 * ELEMENTS
CHARTED = "float32 normal", "float32 uniform"


def with_xoshiro(case, out, threads):
    runs = contenders(case, out, threads)
    return runs | {"xoshiro128+": xoshiro.run(out, threads)} if case.kind == "uniform" else runs


def peers(turns, chart_path):
    races = {}
    for label, case in CASES.items():
        races[label] = race(case, BYTES, default_threads(), turns, with_xoshiro)
        print(f"{label:24}{'billion/s':>12}{'fillox by':>12}{'ARS-7 by':>12}")
        for name, (rate, lead, ars_lead) in races[label].items():
            print(f"  {name:22}{rate:12.3f}{lead:11.2f}x{ars_lead:11.2f}x")
    if chart_path:
        title = f"256 MiB, {default_threads()} cores, {instruction_set().name.upper()}"
        chart.draw(chart_path, {label: races[label] for label in CHARTED}, title)


def samplers(turns):
    print(f"{'2^23 elements':28}{'billion/s':>10}   fillox by")
    for label, entering in RACES.items():
        seconds = time_in_turn(entering(default_threads()), turns)
        ours = seconds.pop("fillox")
        leads = {name: speedup(ours, times) for name, times in seconds.items()}
        if mkl := [leads.pop(name) for name in list(leads) if name.startswith("MKL")]:
            leads["MKL's fastest"] = min(mkl)
        shown = "; ".join(f"{lead:.2f}x {name}" for name, lead in leads.items())
        print(f"  {label:26}{SAMPLED / median(ours) / 1e9:10.3f}   {shown}")
    (times,) = time_in_turn({"ours": first_thousand}, turns).values()
    print(f"  The first 1,000 of a permutation of 10^15: {median(times) * 1e3:.3f} ms")
    for name in Means.params[1]:
        cases = {mean: Means() for mean in Means.params[0]}
        for mean, case in cases.items():
            case.setup(mean, name)
        seconds = time_in_turn({mean: case.run for mean, case in cases.items()}, turns)
        rates = (f"{mean:.3g}: {SAMPLED / median(x) / 1e9:.2f}" for mean, x in seconds.items())
        print(f"  {name}, billion/s by mean:", ", ".join(rates))


def simulation(turns):
    from asv_bench.benchmarks.simulation import RACES

    for label, (entering, count) in RACES.items():
        seconds = time_in_turn(entering(), turns)
        first = next(iter(seconds.values()))
        print(f"{label:44}{'ns each':>10}{'first by':>12}")
        for name, times in seconds.items():
            print(f"  {name:42}{median(times) * 1e9 / count:10.3f}{speedup(first, times):11.2f}x")


def against_first(title, fills, turns):
    """Elements a second of each (out, rule, options), relative to the first."""
    runs = {
        name: partial(fx.fill, out, rule, seed=0, **kw) for name, (out, rule, kw) in fills.items()
    }
    each = {
        name: [seconds / fills[name][0].size for seconds in times]
        for name, times in time_in_turn(runs, turns).items()
    }
    print(f"{title:32}{'billion/s':>12}{'relative':>12}")
    for name, times in each.items():
        print(
            f"  {name:30}{1e-9 / median(times):12.3f}{speedup(times, each[next(iter(each))]):12.2f}"
        )


def ourselves(turns):
    buffer, normal = np.ones(ELEMENTS, np.float32), fx.Normal()
    for name in "normal", "uniform":
        floats = "float32", "float16", "bfloat16", "float64"
        fills = {dtype: (buffer.view(DTYPES[dtype]), RULES[name], {}) for dtype in floats}
        against_first(f"{name}, by dtype", fills, turns)
        fills = {f"threads={n}": (buffer, RULES[name], {"threads": n}) for n in (1, 2)}
        against_first(f"{name}, by threads", fills, turns)
        fills = {label: (out, RULES[name], kw) for label, (out, kw) in layouts(buffer).items()}
        against_first(f"{name}, by layout", fills, turns)
    fills = {"normal": (buffer, normal, {})} | {n: (buffer, r, {}) for n, r in RULES.items()}
    against_first("float32, by rule", fills, turns)
    rules = {"normal": normal, "sparse(0.1)": fx.sparse(0.1), "unit ball": fx.positive_unit_ball()}
    fills = {name: (buffer.reshape(8192, 8192), rule, {}) for name, rule in rules.items()}
    against_first("8192 x 8192, by rule", fills, turns)
    odd = buffer[: 4095 * 4097]
    fills = {"contiguous": (odd, normal, {}), "transposed": (odd.reshape(4097, -1).T, normal, {})}
    against_first("4095 x 4097 normals", fills, turns)


def sizes(turns):
    buffer, generator, normal = np.ones(1 << 30, np.float32), np.random.default_rng(0), fx.Normal()
    print(f"{'float32 normal, elements':26}{'ns each':>10}{'NumPy':>10}{'fillox by':>12}")
    for power in range(10, 31):
        out, calls = buffer[: 1 << power], range(max(1, (1 << 20) >> power))
        runs = {
            "ours": lambda o=out, c=calls: [fx.fill(o, normal, seed=0) for _ in c],
            "NumPy": lambda o=out, c=calls: [
                generator.standard_normal(None, o.dtype, o) for _ in c
            ],
        }
        ours, theirs = time_in_turn(runs, turns if power < 27 else 1).values()
        each = [median(times) * 1e9 / out.size / len(calls) for times in (ours, theirs)]
        print(f"  2^{power:<22}{each[0]:10.3f}{each[1]:10.3f}{speedup(ours, theirs):11.2f}x")


def calls(turns):
    from asv_bench.benchmarks.calls import CALLS, TENSORS, many_tensors, small_calls

    for runs, count in (small_calls(), CALLS), (many_tensors(), TENSORS):
        seconds = time_in_turn(runs, turns)
        theirs = next(iter(seconds.values()))
        print(f"{'':30}{'us each':>10}{'relative':>12}")
        for name, times in seconds.items():
            print(f"  {name:28}{median(times) * 1e6 / count:10.2f}{speedup(times, theirs):11.2f}x")


def orthogonal(turns):
    import torch

    out = np.ones((2048, 2048), np.float32)
    runs = {
        "torch": partial(torch.nn.init.orthogonal_, torch.from_numpy(out)),
        "ours": partial(fx.fill, out, fx.orthogonal(), seed=0),
    }
    theirs, ours = time_in_turn(runs, turns).values()
    q = out.astype(np.float64)
    print(
        f"orthogonal 2048 x 2048: {median(ours):.3f} s, {speedup(theirs, ours):.2f} of torch's "
        f"time; Q'Q within {np.abs(q.T @ q - np.eye(2048)).max():.1e} of the identity"
    )


SECTIONS = "peers", "samplers", "simulation", "ourselves", "sizes", "calls", "orthogonal"
SECTIONS += "start-up", "memory"


@click.command(help=__doc__)
@click.argument("sections", nargs=-1, type=click.Choice(SECTIONS))
@click.option("--chart", "chart_path", type=click.Path(), help="Draw the README's chart here.")
@click.option("--turns", type=click.IntRange(min=1), default=5, show_default=True)
def main(sections, chart_path, turns):
    print(f"{default_threads()} cores, {instruction_set().name}, {installed()}")
    actions = {
        "peers": partial(peers, turns, chart_path),
        "samplers": partial(samplers, turns),
        "simulation": partial(simulation, 3 * turns),
        "ourselves": partial(ourselves, 3 * turns),
        "sizes": partial(sizes, turns),
        "calls": partial(calls, 5 * turns),
        "orthogonal": partial(orthogonal, turns),
        "start-up": partial(footprint.start_up, turns),
        "memory": footprint.extra_memory,
    }
    for section in sections or SECTIONS:
        print()
        actions[section]()


if __name__ == "__main__":
    main()

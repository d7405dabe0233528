"""Draw docs/images/distributions.png: what fillox samples, against each exact law."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy import stats

import fillox as fx

PICTURE = Path(__file__).parent.parent / "docs" / "images" / "distributions.png"
DRAWS = 1_000_000

CONTINUOUS = [
    ("Uniform(-1, 1)", fx.Uniform(-1, 1), stats.uniform(-1, 2), (-2, 2)),
    ("Normal()", fx.Normal(), stats.norm(), (-4, 4)),
    (
        "TruncatedNormal(low=-2, high=2)",
        fx.TruncatedNormal(low=-2, high=2),
        stats.truncnorm(-2, 2),
        (-4, 4),
    ),
    (
        "TruncatedNormal(low=30, high=inf)",
        fx.TruncatedNormal(low=30, high=np.inf),
        stats.truncnorm(30, np.inf),
        (29.95, 30.15),
    ),
    ("Exponential()", fx.Exponential(), stats.expon(), (-1, 4)),
    ("LogNormal(sigma=0.5)", fx.LogNormal(sigma=0.5), stats.lognorm(0.5), (-1, 4)),
]
DISCRETE = [
    ("Bernoulli(0.3)", fx.Bernoulli(0.3), stats.bernoulli(0.3)),
    ("Integers(1, 7)", fx.Integers(1, 7), stats.randint(1, 7)),
]
SAMPLED, EXACT = {"color": "#9cc3e6"}, {"color": "#1a1a1a", "linewidth": 1.2}


def draw() -> Figure:
    figure = Figure(figsize=(12, 5.2), layout="constrained")
    panels = iter(figure.subplots(2, 4).flat)
    for title, rule, law, limits in CONTINUOUS:
        panel, values = next(panels), fx.sample(DRAWS, rule, seed=0, name=title)
        counts, edges = np.histogram(values.astype(float), 40, limits)
        panel.stairs(counts / DRAWS / np.diff(edges), edges, fill=True, **SAMPLED)
        x = np.linspace(*limits, 1000)
        panel.plot(x, law.pdf(x), **EXACT)
        panel.set(title=title, ylabel="density")
    for title, rule, law in DISCRETE:
        panel, values = next(panels), fx.sample(DRAWS, rule, seed=0, name=title, dtype="int64")
        x, counts = np.unique(values, return_counts=True)
        panel.bar(x, counts / DRAWS, 0.6, **SAMPLED)
        panel.hlines(law.pmf(x), x - 0.3, x + 0.3, **EXACT)
        panel.set(title=title, ylabel="probability", xticks=x)
    for panel in figure.axes:
        panel.title.set_fontsize(10)
        panel.spines[["top", "right"]].set_visible(False)
    first = figure.axes[0]
    labels = f"{DRAWS:,} values from fillox", "the exact law, from SciPy"
    figure.legend([first.patches[0], first.lines[0]], labels, loc="outside lower center", ncols=2)
    return figure


if __name__ == "__main__":
    draw().savefig(PICTURE, dpi=100)

"""The README's chart."""

from matplotlib.figure import Figure

OURS, THEIRS = "#1f6fb2", "#a9b1ba"


def draw(path, races, title):
    """One panel of bars for each race, a dict of results by contender."""
    figure = Figure(figsize=(9, 3.3), layout="constrained")
    figure.suptitle(title, fontsize=10)
    panels = figure.subplots(1, len(races), sharey=True)
    for panel, (label, results) in zip(panels, races.items(), strict=True):
        rates = {name: result.rate for name, result in results.items() if "memset" not in name}
        colours = [OURS if name.startswith("fillox") else THEIRS for name in rates]
        panel.bar_label(panel.barh(list(rates), list(rates.values()), color=colours), fmt=" %.2f")
        panel.set(
            title=label, xlabel="billion values a second", xlim=(0, 1.15 * max(rates.values()))
        )
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].invert_yaxis()
    figure.savefig(path, dpi=110)

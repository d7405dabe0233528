"""The README's chart."""

from matplotlib.figure import Figure

OURS, THEIRS = "#1f6fb2", "#a9b1ba"
LABELS = {"fillox": "fillox (Philox, the default)", "fillox, ARS-7": "fillox (ARS, 7 rounds)"}
LEFT_OUT = "fillox, 7 rounds", "fillox, ARS", "memset", "Constant"


def draw(path, races, title):
    """One panel of bars for each race, a dict of results by contender."""
    figure = Figure(figsize=(9, 3.5), layout="constrained")
    figure.suptitle(f"{title}. The dashed line is what the memory can take.", fontsize=10)
    panels = figure.subplots(1, len(races), sharey=True)
    for panel, (label, results) in zip(panels, races.items(), strict=True):
        rates = {
            LABELS.get(name, name): x.rate for name, x in results.items() if name not in LEFT_OUT
        }
        colours = [OURS if name.startswith("fillox") else THEIRS for name in rates]
        bars = panel.barh(list(rates), list(rates.values()), color=colours)
        panel.bar_label(bars, fmt="%.2f", padding=3, bbox={"color": "white", "pad": 0})
        panel.axvline(limit := results["Constant"].rate, color=THEIRS, linestyle="--", zorder=0)
        panel.set(title=label, xlabel="billion values a second", xlim=(0, 1.2 * limit))
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].invert_yaxis()
    figure.savefig(path, dpi=110)

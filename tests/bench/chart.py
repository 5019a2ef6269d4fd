"""Draws each language's first-round times beside its peer's, on one logarithmic axis."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from report import Row, number, ratio

OURS, THEIRS, LINE = "#0b6bcb", "#c2570c", "#c9ced6"
PANELS = {"core": "Rust core", "java": "Java", "python": "Python", "node": "Node"}


def draw(rows: list[Row], path: Path) -> None:
    panels = {table: [row for row in rows if row["table"] == table] for table in PANELS}
    figure = Figure(figsize=(8, 6.6), layout="constrained")
    heights = [len(panel) for panel in panels.values()]
    all_axes = figure.subplots(len(panels), sharex=True, height_ratios=heights)
    for axes, (table, panel) in zip(all_axes, panels.items(), strict=True):
        places = range(len(panel))
        ours = [row["ours"]["ms"] for row in panel]
        theirs = [row["theirs"]["ms"] for row in panel]
        axes.hlines(places, ours, theirs, color=LINE, linewidth=2)
        axes.plot(ours, places, "o", color=OURS, label="stickyrack")
        axes.plot(theirs, places, "s", color=THEIRS, label="peer")
        axes.set_title(f"{PANELS[table]} against {panel[0]['peer']}", loc="left", fontsize=10)
        axes.set_yticks(places, [row["workload"] for row in panel])
        axes.set_ylim(len(panel) - 0.5, -0.5)
        axes.set_xscale("log")
        axes.minorticks_off()
        axes.grid(axis="x", color="#eceef1")
        axes.set_axisbelow(True)
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
        for place, row in enumerate(panel):
            axes.text(1.01, place, ratio(row), transform=axes.get_yaxis_transform(), va="center")
    all_axes[0].legend(loc="upper right", frameon=False)
    all_axes[-1].xaxis.set_major_formatter(lambda value, _: number(value))
    all_axes[-1].set_xlabel("milliseconds for the first round; at right, the peer's time over ours")
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "stickyrack"}):
        figure.savefig(path, metadata={"Date": None})

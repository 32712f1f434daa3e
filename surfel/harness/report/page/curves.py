"""Training curves, and precision and recall against distance: a line of panels a scene, and a curve a row."""

from collections.abc import Callable

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator

from surfel.harness.report.analysis import Analysis
from surfel.harness.report.page.entries import Entry, by_scene_and_row
from surfel.harness.report.page.section import Section
from surfel.harness.report.page.style import PALETTE, WIDTH, row_colors, wrapped
from surfel.harness.store.result import CURVES
from surfel.metrics.reading import reading

MAX_SCENES, MAX_ROWS = 4, len(PALETTE) + 1  # as many rows as have a colour of their own
LEGEND_CHARACTERS = 130  # that fit across a figure

Means = dict[str, dict[str, pd.DataFrame]]  # by scene and row; indexed by the x axis, with a column for each panel


def training(analysis: Analysis, entries: list[Entry]) -> Section:
    section = Section("Training", analysis.folder)
    having = [entry for entry in entries if entry.status == "done" and CURVES in entry.files]
    if means := _mean_curves(analysis, having, section, _read_training):
        figure, panels = _figure(analysis, means)
        for (_, name), axes in panels.items():
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))  # 30000 in full would touch its neighbour
            if name != "surfels":
                _logarithmic_if_wide(axes)
        section.add("training", figure, "Means over each row's finished seeds. The loss terms include their weights.")
    else:
        section.note(f"No training curves: no finished run has a readable {CURVES}.")
    return section


def precision_and_recall(analysis: Analysis, entries: list[Entry]) -> Section:
    section = Section("Precision and recall", analysis.folder)
    having = [entry for entry in entries if entry.status == "done" and entry.result and entry.result.curves]
    if means := _mean_curves(analysis, having, section, _read_scores):
        figure, panels = _figure(analysis, means)
        for axes in panels.values():
            axes.set(xlim=(0, None), ylim=(0, 1.02))
        caption = (
            "The share of the mesh within each distance of the truth (precision), and of the truth within it of the "
            "mesh (recall). Means over each row's finished seeds."
        )
        section.add("precision_recall", figure, caption)
    else:
        section.note("No precision or recall: no run has a scored mesh.")
    return section


def _read_training(entry: Entry) -> pd.DataFrame:
    with reading(entry.folder / CURVES):
        return pd.read_csv(entry.folder / CURVES, dtype=float).set_index("step")


def _read_scores(entry: Entry) -> pd.DataFrame:
    assert entry.result
    unit = "mm" if entry.result.protocol == "dtu" else "the scan's units"
    return pd.DataFrame(entry.result.curves).set_index("distance").rename_axis(f"distance ({unit})")


def _mean_curves(
    analysis: Analysis, entries: list[Entry], section: Section, read: Callable[[Entry], pd.DataFrame]
) -> Means:
    means: Means = {}
    for scene, rows in by_scene_and_row(analysis, entries, section, MAX_SCENES, MAX_ROWS).items():
        for row, seeds in rows.items():
            with section.optional(f"curve of {row} on {scene}"):
                if not (mean := pd.concat(map(read, seeds)).groupby(level=0).mean()).empty:
                    means.setdefault(scene, {})[row] = mean
    return means


def _figure(analysis: Analysis, means: Means) -> tuple[Figure, dict[tuple[str, str], Axes]]:
    """With its panels, by scene and column."""
    names = list(dict.fromkeys(name for rows in means.values() for mean in rows.values() for name in mean))
    colors = {row: color for row, color in row_colors(analysis).items() if any(row in rows for rows in means.values())}
    labels = [wrapped(row, LEGEND_CHARACTERS - 10, lines=1) for row in colors]
    legend_columns = LEGEND_CHARACTERS // (max(map(len, labels)) + 10)
    figure = Figure((WIDTH, 0.4 + 2 * len(means) + 0.19 * len(labels) / legend_columns), layout="constrained")
    lines, panels = figure.subplots(len(means), len(names), sharex="row", squeeze=False), {}
    for line, (scene, rows) in zip(lines, means.items(), strict=True):
        line[0].set_ylabel(wrapped(scene, 22), fontweight="bold")
        for axes, name in zip(line, names, strict=True):
            for row, mean in rows.items():
                if name in mean:
                    axes.plot(mean[name], color=colors[row], marker="." if mean[name].count() == 1 else "")
                axes.set(xlabel=mean.index.name, title=name)
            axes.xaxis.set_major_locator(MaxNLocator(max(4, 12 // len(names)), steps=[1, 2, 5, 10]))
            axes.grid()
            panels[scene, name] = axes
    handles = [Line2D([], [], color=color, linewidth=3) for color in colors.values()]
    figure.legend(handles, labels, loc="outside upper center", ncols=legend_columns)
    return figure, panels


def _logarithmic_if_wide(axes: Axes) -> None:
    low, high = axes.dataLim.minposy, axes.dataLim.ymax
    if 5 * low < high:
        axes.set_yscale("log", nonpositive="mask")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 100 * low else (1,)))
        axes.yaxis.set_major_formatter("{x:g}")  # the default's labels are mathtext, which is off
        axes.minorticks_off()

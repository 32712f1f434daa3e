"""Training curves, and precision and recall against distance: a line of panels a scene, and a curve a row."""

from collections.abc import Callable
from io import StringIO

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator

from surfel.harness.report.analysis import Analysis
from surfel.harness.report.page.section import PALETTE, WIDTH, Section, row_colors, wrapped
from surfel.harness.store.result import CURVES, FILE, Result
from surfel.harness.store.sweep import Run
from surfel.metrics.reading import reading

MAX_ROWS = len(PALETTE) + 1  # as many as have a colour of their own
LEGEND_CHARACTERS = 130  # that fit across a figure

Means = dict[str, dict[str, pd.DataFrame]]  # by scene and row; indexed by the x axis, with a column for each panel


def draw_training(section: Section) -> None:
    having = [run for run in section.analysis.done if run.curves() is not None]
    if means := _mean_curves(section, having, CURVES, _read_training):
        figure, panels = _figure(section.analysis, means)
        for (_, name), axes in panels.items():
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))  # 30000 in full would touch its neighbour
            if name != "surfels":
                _logarithmic_if_wide(axes)
        section.add("training", figure, "Means over each row's finished seeds. The loss terms include their weights.")
    else:
        section.note(f"No training curves: no finished run has a readable {CURVES}.")


def draw_precision_and_recall(section: Section) -> None:
    having = [run for run, result in section.analysis.done.items() if result.curves]
    if means := _mean_curves(section, having, FILE, _read_scores):
        figure, panels = _figure(section.analysis, means)
        for axes in panels.values():
            axes.set(xlim=(0, None), ylim=(0, 1.02))
        caption = (
            "The share of the mesh within each distance of the truth (precision), and of the truth within it of the "
            "mesh (recall). Means over each row's finished seeds."
        )
        section.add("precision_recall", figure, caption)
    else:
        section.note("No precision or recall: no run has a scored mesh.")


def _read_training(run: Run, _: Result) -> pd.DataFrame:
    if not (text := run.curves() or "").endswith("\n"):
        raise ValueError("it is cut short")
    return pd.read_csv(StringIO(text), dtype=float, index_col=False).set_index("step")


def _read_scores(_: Run, result: Result) -> pd.DataFrame:
    return pd.DataFrame(result.curves).set_index("distance").rename_axis(f"distance ({result.unit or 'scene units'})")


def _mean_curves(section: Section, runs: list[Run], file: str, read: Callable[[Run, Result], pd.DataFrame]) -> Means:
    means: Means = {}
    for scene, rows in section.by_scene_and_row(runs, MAX_ROWS).items():
        for row, seeds in rows.items():
            curves = []
            for run in seeds:
                with section.optional(f"curve of {row} on {scene}"), reading(run.folder / file):
                    curve = read(run, section.analysis.done[run])
                    if curve.empty or curve.index.hasnans or np.isinf(curve.reset_index()).any(axis=None):
                        raise ValueError("its figures are missing or not finite")
                    curves.append(curve)
            if curves:
                means.setdefault(scene, {})[row] = pd.concat(curves).groupby(level=0).mean()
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

"""Training curves, and precision and recall against distance: a line of panels a scene, and a curve a row."""

import io
import math
from collections.abc import Callable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator

from surfel.harness.report.analysis import Analysis
from surfel.harness.report.page.section import COLUMN, PALETTE, TWO_COLUMNS, Section, row_colors, wrapped
from surfel.harness.store.result import CURVES, FILE, Result
from surfel.harness.store.sweep import Run
from surfel.metrics.reading import reading
from surfel.train.weights import unweighted

MAX_ROWS = len(PALETTE) + 1  # as many as have a colour of their own
CHARACTERS_PER_INCH = 17

Means = dict[str, dict[str, pd.DataFrame]]  # by scene and row; indexed by the x axis, with a column for each panel


def draw_training(section: Section) -> None:
    having = [run for run in section.analysis.done if run.curves() is not None]
    if means := _mean_curves(section, having, CURVES, _read_training):
        figure, panels = _figure(section.analysis, means)
        for (_, name), axes in panels.items():
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))  # 30000 in full would touch its neighbour
            if name == "surfels":
                axes.yaxis.set_major_formatter(EngFormatter(sep=""))
            else:
                _logarithmic_if_wide(axes)
        caption = (
            "Each term of the loss before its weight, so that rows with different weights can be compared. Rows with "
            "different forms of a term cannot. Means over each row's finished seeds."
        )
        section.add("training", figure, caption)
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
    stored = pd.read_csv(io.StringIO(text), dtype=float, index_col=False)
    rows = [unweighted(row, run.config) for row in stored.to_dict("records")]
    # The total is left out, since it has the weights in it.
    return pd.DataFrame(rows, columns=stored.columns).set_index("step").drop(columns="loss", errors="ignore")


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
    """With its panels, by scene and column. It is one column wide, unless it has many panels for several scenes."""
    names = list(dict.fromkeys(name for rows in means.values() for mean in rows.values() for name in mean))
    across = len(names) if len(means) > 1 else min(len(names), 2)
    down = math.ceil(len(names) / across) * len(means)
    width = COLUMN if across <= 2 else TWO_COLUMNS
    colors = {row: color for row, color in row_colors(analysis).items() if any(row in rows for rows in means.values())}
    room = int(CHARACTERS_PER_INCH * width)
    labels = [wrapped(row, room - 8) for row in colors]
    legend_columns = room // (max(len(line) for label in labels for line in label.split("\n")) + 8)
    legend_lines = math.ceil(len(labels) / legend_columns) * max(label.count("\n") + 1 for label in labels)
    figure = Figure((width, 0.2 + 1.3 * down + 0.13 * legend_lines), layout="constrained")

    panels = {}
    for place, (scene, name) in enumerate((scene, name) for scene in means for name in names):
        axes = panels[scene, name] = figure.add_subplot(down, across, place + 1)
        if place % across == 0:
            axes.set_ylabel(wrapped(scene, 18), fontweight="bold")
        for row, mean in means[scene].items():
            if name in mean:
                axes.plot(mean[name], color=colors[row], marker="." if mean[name].count() == 1 else "")
            axes.update_datalim([(0, 0), (mean.index.max(), 0)], updatey=False)  # a term may start late
            axes.set(xlabel=mean.index.name, title=name)
        axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        axes.grid()
    handles = [Line2D([], [], color=color, linewidth=2) for color in colors.values()]
    style = {"handlelength": 1, "columnspacing": 1, "labelspacing": 0.25}
    figure.legend(handles, labels, loc="outside upper center", ncols=legend_columns, **style)
    return figure, panels


def _logarithmic_if_wide(axes: Axes) -> None:
    low, high = axes.dataLim.minposy, axes.dataLim.ymax
    if 5 * low < high:
        axes.set_yscale("log", nonpositive="mask")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 100 * low else (1,)))
        axes.yaxis.set_major_formatter("{x:g}")  # the default's labels are mathtext, which is off
        axes.minorticks_off()

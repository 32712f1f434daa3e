"""The figures of a sweep's comparisons. Each is as wide as one column of a paper, where it needs no scaling."""

from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from surfel.harness.report import notes, paper
from surfel.harness.report.analysis import Analysis
from surfel.harness.report.grid import label, numeric_axes, swept
from surfel.harness.report.page.section import BASELINE_COLOR, COLUMN, PALETTE, Section, row_colors, wrapped
from surfel.harness.report.statistics import Effect

MAX_LINES, MAX_SERIES, MAX_TICKS = 24, 6, 7
NAME, TEXT, BAR = 44, 0.115, 0.14  # the characters in a line of a name; the heights, in inches, of that and of a bar


class Line(NamedTuple):
    name: str
    verdict: str
    effect: Effect | None
    color: str


def draw(section: Section) -> None:
    _draw_grid(section)
    _draw_axes(section)
    _draw_rows(section)


def _draw_rows(section: Section) -> None:
    analysis, colors = section.analysis, row_colors(section.analysis)
    if not (others := [row for row, base in analysis.baselines.items() if row != base]):
        section.note("No effects: the sweep has one row, so there is nothing to compare.")
    elif not analysis.effects:
        reasons = " or ".join(dict.fromkeys(analysis.verdicts[row] for row in others))
        section.note(f"No effects: no row can be compared with the baseline ({reasons}).")
    else:
        rows = section.capped(sorted(others, key=lambda row: row not in analysis.effects), MAX_LINES, "compared rows")
        lines = [Line(_short(analysis, x), analysis.verdicts[x], analysis.effects.get(x), colors[x]) for x in rows]
        caption = f"Each row less {analysis.baseline_name}. {_legend(analysis)}"
        section.add("effects", _intervals(analysis, lines, "from the baseline"), caption)


def _draw_grid(section: Section) -> None:
    analysis = section.analysis
    if analysis.grid and any(found.effect for found in analysis.terms.values()):
        terms = {term.name: (term, found) for term, found in analysis.terms.items()}
        shown = [terms[name] for name in section.capped(list(terms), MAX_LINES, "effects")]
        lines = [Line(term.name, found.verdict, found.effect, PALETTE[term.is_interaction]) for term, found in shown]
        caption = f"{notes.what_effects_are(analysis, analysis.grid)} {_legend(analysis)}"
        section.add("grid_effects", _intervals(analysis, lines, "in the grid"), caption)


def _draw_axes(section: Section) -> None:
    analysis = section.analysis
    for key, series in numeric_axes(analysis) if analysis.primary else ():
        figure = Figure((COLUMN, 2.2), layout="constrained")
        axes = figure.subplots()
        names = section.capped(list(series), MAX_SERIES, f"series along {key}")
        handles = []
        for name, color, marker in zip(names, PALETTE, cycle("osD^v"), strict=False):
            _plot_series(axes, analysis, series[name], color=color, marker=marker)
            handles.append(Line2D([], [], color=color, marker=marker, markersize=3.5))
        axes.set(xlabel=wrapped(key, NAME), ylabel=paper.heading(analysis.metrics[analysis.primary]))
        _scale(axes, sorted({value for name in names for value in series[name]}))
        axes.grid()
        if len(series) > 1:
            labels = [wrapped(name, NAME + 4) for name in names]
            columns = max(1, (NAME + 12) // (max(map(len, labels)) + 8))
            figure.legend(handles, labels, loc="outside upper center", ncols=columns)
            figure.set_figheight(2.2 + 0.16 * sum(text.count("\n") + 1 for text in labels) / columns)
        caption = (
            f"{analysis.metrics[analysis.primary].heading} against {key}: the mean over scenes and seeds, with the SD "
            "over seeds. A hollow point is one that the tables mark."
        )
        section.add(f"axis_{key}", figure, caption)


def _plot_series(axes: Axes, analysis: Analysis, rows: dict[float, str], **style: Any) -> None:
    means = [analysis.mean(row, analysis.scenes_with[analysis.primary], analysis.primary) for row in rows.values()]
    x, marked = np.array(list(rows)), [bool(mean.marks) for mean in means]
    y, spread = np.array([(mean.value, mean.deviation) for mean in means], float).T
    axes.errorbar(x, y, spread, markersize=3.5, capsize=2, elinewidth=0.8, **style)
    axes.plot(x[marked], y[marked], linestyle="", markersize=4, markerfacecolor="white", zorder=3, **style)


def _scale(axes: Axes, values: list[float]) -> None:
    """Weights often rise by factors, and often from 0."""
    positive = [value for value in values if value > 0]
    gaps = np.diff(values)
    if values[0] >= 0 and len(positive) > 2 and gaps.max() > 3 * gaps.min():
        if values[0]:
            axes.set_xscale("log")
        else:
            axes.set_xscale("symlog", linthresh=positive[0], linscale=0.5)
        axes.minorticks_off()
    if len(values) <= MAX_TICKS:
        axes.set_xticks(values)
    axes.xaxis.set_major_formatter(lambda value, _: f"{value:g}".replace("-", "−"))


def _short(analysis: Analysis, row: str) -> str:
    """A row of a grid goes by the levels in which it leaves its baseline."""
    if len({*analysis.baselines.values()}) > 1:
        return row
    ours, theirs = (swept(analysis.runs(x)[0]) for x in (row, analysis.baselines[row]))
    return label({axis: level for axis, level in ours.items() if theirs.get(axis) != level}) or row


def _legend(analysis: Analysis) -> str:
    return (
        "A bar is a 95 % interval, where the noise can be estimated, and a filled dot is a resolved difference. The "
        f"verdicts are about {analysis.scope}. They are corrected for the number of comparisons and the intervals are "
        "not, so one can miss zero and stay unresolved."
    )


def _intervals(analysis: Analysis, lines: list[Line], where: str) -> Figure:
    """Each name stands above its bar, so that both have the whole width. The y axis counts inches downwards."""
    metric, names = analysis.metrics[analysis.primary], [wrapped(line.name, NAME) for line in lines]
    bottoms = np.cumsum([TEXT * (name.count("\n") + 1) + BAR for name in names])
    figure = Figure((COLUMN, 0.65 + bottoms[-1]), layout="constrained")
    axes = figure.subplots()
    axes.axvline(0, color="0.6", linewidth=0.6, zorder=0)
    text: dict[str, Any] = {"transform": axes.get_yaxis_transform(), "va": "bottom", "in_layout": False}
    text["bbox"] = {"facecolor": "white", "edgecolor": "none", "pad": 0}
    for line, name, bottom in zip(lines, names, bottoms, strict=True):
        resolved = bool(line.effect and line.effect.resolved)
        axes.text(0, bottom - BAR, name, **text)
        axes.text(1, bottom - BAR, line.verdict, ha="right", color=BASELINE_COLOR if resolved else "0.45", **text)
        axes.add_artist(Line2D([0, 1], [bottom, bottom], transform=text["transform"], color="0.88", linewidth=0.5))
        if line.effect:
            y, face = bottom - 0.55 * BAR, line.color if resolved else "white"
            axes.plot(line.effect.interval, [y, y], color=line.color, linewidth=1.5, solid_capstyle="butt")
            axes.plot(line.effect.difference, y, "o", color=line.color, markerfacecolor=face, markersize=3.5, zorder=4)
    reach = max(map(abs, axes.get_xlim()))
    axes.set(xlim=(-reach, reach), ylim=(bottoms[-1], 0), yticks=[])
    axes.spines["left"].set_visible(False)
    axes.xaxis.set_major_locator(MaxNLocator(6, symmetric=True))
    axes.set_xlabel(wrapped(f"Difference in {metric.heading} {where}", NAME + 12))
    left, right = ("better", "worse") if metric.better < 0 else ("worse", "better")
    axes.set_title(f"← {left}", loc="left")
    axes.set_title(f"{right} →", loc="right")
    return figure

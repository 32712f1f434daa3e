"""Each row's difference from the baseline, with its interval."""

from matplotlib.figure import Figure

from surfel.harness.report.analysis import Analysis
from surfel.harness.report.page.section import BASELINE_COLOR, WIDTH, Section, row_colors, wrapped

MAX_ROWS = 40


def draw(section: Section) -> None:
    analysis = section.analysis
    if not (others := [row for row, base in analysis.baselines.items() if row != base]):
        section.note("No effects: the sweep has one row, so there is nothing to compare.")
    elif not analysis.effects:
        reasons = " or ".join(dict.fromkeys(analysis.verdicts[row] for row in others))
        section.note(f"No effects: no row can be compared with the baseline ({reasons}).")
    else:
        rows = section.capped(sorted(others, key=lambda row: row not in analysis.effects), MAX_ROWS, "compared rows")
        caption = (
            f"Each row less {analysis.baseline_name}, with its 95 % interval where the noise can be estimated. A "
            f"filled dot is a resolved difference. The verdicts are about {analysis.scope}. They are corrected for the "
            "number of rows and the intervals are not, so one can miss zero and stay unresolved."
        )
        section.add("effects", _figure(analysis, rows), caption)


def _figure(analysis: Analysis, rows: list[str]) -> Figure:
    metric, colors = analysis.metrics[analysis.primary], row_colors(analysis)
    figure = Figure((WIDTH, 1.1 + 0.33 * len(rows)), layout="constrained")
    axes = figure.subplots()
    axes.axvline(0, color=BASELINE_COLOR, linewidth=0.8)
    for place, row in enumerate(rows):
        if effect := analysis.effects.get(row):
            axes.plot(effect.interval, [place, place], color=colors[row], linewidth=2)
            face = colors[row] if effect.resolved else "white"
            axes.plot(effect.difference, place, "o", color=colors[row], markerfacecolor=face, markeredgewidth=1.5)
    reach = max(map(abs, axes.get_xlim()))
    axes.set(xlim=(-reach, reach), ylim=(len(rows) - 0.5, -0.5))
    axes.set_xlabel(f"Difference in {metric.heading} from {wrapped(analysis.baseline_name, 70)}")
    axes.set_yticks(range(len(rows)), [wrapped(row, 45) for row in rows])
    left, right = ("better", "worse") if metric.better < 0 else ("worse", "better")
    axes.set_title(f"← {left}", loc="left")
    axes.set_title(f"{right} →", loc="right")
    axes.grid()
    verdicts = axes.secondary_yaxis("right")
    verdicts.set_ticks(range(len(rows)), [analysis.verdicts[row] for row in rows])
    figure.suptitle(f"Verdicts about {analysis.scope}", x=0.995, ha="right", fontsize="medium", color="0.4")
    return figure

"""A sweep's tables, as cells of plain text that each format then escapes."""

import math
from dataclasses import dataclass, field

from surfel.harness.report.analysis import Analysis, Mean
from surfel.harness.report.published import Quotation, quotations
from surfel.harness.report.statistics import MAX_NEEDED
from surfel.harness.store.metrics import METRICS

INCOMPLETE, ODD, NOTHING = "†", "‡", "-"


@dataclass(frozen=True)
class Cell:
    text: str
    value: float | None = None  # to sort by
    runs: list[str] = field(default_factory=list)  # the folders of the runs behind it


@dataclass(frozen=True)
class Line:
    cells: list[Cell]
    quoted: bool = False


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    lines: list[Line]
    notes: list[str]
    numeric: list[bool]  # for each column


def tables(analysis: Analysis) -> list[Table]:
    """The summary, a table by scene for each metric of quality, and the runs that are not done."""
    quoted = quotations(analysis.layout, analysis.scenes)
    by_scene = [name for name in analysis.metrics if METRICS[name].better and (len(analysis.scenes) > 1 or quoted)]
    found = [
        _summary(analysis, quoted),
        *(_by_scene(analysis, quoted, name) for name in by_scene),
        _unfinished(analysis),
    ]
    return [table for table in found if table.lines]


def _summary(analysis: Analysis, quoted: list[Quotation]) -> Table:
    compared = analysis.primary is not None and len(analysis.rows) > 1
    lines = {}
    for row in analysis.rows:
        means = [analysis.mean(row, analysis.scenes, name) for name in analysis.metrics]
        cells = [
            Cell(row),
            *map(_mean_cell, means, analysis.metrics),
            Cell(str(seeds := means[0].seeds if means else 0), seeds),
        ]
        lines[row] = cells + (_comparison(analysis, row) if compared else [])
    header = ["Row", *(METRICS[name].heading for name in analysis.metrics), "Seeds"]
    numeric = [False, *[True] * (len(header) - 1)]
    notes = [f"Mean ± SD over seeds, of the mean over {', '.join(analysis.scenes)}.", *_protocol_notes(analysis)]
    if compared:
        unit = "Seeds" if analysis.scope == "these scenes" else "Scenes"
        header += ["Difference [95 %]", "Verdict", f"{unit} needed"]
        numeric += [True, False, True]
        notes.append(_verdict_note(analysis, unit.lower()))
    return _table("Summary", header, numeric, lines, notes, quoted, [("mean", name) for name in analysis.metrics])


def _comparison(analysis: Analysis, row: str) -> list[Cell]:
    verdict, effect = Cell(analysis.verdict(row)), analysis.effects.get(row)
    if effect is None:
        return [Cell(""), verdict, Cell("")]
    form = f"+.{METRICS[str(analysis.primary)].decimals}f"
    difference = format(effect.difference, form)
    if math.isnan(effect.error):
        return [Cell(difference, effect.difference), verdict, Cell("at least 2")]
    low, high = (format(end, form) for end in effect.interval)
    needed = Cell(
        "" if effect.resolved else str(effect.needed or f"over {MAX_NEEDED}"),
        effect.needed or (None if effect.resolved else MAX_NEEDED + 1),
    )
    return [Cell(f"{difference} [{low}, {high}]", effect.difference), verdict, needed]


def _verdict_note(analysis: Analysis, unit: str) -> str:
    about = {
        "these scenes": "about these scenes, not about scenes in general",
        "scenes in general": "about scenes in general, of which these are taken as a random sample",
    }[analysis.scope]
    others = len(analysis.rows) - 1
    return (
        f"The difference is in {METRICS[str(analysis.primary)].heading} from the row {analysis.baseline}, "
        f"paired by scene and by seed where the seeds match. The verdicts are {about}. "
        f"They are corrected for the {others} row{'s' * (others > 1)} compared (Holm, 5 %); each interval is for its "
        f"row alone. The last column estimates how many {unit} would resolve a true difference of the size seen, "
        "4 times in 5."
    )


def _protocol_notes(analysis: Analysis) -> list[str]:
    done = analysis.runs[analysis.runs["status"] == "done"]
    notes = [f"Protocol: {'; '.join(done['protocol'].unique())}."] if len(done) else []
    if done["older_code"].any():
        notes.append(f"{done['older_code'].sum()} of the runs reuse results of older code.")
    if departures := analysis.layout.unpublished_because:
        notes.append(
            f"No published figure is shown, since these differ from the paper's protocol: {', '.join(departures)}."
        )
    return notes


def _by_scene(analysis: Analysis, quoted: list[Quotation], metric: str) -> Table:
    groups = {name: scenes for name, scenes in analysis.layout.groups.items() if set(scenes) <= set(analysis.scenes)}
    columns = {**{scene: [scene] for scene in analysis.scenes}, **groups, "mean": analysis.scenes}
    lines = {
        row: [Cell(row), *(_mean_cell(analysis.mean(row, scenes, metric), metric) for scenes in columns.values())]
        for row in analysis.rows
    }
    title, numeric = f"{METRICS[metric].heading} by scene", [False, *[True] * len(columns)]
    return _table(title, ["Row", *columns], numeric, lines, [], quoted, [(column, metric) for column in columns])


def _unfinished(analysis: Analysis) -> Table:
    lines = [
        Line(
            [
                Cell(run.row, runs=[run.name]),
                Cell(run.scene),
                Cell(str(run.seed), run.seed),
                Cell(run.status),
                Cell(run.reason),
            ]
        )
        for run in analysis.runs[analysis.runs["status"] != "done"].itertuples()
    ]
    return Table("Runs that are not done", ["Row", "Scene", "Seed", "Status", "Reason"], lines, [], [False] * 5)


def _mean_cell(mean: Mean, metric: str) -> Cell:
    marks = INCOMPLETE * (not mean.complete) + ODD * mean.odd
    if not mean.seeds:
        return Cell(f"{NOTHING} {marks}", runs=mean.runs)
    numbers = [
        f"{number:.{METRICS[metric].decimals}f}" for number in (mean.value, mean.deviation) if not math.isnan(number)
    ]
    return Cell(f"{' ± '.join(numbers)} {marks}".strip(), float(mean.value), mean.runs)


def _table(
    title: str,
    header: list[str],
    numeric: list[bool],
    ours: dict[str, list[Cell]],
    notes: list[str],
    quoted: list[Quotation],
    columns: list[tuple[str, str]],
) -> Table:
    """Puts each quotation under its row, and explains the marks. `columns` gives each figure's scene and metric."""
    lines, sources = [], []
    for row in [*ours, None]:
        lines += [Line(ours[row])] if row is not None else []
        for quotation in (quotation for quotation in quoted if quotation.after == row):
            texts = [quotation.values.get((scene, METRICS[name].published_as or ""), "") for scene, name in columns]
            if any(texts):
                cells = [
                    Cell(f"{quotation.name} (quoted)"),
                    *(Cell(text, float(text) if text else None) for text in texts),
                ]
                lines.append(Line(cells + [Cell("")] * (len(header) - len(cells)), quoted=True))
                sources.append(quotation.source)
    explanations = {
        INCOMPLETE: "Some of its runs are missing or failed. A mean takes only the seeds that finished all its scenes.",
        ODD: "Some of its runs have another protocol, or come from other code, than the rest.",
    }
    figures = "".join(cell.text for cells in ours.values() for cell in cells[1:])
    notes = notes + [f"{mark} {meaning}" for mark, meaning in explanations.items() if mark in figures]
    if sources:
        notes.append(f"Quoted rows were not measured here. They are from {' and '.join(dict.fromkeys(sources))}.")
    return Table(title, header, lines, notes, numeric)

"""The tables of a sweep's report, whose cells are means over its runs."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

from surfel.harness.report import notes, paper
from surfel.harness.report.analysis import Analysis
from surfel.harness.report.formats import Cell, Table
from surfel.harness.report.published import Quotation, departures, quotations
from surfel.harness.report.statistics import MAX_NEEDED, Effect
from surfel.harness.report.table import for_any_scene, scene_of
from surfel.harness.store import differences
from surfel.harness.store.metrics import METRICS
from surfel.harness.store.sweep import Run, file_name

MAX_CHANGES = 4  # that are spelled out for a row


def summary(analysis: Analysis) -> Table:
    metrics = {name: metric for name, metric in analysis.metrics.items() if analysis.has_mean(name)}
    lines, quoted = _lines(analysis, [("mean", analysis.scenes_with[name], name) for name in metrics])
    seeds = {row: analysis.seed_count(row) for row in analysis.rows}
    counts = {row: [Cell("file" if row in analysis.files and n else str(n), n)] for row, n in seeds.items()}

    table = Table("Summary", ["Row", *(x.heading for x in metrics.values())], lines, [*notes.on_means(analysis)])
    table = _extended(table, ["Seeds"], counts)
    short = Table("", ["Method", *map(paper.heading, metrics.values())], lines, [*notes.caption(analysis, metrics)])
    if len({cell.text for (cell,) in counts.values()}) > 1:
        short = _extended(short, ["Seeds"], counts)
    if analysis.primary and len(analysis.rows) > 1:
        cells = {row: _comparison(analysis, analysis.verdicts[row], analysis.effects.get(row)) for row in analysis.rows}
        table = _extended(table, _comparison_header(analysis), cells, notes.on_verdicts(analysis))
        if any(effect.pairs > 1 for effect in analysis.effects.values()):
            short = _extended(short, ["Δ", "Verdict"], cells, notes.caption_on_differences(analysis))
    return _finished(analysis, table, short, quoted)


def grid_effects(analysis: Analysis) -> Table:
    """It has no lines unless the rows fill a grid."""
    title, header = "Main effects and interactions", ["Effect", *_comparison_header(analysis)]
    if not (analysis.grid and analysis.primary):
        return Table(title, header, [])
    lines = [
        [paper.term_name(analysis, term), *_comparison(analysis, found.verdict, found.effect)]
        for term, found in analysis.terms.items()
    ]
    table = Table(title, header, lines, [*notes.on_effects(analysis, analysis.grid)])
    short = Table(title, ["Effect", "Δ", "Verdict"], [line[:3] for line in lines])
    short = replace(short, remarks=[*notes.caption_on_effects(analysis, analysis.grid)])
    return paper.with_latex(analysis, table, short, "effects")


def by_scene(analysis: Analysis) -> Iterator[Table]:
    """A table for each metric but the costs, unless it would only repeat the summary."""
    for name, metric in analysis.metrics.items():
        lines, quoted = _lines(analysis, [(*column, name) for column in analysis.columns(name)])
        if (metric.better or name not in METRICS) and (len(analysis.scenes) > 1 or quoted):
            header = [heading for heading, _ in analysis.columns(name)]
            table = Table(f"{metric.heading} by scene", ["Row", *header], lines, [*notes.on_baselines(analysis)])
            header = ["Method", *paper.scene_headings(analysis.scenes, header)]
            short = Table(f"{paper.heading(metric)} by scene", header, lines, [*notes.caption(analysis, [name])])
            yield _finished(analysis, table, short, quoted, file_name(f"{name}_by_scene"))


def changes(analysis: Analysis) -> Table:
    """What each row really changes, by the runs' configs."""
    lines = []
    for row, base in analysis.baselines.items():
        found: dict[str, str] = {}
        for scene in (scene for scene in analysis.rows[row] if scene in analysis.rows[base]):
            for key, change in _changes(analysis, *(analysis.runs(x, [scene])[0] for x in (base, row))).items():
                found[key] = change if found.get(key, change) == change else "differs by scene"
        texts = [f"{key} {change}" for key, change in found.items()][:MAX_CHANGES]
        if rest := [key.split(".")[0] for key in found][MAX_CHANGES:]:
            texts.append(f"and {len(rest)} more, in {', '.join(dict.fromkeys(rest))}")
        if row != base:
            lines.append([Cell(row), Cell(base), Cell("; ".join(texts) or "no setting")])
    return Table("What each row changes", ["Row", "Baseline", "Changes"], lines)


def unfinished(analysis: Analysis) -> Table:
    lines = [
        [Cell(run.row if run.config else run.folder.name, runs=[run]), Cell(scene_of(run)),
         Cell(str(run.config.get("seed", ""))), Cell(result.status if result else "missing"),
         Cell((result and result.reason) or "")]
        for run, result in analysis.results.items() if run not in analysis.done
    ]  # fmt: skip
    return Table("Runs that are not done", ["Row", "Scene", "Seed", "Status", "Reason"], lines)


def _changes(analysis: Analysis, base: Run, run: Run) -> dict[str, str]:
    found = differences.changes(base.config, run.config)
    if analysis.mixed & {base, run}:  # a key that another version of surfel lacked is no change
        both = differences.flat(base.config).keys() & differences.flat(run.config).keys()
        found = {key: x for key, x in found.items() if key in both or key.startswith(("loss.", "metric."))}
    if not (base.given_file or run.given_file):
        return {key: x for key, x in found.items() if key not in ("seed", "recipe")}  # a recipe only names other keys
    # How a file was trained is not known, so only what is done with it here can be said to differ.
    meshed = not (base.config.get("mesh_file") or run.config.get("mesh_file"))
    paths = {key: for_any_scene(x, run) for key, x in found.items() if key in ("mesh_file", "surfels_file")}
    return paths | {key: x for key, x in found.items() if key.startswith(("data.", "mesh.") if meshed else "data.")}


def _lines(analysis: Analysis, columns: list[tuple[str, list[str], str]]) -> tuple[list[list[Cell]], list[Quotation]]:
    """Each row's means, with its quotations under it. A column is a heading, its scenes and its metric."""
    cells = [_column(analysis, scenes, metric) for _, scenes, metric in columns]
    quoted = [] if departures(analysis.layout, list(analysis.results)) else quotations(analysis.layout, analysis.scenes)
    lines, shown = [], []
    for row in [*analysis.rows, None]:
        if row is not None:
            is_baseline = analysis.baselines[row] == row and len(analysis.rows) > 1
            lines.append([Cell(row, baseline=is_baseline), *(column[row] for column in cells)])
        for quotation in (quotation for quotation in quoted if quotation.after == row):
            texts = [quotation.values.get((x, analysis.metrics[name].published_as or ""), "") for x, _, name in columns]
            if any(texts):
                figures = [Cell(text, float(text) if text else None) for text in texts]
                lines.append([Cell(f"{quotation.name} (quoted)", quoted=True), *figures])
                shown.append(quotation)
    return lines, shown


def _column(analysis: Analysis, scenes: list[str], name: str) -> dict[str, Cell]:
    """The best figure ties with those that print the same. It wins nothing if it is in doubt, or if all rows tie."""
    metric, cells, printed = analysis.metrics[name], {}, {}
    for row in analysis.rows:
        mean = analysis.mean(row, scenes, name)
        texts = [format(number, metric.form) for number in (mean.value, mean.deviation) if number is not None]
        seeds = {} if row in analysis.files else mean.by_seed
        cells[row] = Cell(" ± ".join(texts) or "-", mean.value, mean.runs, mean.marks, metric=name, seeds=seeds)
        if texts:
            printed[row] = metric.better * float(texts[0].removesuffix("%"))
    highest = max(printed.values(), default=0)
    top = [row for row in printed if printed[row] == highest]
    for row in top if len(top) < len(printed) else ():
        if not cells[row].marks and not (metric.shares and analysis.verdicts[row] == "discards more"):
            cells[row] = replace(cells[row], best=True)
    return cells


def _comparison_header(analysis: Analysis) -> list[str]:
    return ["Difference [95 %]", "Verdict", f"{notes.counted(analysis).title()} needed"]


def _comparison(analysis: Analysis, verdict: str, effect: Effect | None) -> list[Cell]:
    if effect is None:
        return [Cell(), Cell(verdict), Cell()]
    form = analysis.metrics[analysis.primary].form
    difference, low, high = (_signed(number, form) for number in (effect.difference, *effect.interval))
    if math.isnan(effect.error):
        return [Cell(difference, effect.difference), Cell(verdict), Cell("at least 2")]
    needed = Cell(str(effect.needed or f"over {MAX_NEEDED}"), effect.needed or MAX_NEEDED + 1)
    interval = Cell(f"{difference} [{low}, {high}]", effect.difference)
    return [interval, Cell(verdict), Cell() if effect.resolved or effect.lone else needed]


def _signed(number: float, form: str) -> str:
    text = format(number, f"+{form}")
    return text if float(text.removesuffix("%")) else text[1:]


def _extended(table: Table, header: list[str], cells: dict[str, list[Cell]], remarks: Iterable[str] = ()) -> Table:
    """With more columns, which take the first of each row's `cells`, and in which a quotation has nothing."""
    blank = [Cell()] * len(header)
    lines = [line + (blank if line[0].quoted else cells[line[0].text][: len(header)]) for line in table.lines]
    return replace(table, header=table.header + header, lines=lines, remarks=[*table.remarks, *remarks])


def _finished(analysis: Analysis, table: Table, short: Table, quoted: list[Quotation], name: str = "") -> Table:
    """`short` is its form for a paper."""
    table = replace(table, remarks=[*table.remarks, *notes.on_quotations(quoted)])
    short = replace(short, remarks=[*short.remarks, *notes.on_quotations(quoted, short=True)])
    return paper.with_latex(analysis, table, short, name)

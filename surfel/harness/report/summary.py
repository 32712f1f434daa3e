"""The tables of a sweep's report, whose cells are means over its runs."""

import math
from collections.abc import Iterator

from surfel.harness.report.analysis import Analysis
from surfel.harness.report.formats import DISCARDS, INCOMPLETE, MIXED, Cell, Table
from surfel.harness.report.published import departures, quotations
from surfel.harness.report.statistics import MAX_NEEDED
from surfel.harness.report.table import row_of, scene_of
from surfel.harness.store import differences
from surfel.harness.store.metrics import LARGER_BY, METRICS

MAX_CHANGES = 4  # that are spelled out for a row


def summary(analysis: Analysis) -> Table:
    names = [name for name in analysis.metrics if analysis.has_mean(name)]
    scenes, main = analysis.scenes_with, analysis.primary or next(iter(names), None)
    lines = {}
    for row in analysis.rows:
        seeds = analysis.mean(row, scenes[main], main).seeds if main else 0
        lines[row] = [*(_mean(analysis, row, scenes[name], name) for name in names), Cell(str(seeds), seeds)]
    header = [*(analysis.metrics[name].heading for name in names), "Seeds"]
    notes = list(_remarks(analysis))
    if analysis.primary and len(analysis.rows) > 1:
        unit = "Seeds" if analysis.scope == "these scenes" else "Scenes"
        header += ["Difference [95 %]", "Verdict", f"{unit} needed"]
        lines = {row: cells + _comparison(analysis, row) for row, cells in lines.items()}
        notes += _verdict_notes(analysis, unit.lower())
    return _with_quotations(analysis, "Summary", header, lines, notes, [("mean", name) for name in names])


def by_scene(analysis: Analysis) -> Iterator[Table]:
    """A table for each metric but the costs, unless it would only repeat the summary."""
    for name, metric in analysis.metrics.items():
        columns = _columns(analysis, name)
        lines = {row: [_mean(analysis, row, scenes, name) for _, scenes in columns] for row in analysis.rows}
        header = [heading for heading, _ in columns]
        table = _with_quotations(analysis, f"{metric.heading} by scene", header, lines, [], [(x, name) for x in header])
        if (metric.better or name not in METRICS) and (len(analysis.scenes) > 1 or len(table.lines) > len(lines)):
            yield table


def changes(analysis: Analysis) -> Table:
    """What each row really changes, by the runs' configs."""
    lines = []
    for row, base in analysis.baselines.items():
        found: dict[str, str] = {}
        for scene in (scene for scene in analysis.rows[row] if scene in analysis.rows[base]):
            for key, change in differences.changes(*(analysis.runs(x, [scene])[0].config for x in (base, row))).items():
                found[key] = change if found.get(key, change) == change else "differs by scene"
        # A recipe is only a name for other settings.
        keys = [key for key in found if key not in ("seed", "recipe")]
        texts = [f"{key} {found[key]}" for key in keys[:MAX_CHANGES]]
        if rest := [key.split(".")[0] for key in keys[MAX_CHANGES:]]:
            texts.append(f"and {len(rest)} more, in {', '.join(dict.fromkeys(rest))}")
        if row != base:
            lines.append([Cell(row), Cell(base), Cell("; ".join(texts) or "no setting")])
    return Table("What each row changes", ["Row", "Baseline", "Changes"], lines)


def unfinished(analysis: Analysis) -> Table:
    lines = [
        [Cell(row_of(run) if run.config else run.folder.name, runs=[run]), Cell(scene_of(run)),
         Cell(str(run.config.get("seed", ""))), Cell(result.status if result else "missing"),
         Cell((result and result.reason) or "")]
        for run, result in analysis.results.items() if run not in analysis.done
    ]  # fmt: skip
    return Table("Runs that are not done", ["Row", "Scene", "Seed", "Status", "Reason"], lines)


def records(analysis: Analysis) -> Iterator[list[object]]:
    """Our own figures as numbers, one line for each row, scene and metric. The scene `mean` carries the verdict."""
    header = "row scene metric mean sd n complete mixed verdict verdict_about difference low high needed"
    yield [*header.split(), "baseline", "same_as", "discards"]
    columns = [(name, *column) for name in analysis.metrics for column in _columns(analysis, name)]
    for row, (name, heading, scenes) in ((row, column) for row in analysis.rows for column in columns):
        mean = analysis.mean(row, scenes, name)
        line: list[object] = [row, heading, name, mean.value, mean.deviation, mean.seeds]
        line += [INCOMPLETE not in mean.marks, MIXED in mean.marks]
        if (heading, name) == ("mean", analysis.primary):
            effect = analysis.effects.get(row)
            line += [analysis.verdicts[row], analysis.scope]
            line += [effect.difference, *effect.interval, effect.needed] if effect else []
        line += [None] * (len(header.split()) - len(line))
        line += [analysis.baselines[row], twin if (twin := analysis.twins[row]) != row else "", DISCARDS in mean.marks]
        yield [(None if math.isnan(x) else float(f"{x:.6g}")) if isinstance(x, float) else x for x in line]


def _columns(analysis: Analysis, metric: str) -> list[tuple[str, list[str]]]:
    scenes = analysis.scenes_with[metric]
    means = [*analysis.layout.groups.items(), ("mean", scenes)] if analysis.has_mean(metric) else []
    return [*((scene, [scene]) for scene in scenes), *((name, x) for name, x in means if x and {*x} <= {*scenes})]


def _mean(analysis: Analysis, row: str, scenes: list[str], metric: str) -> Cell:
    mean, form = analysis.mean(row, scenes, metric), analysis.metrics[metric].form
    numbers = [format(number, form) for number in (mean.value, mean.deviation) if number is not None]
    return Cell(" ± ".join(numbers) or "-", mean.value, mean.runs, mean.marks)


def _comparison(analysis: Analysis, row: str) -> list[Cell]:
    verdict, effect = Cell(analysis.verdicts[row]), analysis.effects.get(row)
    if effect is None:
        return [Cell(), verdict, Cell()]
    form = f"+{analysis.metrics[analysis.primary].form}"
    difference, low, high = (format(number, form) for number in (effect.difference, *effect.interval))
    if math.isnan(effect.error):
        return [Cell(difference, effect.difference), verdict, Cell("at least 2")]
    needed = Cell(str(effect.needed or f"over {MAX_NEEDED}"), effect.needed or MAX_NEEDED + 1)
    return [Cell(f"{difference} [{low}, {high}]", effect.difference), verdict, Cell() if effect.resolved else needed]


def _remarks(analysis: Analysis) -> Iterator[str]:
    yield f"Mean ± SD over seeds, of the mean over {', '.join(analysis.scenes)}."
    for name, metric in analysis.metrics.items():
        if not analysis.has_mean(name):
            yield f"{metric.heading} has no mean over scenes, since their units differ."
        elif (scenes := analysis.scenes_with[name]) != analysis.scenes:
            yield f"{metric.heading} is over {', '.join(scenes)} alone."
    if analysis.done and (absent := [name for name in analysis.layout.metrics if name not in analysis.metrics]):
        yield f"No run has {' or '.join(absent)}."
    if protocols := {(result.scoring, scene_of(run)): None for run, result in analysis.done.items()}:
        used = {protocol: ", ".join(x for own, x in protocols if own == protocol) for protocol, _ in protocols}
        yield f"Protocol: {'; '.join(protocol + f' ({x})' * (len(used) > 1) for protocol, x in used.items())}."
    if older := sum(bool(result.provenance.get("older_code")) for result in analysis.done.values()):
        yield f"{older} of the runs reuse results of older code."
    if keys := departures(analysis.layout, list(analysis.results)):
        yield f"No published figure is shown, since these differ from the paper's protocol: {', '.join(keys)}."
    if twins := [f"{row} is {twin}" for row, twin in analysis.twins.items() if row != twin]:
        yield f"Rows that compute the same share their runs, and count once: {'; '.join(twins)}."


def _verdict_notes(analysis: Analysis, unit: str) -> Iterator[str]:
    about = "not about scenes in general" if unit == "seeds" else "of which these are taken as a random sample"
    yield (
        f"The difference is in {analysis.metrics[analysis.primary].heading} from {analysis.baseline_name}, paired "
        f"by scene and by seed where the seeds match. The verdicts are about {analysis.scope}, {about}. They are "
        f"corrected for the {analysis.comparisons} row{'s' * (analysis.comparisons != 1)} compared (Holm, 5 %); each "
        f"interval is for its row alone. The last column estimates how many {unit} would resolve a true difference of "
        "the size seen, 4 times in 5."
    )
    if any("discards" in verdict for verdict in analysis.verdicts.values()):
        yield f"A lower error wins nothing if, on some scene, it discards over {LARGER_BY:.0%} more of the distances."


def _with_quotations(
    analysis: Analysis, title: str, header: list[str], ours: dict[str, list[Cell]], notes: list[str],
    columns: list[tuple[str, str]],
) -> Table:  # fmt: skip
    """Puts each quotation under its row. `columns` gives each figure's scene and metric."""
    quoted = [] if departures(analysis.layout, list(analysis.results)) else quotations(analysis.layout, analysis.scenes)
    lines, shown = [], []
    for row in [*ours, None]:
        lines += [[Cell(row), *ours[row]]] if row is not None else []
        for quotation in (quotation for quotation in quoted if quotation.after == row):
            texts = [quotation.values.get((x, analysis.metrics[name].published_as or ""), "") for x, name in columns]
            if any(texts):
                cells = [Cell(x, float(x) if x else None) for x in texts] + [Cell()] * (len(header) - len(texts))
                lines.append([Cell(f"{quotation.name} (quoted)", quoted=True), *cells])
                shown.append(quotation)
    if sources := " and ".join(dict.fromkeys(quotation.source for quotation in shown)):
        notes = [*notes, f"Quoted rows were not measured here. They are from {sources}."]
    return Table(title, ["Row", *header], lines, [*notes, *(f"{x.name}: {x.note}" for x in shown if x.note)])

"""A report's figures as numbers, for CSV files."""

import math
from collections.abc import Iterator

from surfel.harness.report.analysis import Analysis
from surfel.harness.report.formats import DISCARDS, INCOMPLETE, MIXED
from surfel.harness.report.statistics import Effect


def of_means(analysis: Analysis) -> Iterator[list[object]]:
    """One line for each row, scene and metric. The scene `mean` carries the verdict."""
    header = "row scene metric mean sd n complete mixed verdict verdict_about difference low high needed"
    yield [*header.split(), "baseline", "same_as", "discards", "file"]
    columns = [(name, *column) for name in analysis.metrics for column in analysis.columns(name)]
    for row, (name, heading, scenes) in ((row, column) for row in analysis.rows for column in columns):
        mean = analysis.mean(row, scenes, name)
        line: list[object] = [row, heading, name, _rounded(mean.value), _rounded(mean.deviation), mean.seeds]
        line += [INCOMPLETE not in mean.marks, MIXED in mean.marks]
        if (heading, name) == ("mean", analysis.primary):
            line += [analysis.verdicts[row], analysis.scope, *_difference(analysis.effects.get(row))]
        line += [None] * (len(header.split()) - len(line))
        twin = "" if analysis.twins[row] == row else analysis.twins[row]
        yield [*line, analysis.baselines[row], twin, DISCARDS in mean.marks, row in analysis.files]


def of_effects(analysis: Analysis) -> Iterator[list[object]]:
    yield ["effect", "kind", "metric", "verdict", "verdict_about", "difference", "low", "high", "needed"]
    for term, found in analysis.terms.items():
        kind = "interaction" if term.is_interaction else "main"
        yield [term.name, kind, analysis.primary, found.verdict, analysis.scope, *_difference(found.effect)]


def _difference(effect: Effect | None) -> list[float | None]:
    return [*map(_rounded, (effect.difference, *effect.interval)), effect.needed] if effect else [None] * 4


def _rounded(value: float | None) -> float | None:
    return None if value is None or math.isnan(value) else float(f"{value:.6g}")

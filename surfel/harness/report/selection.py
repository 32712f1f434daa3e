"""What the user chooses to show of a sweep, and under which names."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace

from surfel.errors import SurfelError, suggestion
from surfel.harness.report.analysis import Analysis
from surfel.harness.report.table import scene_of
from surfel.harness.store.layout import check_tex
from surfel.harness.store.metrics import metrics_of
from surfel.harness.store.sweep import REPEATS, Sweep


@dataclass(frozen=True)
class Selection:
    """What is left empty stays as the sweep has it. Rows go by their new names."""

    title: str = ""
    metrics: list[str] = field(default_factory=list)
    baseline: str = ""
    rows: list[str] = field(default_factory=list)
    scenes: list[str] = field(default_factory=list)
    views: list[str] = field(default_factory=list)
    names: dict[str, str] = field(default_factory=dict)  # each old name, and the new one
    tex_names: dict[str, str] = field(default_factory=dict)


def selected(sweep: Sweep, choice: Selection) -> Sweep:
    _check(sweep, "row", choice.names, [run.row for run in sweep.runs])
    sweep = renamed(sweep, choice.names)
    if scenes := _listed(sweep, "scene", choice.scenes, [scene_of(run) for run in sweep.runs]):
        sweep = replace(sweep, runs=[run for scene in scenes for run in sweep.runs if scene_of(run) == scene])
    # The name of a file's row stands for all the rows that a swept key makes of it.
    rows: dict[str, list[str]] = {}
    for run in sweep.runs:
        for name in {run.row, run.axes.get("row", run.row)}:
            rows.setdefault(name, []).append(run.row)
    _check(sweep, "row", [*choice.tex_names, *filter(None, [choice.baseline])], rows)
    for name in choice.tex_names.values():
        check_tex(name)
    known = metrics_of(run.result() for run in sweep.runs) if choice.metrics else {}
    layout = replace(
        sweep.layout,
        title=choice.title or sweep.layout.title,
        metrics=_listed(sweep, "metric", choice.metrics, known) or sweep.layout.metrics,
        only_listed=bool(choice.metrics) or sweep.layout.only_listed,
        baseline=choice.baseline or sweep.layout.baseline,
        views=[view for text in choice.views for view in text.split(",")] or sweep.layout.views,
        tex_names=sweep.layout.tex_names | choice.tex_names,
    )
    sweep = replace(sweep, layout=layout)
    if shown := [row for name in _listed(sweep, "row", choice.rows, rows) for row in rows[name]]:
        if choice.baseline and not {*rows[choice.baseline]} & {*shown}:
            raise SurfelError(f"The baseline {choice.baseline} is not among the chosen rows.")
        return _with_rows(sweep, list(dict.fromkeys(shown)))
    return sweep


def renamed(sweep: Sweep, names: dict[str, str]) -> Sweep:
    """A row that gets a new name leaves the axes that it lay on."""
    rows = [names.get(row, row) for row in dict.fromkeys(run.row for run in sweep.runs)]
    if len({*rows} - {""}) < len(rows):
        raise SurfelError("Each row needs a name of its own.")
    if not names:
        return sweep
    runs = []
    for run in sweep.runs:
        repeats = {key: value for key, value in run.axes.items() if key in REPEATS}
        runs.append(replace(run, axes={"row": names[run.row]} | repeats) if run.row in names else run)

    def by_new_name(values: dict[str, str]) -> dict[str, str]:
        return {names.get(row, row): value for row, value in values.items()}

    old = sweep.layout
    first = next((run for run in sweep.runs if old.baseline in (None, run.row, run.axes.get("row"))), sweep.runs[0])
    layout = replace(
        old,
        baseline=names.get(first.row, old.baseline or first.axes.get("row", first.row)),
        release_row=names.get(old.release_row or "", old.release_row),
        tex_names=by_new_name(old.tex_names),
        published_rows=by_new_name(old.published_rows),
        published_notes=by_new_name(old.published_notes),
    )
    return replace(sweep, runs=runs, layout=layout)


def _with_rows(sweep: Sweep, rows: list[str]) -> Sweep:
    """Hiding rows must not turn noise into a verdict, so the comparisons that go with them are still counted."""
    whole = Analysis(sweep)
    runs = [run for row in rows for run in sweep.runs if run.row == row]
    # The baseline stays if it is shown, and is otherwise the first row that is.
    shown = next((run for run in runs if whole.baselines.get(run.row) == run.row), None)
    baseline = (sweep.layout.baseline or shown.axes.get("row", shown.row)) if shown else None
    part = replace(sweep, runs=runs, layout=replace(sweep.layout, baseline=baseline, left_out=0))
    return replace(part, layout=replace(part.layout, left_out=max(0, whole.comparisons - Analysis(part).comparisons)))


def _listed(sweep: Sweep, kind: str, typed: list[str], known: Collection[str]) -> list[str]:
    """The names, which may also be joined by commas."""
    names = [name for text in typed for name in ([text] if text in known else text.split(","))]
    _check(sweep, kind, names, known)
    return list(dict.fromkeys(names))


def _check(sweep: Sweep, kind: str, names: Iterable[str], known: Collection[str]) -> None:
    if unknown := [name for name in names if name not in known]:
        hint = suggestion(unknown[0], known) or f" It has: {'; '.join(dict.fromkeys(known))}"
        raise SurfelError(f"{sweep.name} has no {kind} {unknown[0]}.{hint}")

"""Results with a row for each run, whether it is done or not. Each job writes them, so they import little."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from surfel.files import locked
from surfel.harness.report.formats import DISCARDS, Cell, Table, as_csv
from surfel.harness.report.outputs import Outputs
from surfel.harness.store.differences import flat
from surfel.harness.store.metrics import SHARES, Metric, discards_much, figures, metrics_of, usual_metrics
from surfel.harness.store.result import Result
from surfel.harness.store.sweep import Run, Sweep

if TYPE_CHECKING:
    import pandas as pd


def scene_of(run: Run) -> str:
    data = flat(run.config.get("data") or {})
    return str(data.get("scene") or Path(str(data.get("root") or "")).name)


def for_any_scene(path: str, run: Run) -> str:
    """With SCENE for the name of the run's scene, wherever that is a word of the path."""
    return re.sub(rf"(?<![^\W_]){re.escape(scene_of(run))}(?![^\W_])", "SCENE", path) if scene_of(run) else path


def run_table(sweep: Sweep) -> Table:
    """A line for each run: its axes, its figures and its status, and a note if any run needs one."""
    results = {run: run.result() for run in sweep.runs}
    values = {run: figures(result) for run, result in results.items()}
    hidden = ["storage_mb", "train_minutes", *(() if any(map(discards_much, values.values())) else SHARES)]
    known = metrics_of(results.values())
    # The protocol's own figure comes first, as it does in the report.
    main = usual_metrics(filter(None, results.values()))[0]
    leading = ["f1", "precision", "recall"] if main == "f1" else [main]
    metrics = {name: known[name] for name in [*leading, *known] if name in known and name not in hidden}
    axes = list(dict.fromkeys(key for run in results for key in run.axes))
    first: dict[frozenset, Run] = {}
    lines = []
    for run, result in results.items():
        twin = first.setdefault(frozenset(run.stages.items()), run) if run.stages else run
        notes = [f"same as {twin.label}"] * (twin is not run) + [f"{DISCARDS} discards"] * discards_much(values[run])
        older = result and result.status == "done" and result.provenance.get("older_code")
        status = f"done by older code ({', '.join(older)})" if older else result.status if result else "unfinished"
        cells = [_cell(values[run], name, metric) for name, metric in metrics.items()]
        lines.append([*(Cell(run.axes.get(key, "")) for key in axes), *cells, Cell(status), Cell("; ".join(notes))])
    header = [*axes, *(_column(name, [*axes, "status", "note"]) for name in metrics), "status", "note"]
    if not any(line[-1].text for line in lines):
        header, lines = header[:-1], [line[:-1] for line in lines]
    remarks = [note for run, result in results.items() if result and values[run] for note in _remarks(run, result)]
    remarks += on_times(result for run, result in results.items() if result and values[run])
    return Table("Runs", header, lines, list(dict.fromkeys(remarks)))


def on_times(results: Iterable[Result]) -> Iterable[str]:
    """Warns if the trainings did not all have the same means."""
    means = set()
    for result in results:
        if "device" in (origin := result.provenance.get("stages", {}).get("train", {})):
            threads = f" with {origin.get('kernels')} kernels and OMP_NUM_THREADS={origin.get('threads')}"
            means.add(str(origin["device"]) + threads * (origin.get("kernels") != "cuda"))
    if len(means) > 1:
        yield f"Training times cannot be compared, since they come from: {'; '.join(sorted(means))}."


def save_table(sweep: Sweep) -> Table:
    """Writes table.md and table.csv. Jobs take turns, so that the last to write has seen all the results."""
    with locked(sweep.folder / ".table"):
        table, outputs = run_table(sweep), Outputs(sweep.folder, "table")
        outputs.write("table.md", table.markdown().encode())
        outputs.write("table.csv", as_csv([table.header, *table.rows()]).encode())
        outputs.finish()
    return table


def data_frame(sweeps: Iterable[Sweep]) -> "pd.DataFrame":
    """A row for each run of the sweeps, and a column for each axis and each metric."""
    import pandas as pd

    labels, values = [], []
    for name, run, result in ((sweep.folder.name, run, run.result()) for sweep in sweeps for run in sweep.runs):
        own = {"sweep": name, "row": run.row, "scene": scene_of(run), "seed": run.config.get("seed")}
        own |= {"status": result.status if result else "unfinished", "reason": result and result.reason}
        labels.append(run.axes | own | {"folder": str(run.folder)})
        values.append(figures(result))
    left = pd.DataFrame(labels)
    return left.join(pd.DataFrame(values).rename(columns=lambda name: _column(name, left.columns)))


def _column(metric: str, taken: Iterable[str]) -> str:
    return f"metric.{metric}" if metric in taken else metric


def _cell(values: dict[str, float], name: str, metric: Metric) -> Cell:
    if name not in values:
        return Cell()
    return Cell(format(values[name], metric.form), values[name], marks=DISCARDS * discards_much(values, metric.shares))


def _remarks(run: Run, result: Result) -> Iterable[str]:
    within = f"F1, precision and recall count the points within {result.threshold or 0:g}"
    if result.unit:
        yield f"Distances are in {result.unit}." + f" {within} {result.unit}." * bool(result.threshold)
    elif result.threshold:
        yield f"Distances on {scene_of(run)} are in its own units, by the {result.protocol} protocol. {within}."
    if "lpips_release_test" in result.metrics:
        yield "lpips_release_test has the release's wrong input range, and serves only to compare with the paper."

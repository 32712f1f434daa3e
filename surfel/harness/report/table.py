"""Results as one table: a row for each run, whether it is done or not."""

import csv
import io
from collections.abc import Callable
from pathlib import Path

from tabulate import tabulate

from surfel.files import locked, write_text
from surfel.harness.report.escape import as_markdown, as_spreadsheet_cell
from surfel.harness.store.metrics import METRICS
from surfel.harness.store.result import Result
from surfel.harness.store.sweep import Sweep

_SHOWN = (
    "chamfer", "accuracy", "completion", "f1", "precision", "recall", "psnr_train",
    "psnr_test", "ssim_test", "lpips_test", "lpips_release_test", "surfels",
)  # fmt: skip
_DECIMALS = {name: METRICS[name].decimals for name in _SHOWN} | {"train_seconds": 0}


class Table:
    def __init__(self, rows: list[tuple[dict[str, str], Result | None]]) -> None:
        """Each row is a run's axes, and its result if it has one."""
        self.results = [result for _, result in rows if result and result.status == "done"]
        self.axes = list(dict.fromkeys(key for axes, _ in rows for key in axes))
        self.rows = [
            ([axes.get(key, "") for key in self.axes], _figures(result), _status(result)) for axes, result in rows
        ]
        self.columns = [name for name in _DECIMALS if any(name in figures for _, figures, _ in self.rows)]
        self.header = [*self.axes, *self.columns, "status"]

    def text(self) -> str:
        return self._render("simple", str)

    def cells(self, escape: Callable[[str], str] = str) -> list[list[str | float | None]]:
        """With the figures as numbers."""
        return [
            [*map(escape, labels), *map(figures.get, self.columns), status] for labels, figures, status in self.rows
        ]

    def save(self, folder: Path) -> None:
        write_text(folder / "table.md", self._render("pipe", as_markdown) + "\n")
        text = io.StringIO()
        csv.writer(text).writerows([self.header, *self.cells(as_spreadsheet_cell)])
        write_text(folder / "table.csv", text.getvalue())

    def _render(self, style: str, escape: Callable[[str], str]) -> str:
        rows = [
            [
                *map(escape, labels),
                *(f"{figures[name]:.{_DECIMALS[name]}f}" if name in figures else "" for name in self.columns),
                status,
            ]
            for labels, figures, status in self.rows
        ]
        alignment = ["left"] * len(self.axes) + ["right"] * len(self.columns) + ["left"]
        notes = dict.fromkeys(note for result in self.results for note in _notes(result))
        return "\n\n".join([tabulate(rows, self.header, style, disable_numparse=True, colalign=alignment), *notes])


def save_table(sweep: Sweep) -> Table:
    """Jobs take turns, so that the last to write has seen all the results."""
    with locked(sweep.folder / ".table"):
        table = Table([(run.axes, run.result()) for run in sweep.runs])
        table.save(sweep.folder)
    return table


def _figures(result: Result | None) -> dict[str, float]:
    if result is None or result.status != "done":
        return {}
    figures = {**result.metrics, "surfels": result.surfels, "train_seconds": result.seconds.get("train")}
    return {name: value for name, value in figures.items() if value is not None}


def _status(result: Result | None) -> str:
    if result is None:
        return "unfinished"
    older = result.provenance.get("older_code")
    return f"done by older code ({', '.join(older)})" if older and result.status == "done" else result.status


def _notes(result: Result) -> list[str]:
    data, notes = result.config.get("data", {}), []
    if result.protocol == "dtu":
        notes.append(
            f"Distances are in mm. F1, precision and recall count the points within {data['f1_distance']:g} mm."
        )
    elif result.protocol:
        notes.append(f"F1, precision and recall are by the protocol {result.protocol}, at each scene's data.tau.")
    if "lpips_release_test" in result.metrics:
        notes.append(
            "lpips_release_test has the release's wrong input range, and serves only to compare with the paper."
        )
    return notes

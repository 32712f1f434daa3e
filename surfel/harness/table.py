"""A sweep's results as one table: a row for each run, failed ones too."""

import csv
import re
from collections.abc import Callable
from pathlib import Path

from tabulate import tabulate

from surfel.files import replacing
from surfel.harness.result import Result

_DECIMALS = {
    "chamfer": 3, "accuracy": 3, "completion": 3, "f1": 3, "precision": 3, "recall": 3, "psnr_train": 2,
    "surfels": 0, "train_seconds": 0,
}  # fmt: skip


class Table:
    def __init__(self, results: list[Result]) -> None:
        self.results = results
        self.figures = [_figures(result) for result in results]
        self.columns = [name for name in _DECIMALS if any(name in figures for figures in self.figures)]
        self.header = [*results[0].axes, *self.columns, "status"]

    def text(self) -> str:
        return self._render("simple", str)

    def save(self, folder: Path) -> None:
        with replacing(folder / "table.md") as temporary:
            temporary.write_text(self._render("pipe", _as_markdown) + "\n", encoding="utf-8")
        with replacing(folder / "table.csv") as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(self.header)
            for result, figures in zip(self.results, self.figures, strict=True):
                writer.writerow([*map(_as_cell, result.axes.values()), *map(figures.get, self.columns), result.status])

    def _render(self, style: str, escape: Callable[[str], str]) -> str:
        rows = [
            [
                *map(escape, result.axes.values()),
                *(f"{figures[name]:.{_DECIMALS[name]}f}" if name in figures else "" for name in self.columns),
                result.status,
            ]
            for result, figures in zip(self.results, self.figures, strict=True)
        ]
        alignment = ["left"] * len(self.results[0].axes) + ["right"] * len(self.columns) + ["left"]
        return tabulate(rows, self.header, style, disable_numparse=True, colalign=alignment) + self._note()

    def _note(self) -> str:
        distances = {result.config["data"]["f1_distance"] for result in self.results if "f1" in result.metrics}
        if not distances:
            return ""
        within = " or ".join(f"{distance:g}" for distance in sorted(distances))
        return f"\n\nDistances are in mm. F1, precision and recall count the points within {within} mm."


def _figures(result: Result) -> dict[str, float]:
    if result.status != "done":
        return {}
    return {**result.metrics, "surfels": result.surfels or 0, "train_seconds": result.seconds["train"]}


def _as_markdown(text: str) -> str:
    # An underscore inside a word is never emphasis, and ndc_sq should stay readable.
    return re.sub(r"[\\`*\[\]<>&|~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.splitlines()))


def _as_cell(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text

"""A table, and its forms as terminal text, Markdown and CSV. A user's text stays text in each."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tabulate import tabulate

from surfel.harness.store.metrics import LARGE_SHARE
from surfel.harness.store.sweep import Run

INCOMPLETE, MIXED, DISCARDS = "†", "‡", "§"
_MARKS = {
    INCOMPLETE: "Some of its runs are missing or failed. A mean takes only the seeds that finished all its scenes.",
    MIXED: "Some of its runs have another protocol or truth, or come from other code, than the rest.",
    DISCARDS: f"In a run, the protocol discarded {LARGE_SHARE:.0%} or more of the distances as too large, so the "
    "figure understates the error.",
}
_NUMBER = re.compile(r"((?:(?<![\w.])-)?\d+(?:\.\d+)?(?:e[-+]?\d+)?)")


@dataclass(frozen=True)
class Cell:
    text: str = ""
    value: float | None = None  # if it is a figure
    runs: Sequence[Run] = ()  # those behind it
    marks: str = ""
    quoted: bool = False  # on a row's name: its figures are somebody else's
    baseline: bool = False  # on a row's name
    best: bool = False  # of its column
    metric: str = ""  # on a mean, as is the next
    seeds: Mapping[int, float] = field(default_factory=dict)  # each seed's value; a file has none
    tex: str | None = None  # stands for the text in LaTeX, as it is

    def __str__(self) -> str:
        return f"{self.text} {self.marks}" if self.marks else self.text


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    lines: list[list[Cell]]
    remarks: Sequence[str] = ()
    name: str = ""  # of its LaTeX file
    tex: str = ""  # that file's content; only the tables that could go into a paper have one

    @property
    def notes(self) -> list[str]:
        """The remarks, and what the marks in its cells mean."""
        used = {mark for line in self.lines for cell in line for mark in cell.marks}
        return [*self.remarks, *(f"{mark} {meaning}" for mark, meaning in _MARKS.items() if mark in used)]

    @property
    def numeric(self) -> list[bool]:
        return [any(cell.value is not None for cell in column) for column in zip(*self.lines, strict=True)]

    @property
    def ranks(self) -> list[list[int | None]]:
        """Each cell's place in the ascending order of its column. An empty one has none."""
        columns = []
        for numeric, cells in zip(self.numeric, zip(*self.lines, strict=True), strict=True):
            keys: list[Any] = [x.value if numeric else _order(x.text) if x.text else None for x in cells]
            places = {key: place for place, key in enumerate(sorted({*keys} - {None}))}
            columns.append([places.get(key) for key in keys])
        return [list(line) for line in zip(*columns, strict=True)]

    def rows(self) -> list[list[str | float | None]]:
        """With the figures as numbers, and None in an empty cell."""
        return [[(cell.text or None) if cell.value is None else cell.value for cell in line] for line in self.lines]

    def text(self, style: str = "simple", escape: Callable[[str], str] = str) -> str:
        # A figure holds no user's text, and an interval's brackets read better unescaped.
        rows = [[escape(str(cell)) if cell.value is None else str(cell) for cell in line] for line in self.lines]
        alignment = ["right" if numeric else "left" for numeric in self.numeric]
        grid = tabulate(rows, list(map(escape, self.header)), style, disable_numparse=True, colalign=alignment)
        return "\n\n".join([grid, *map(escape, self.notes)])

    def markdown(self) -> str:
        return self.text("pipe", as_markdown) + "\n"


def as_csv(rows: Iterable[Iterable[object]]) -> str:
    """A spreadsheet would run a cell that starts like a formula, so such text gets an apostrophe."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [re.sub(r"^(?=[-=+@\t\r])", "'", cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    return text.getvalue()


def as_markdown(text: str) -> str:
    # An underscore inside a word is never emphasis, and ndc_sq should stay readable.
    return re.sub(r"[\\`*\[\]<>&|~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.splitlines()))


def _order(text: str) -> tuple[str | float, ...]:
    """Words and numbers in turn, so that weight=0.05 comes before weight=0.1."""
    return tuple(float(x) if place % 2 else x.casefold() for place, x in enumerate(_NUMBER.split(text)))

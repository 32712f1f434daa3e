"""A table, and its forms as terminal text, Markdown, booktabs LaTeX and CSV. A user's text stays text in each."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from tabulate import tabulate

from surfel.harness.store.metrics import LARGE_SHARE
from surfel.harness.store.sweep import Run

INCOMPLETE, MIXED, DISCARDS = "†", "‡", "§"
_MARKS = {
    INCOMPLETE: "Some of its runs are missing or failed. A mean takes only the seeds that finished all its scenes.",
    MIXED: "Some of its runs have another protocol, or come from other code, than the rest.",
    DISCARDS: f"In a run, the protocol discarded {LARGE_SHARE:.0%} or more of the distances as too large, so the "
    "figure understates the error.",
}
_LATEX = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "<": r"\textless{}",
    ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$", "†": r"\dag{}", "‡": r"\ddag{}", "§": r"\S{}",
    "→": r"$\to$",
}  # fmt: skip


@dataclass(frozen=True)
class Cell:
    text: str = ""
    value: float | None = None  # if it is a figure
    runs: Sequence[Run] = ()  # those behind it
    marks: str = ""
    quoted: bool = False  # on a row's name: its figures are somebody else's

    def __str__(self) -> str:
        return f"{self.text} {self.marks}" if self.marks else self.text


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    lines: list[list[Cell]]
    remarks: Sequence[str] = ()

    @property
    def notes(self) -> list[str]:
        """The remarks, and what the marks in its cells mean."""
        used = {mark for line in self.lines for cell in line for mark in cell.marks}
        return [*self.remarks, *(f"{mark} {meaning}" for mark, meaning in _MARKS.items() if mark in used)]

    @property
    def numeric(self) -> list[bool]:
        return [any(cell.value is not None for cell in column) for column in zip(*self.lines, strict=True)]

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

    def latex(self, heading: str) -> str:
        def line(cells: Iterable[Cell | str], italic: bool = False) -> str:
            # The braces keep a leading [ or * from being read as an argument of the line break before it.
            return " & ".join((r"\textit{%s}" if italic else "{%s}") % _as_latex(str(cell)) for cell in cells) + r" \\"

        caption = _as_latex(" ".join([f"{heading}. {self.title}.", *self.notes]))
        return "\n".join([
            r"\begin{table*}", r"\centering", rf"\caption{{{caption}}}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{''.join('r' if numeric else 'l' for numeric in self.numeric)}}}",
            r"\toprule", line(self.header), r"\midrule", *(line(cells, cells[0].quoted) for cells in self.lines),
            r"\bottomrule", r"\end{tabular}}", r"\end{table*}", "",
        ])  # fmt: skip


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


def _as_latex(text: str) -> str:
    return " ".join(text.split()).translate(str.maketrans(_LATEX))

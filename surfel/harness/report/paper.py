"""The form of a table that goes into a paper: its rows' TeX names, a column for each swept key, and a short caption."""

import re
from collections.abc import Iterable
from dataclasses import replace

from surfel.harness.report.analysis import Analysis
from surfel.harness.report.formats import Cell, Table
from surfel.harness.report.grid import Term, label, swept
from surfel.harness.report.latex import as_latex, escape
from surfel.harness.store.metrics import Metric


def with_latex(analysis: Analysis, table: Table, paper: Table, name: str = "") -> Table:
    """Gives `table` the LaTeX of `paper`, whose first cells are the rows. The main table has no name."""
    # LaTeX numbers the table itself.
    own = re.sub(r"^Table \d+: (.)", lambda found: found[1].upper(), analysis.layout.title)
    title = " ".join(text if text[-1] in ".?!" else f"{text}." for text in (own, paper.title) if text)
    remarks = list(paper.remarks)
    if any(cell.best for line in paper.lines for cell in line):
        among = " of those measured here" * any(line[0].quoted for line in paper.lines)
        remarks.insert(1, f"The best{among} is bold, as are its ties.")
    axes, names = _names(analysis, [line[0] for line in paper.lines])
    header = [paper.header[0] if axis == "row" else axis for axis in axes] + paper.header[1:]
    lines = [cells + line[1:] for cells, line in zip(names, paper.lines, strict=True)]
    reference = "-".join(filter(None, map(_slug, (analysis.name, name)))) or "results"
    return replace(table, name=name, tex=as_latex(Table(title, header, lines, remarks), reference, len(axes)))


def heading(metric: Metric) -> str:
    return metric.heading + {1: " ↑", -1: " ↓", 0: ""}[metric.better]


def scene_headings(scenes: Iterable[str], columns: list[str]) -> list[str]:
    """DTU's scans go by their numbers, as in every paper."""
    numbered = all(re.fullmatch(r"scan\d+", scene) for scene in scenes)
    return [re.sub(r"^scan(?=\d+$)", "", column) if numbered else column for column in columns]


def term_name(analysis: Analysis, term: Term) -> Cell:
    own = analysis.layout.tex_names
    parts = [(axis == "row" and own.get(level)) or escape(label({axis: level})) for axis, level in term.levels]
    return Cell(term.name, tex=r" $\times$ ".join(parts))


def _names(analysis: Analysis, rows: list[Cell]) -> tuple[list[str], list[list[Cell]]]:
    """The axes that tell the rows apart, and each row's cell for each."""
    own = analysis.layout.tex_names
    levels = []
    for cell in rows:
        is_split = cell.text in analysis.rows and cell.text not in own and not cell.tex
        levels.append((is_split and swept(analysis.runs(cell.text)[0])) or {"row": cell.text})
    axes = sorted(dict.fromkeys(axis for found in levels for axis in found), key=lambda axis: axis != "row")

    def named(cell: Cell, axis: str, level: str) -> Cell:
        if axis == "row":
            return replace(cell, text=level, tex=cell.tex or own.get(level))
        return Cell(re.sub(r"^-(?=\.?\d)", "−", level))

    return axes, [[named(cell, x, found.get(x, "")) for x in axes] for cell, found in zip(rows, levels, strict=True)]


def _slug(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")

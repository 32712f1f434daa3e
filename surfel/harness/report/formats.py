"""Tables as terminal text, Markdown, booktabs LaTeX and CSV. A user's text stays text in each."""

from collections.abc import Callable

import pandas as pd
from tabulate import tabulate

from surfel.files import write_text
from surfel.harness.report.analysis import Analysis
from surfel.harness.report.escape import as_latex, as_markdown, as_spreadsheet_cell
from surfel.harness.report.tables import Table, tables


def save_tables(analysis: Analysis) -> None:
    found = tables(analysis)
    sections = [f"## {as_markdown(table.title)}\n\n{_plain(table, 'pipe', as_markdown)}" for table in found]
    write_text(analysis.folder / "report.md", "\n\n".join([f"# {as_markdown(analysis.title)}", *sections]) + "\n")
    preamble = r"% Needs \usepackage{booktabs, graphicx} and \usepackage[T1]{fontenc}."
    write_text(
        analysis.folder / "report.tex",
        "\n\n".join([preamble, *(_latex(analysis.title, table) for table in found)]) + "\n",
    )
    write_text(analysis.folder / "report.csv", _csv(analysis))


def as_text(table: Table) -> str:
    return _plain(table, "simple", str)


def _plain(table: Table, style: str, escape: Callable[[str], str]) -> str:
    # Only the columns of words hold users' text, and an interval's brackets read better unescaped.
    rows = [
        [cell.text if numeric else escape(cell.text) for cell, numeric in zip(line.cells, table.numeric, strict=True)]
        for line in table.lines
    ]
    alignment = ["right" if numeric else "left" for numeric in table.numeric]
    grid = tabulate(rows, list(map(escape, table.header)), style, disable_numparse=True, colalign=alignment)
    return "\n\n".join([grid, *map(escape, table.notes)])


def _latex(title: str, table: Table) -> str:
    def line(texts: list[str], italic: bool = False) -> str:
        # The braces keep a leading [ or * from being read as an argument of the line break before it.
        return " & ".join((r"\textit{%s}" if italic else "{%s}") % as_latex(text) for text in texts) + r" \\"

    caption = as_latex(" ".join([f"{title}. {table.title}.", *table.notes]))
    return "\n".join([
        r"\begin{table*}", r"\centering", rf"\caption{{{caption}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{''.join('r' if numeric else 'l' for numeric in table.numeric)}}}",
        r"\toprule", line(table.header), r"\midrule",
        *(line([cell.text for cell in each.cells], each.quoted) for each in table.lines),
        r"\bottomrule", r"\end{tabular}}", r"\end{table*}",
    ])  # fmt: skip


def _csv(analysis: Analysis) -> str:
    """Our own figures as numbers, one line for each row, scene and metric. The scene `mean` carries the verdict."""
    lines = []
    for row in analysis.rows:
        for metric in analysis.metrics:
            for name, scenes in [*((scene, [scene]) for scene in analysis.scenes), ("mean", analysis.scenes)]:
                mean = analysis.mean(row, scenes, metric)
                line = {
                    "row": as_spreadsheet_cell(row), "scene": as_spreadsheet_cell(name), "metric": metric,
                    "mean": mean.value, "sd": mean.deviation, "n": mean.seeds, "complete": mean.complete,
                    "mixed": mean.odd,
                }  # fmt: skip
                if scenes is analysis.scenes and metric == analysis.primary:
                    line |= {"verdict": analysis.verdict(row), "verdict_about": analysis.scope}
                    if effect := analysis.effects.get(row):
                        low, high = effect.interval
                        line |= {"difference": effect.difference, "low": low, "high": high, "needed": effect.needed}
                lines.append(line)
    return pd.DataFrame(lines).to_csv(index=False, float_format="%.6g", lineterminator="\n")

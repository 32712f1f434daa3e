"""A sweep's report as one HTML file that needs no network and no other file, with its figures beside it."""

from pathlib import Path

import matplotlib.style
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from surfel.harness.report.analysis import Analysis
from surfel.harness.report.formats import Table
from surfel.harness.report.outputs import Outputs
from surfel.harness.report.page import compare, curves, details, effects
from surfel.harness.report.page.section import STYLE, Section, row_colors
from surfel.harness.report.table import scene_of
from surfel.metrics.scores import COLOR_AT


def save_page(analysis: Analysis, tables: list[Table], outputs: Outputs, plugins: Path | None) -> Path:
    sections = [Section(x, analysis, outputs) for x in ("Effects", "Pictures", "Precision and recall", "Training")]
    # From the defaults, so that the user's matplotlibrc changes nothing.
    with matplotlib.style.context(["default", STYLE]):
        effects.draw(sections[0])
        gallery = compare.draw(sections[1], plugins)
        curves.draw_precision_and_recall(sections[2])
        curves.draw_training(sections[3])
    loader = FileSystemLoader(Path(__file__).parent)
    jinja = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    jinja.filters["number"] = {run: number for number, run in enumerate(analysis.results)}.__getitem__
    jinja.globals |= {"analysis": analysis, "details": details, "scene_of": scene_of, "folder": outputs.folder}
    jinja.globals |= {"colors": row_colors(analysis), "color_at": COLOR_AT}
    html = jinja.get_template("page.html").render(tables=tables, sections=sections, gallery=gallery)
    return outputs.write("report.html", html.encode())

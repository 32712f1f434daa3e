"""A sweep's report as one HTML file that needs no network, with its figures beside it."""

from pathlib import Path

import matplotlib.style
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from surfel.files import write_text
from surfel.harness.report.analysis import Analysis
from surfel.harness.report.page.curves import precision_and_recall, training
from surfel.harness.report.page.effects import effects
from surfel.harness.report.page.entries import read_entries
from surfel.harness.report.page.grids import grids
from surfel.harness.report.page.style import STYLE, row_colors
from surfel.harness.report.tables import tables


def save_page(analysis: Analysis) -> Path:
    entries = read_entries(analysis)
    # From the defaults, so that the user's matplotlibrc changes nothing.
    with matplotlib.style.context(["default", STYLE]):
        sections = [
            effects(analysis),
            grids(analysis, entries),
            precision_and_recall(analysis, entries),
            training(analysis, entries),
        ]
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["run_number"] = {entry.folder.name: number for number, entry in enumerate(entries)}.__getitem__
    html = environment.get_template("page.html").render(
        analysis=analysis,
        tables=tables(analysis),
        sections=sections,
        entries=entries,
        colors=row_colors(analysis),
    )
    page = analysis.folder / "report.html"
    write_text(page, html)
    return page

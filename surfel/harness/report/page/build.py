"""A sweep's report as one HTML file that needs no network, with its figures beside it."""

import textwrap
from pathlib import Path
from typing import Any

import matplotlib.style
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from surfel.harness.report.analysis import Analysis
from surfel.harness.report.formats import Table
from surfel.harness.report.outputs import Outputs
from surfel.harness.report.page import curves, effects, grids
from surfel.harness.report.page.section import STYLE, Section, row_colors
from surfel.harness.report.table import row_of, scene_of
from surfel.harness.store.result import CURVES, FILE, MESH, MODEL, Result
from surfel.harness.store.sweep import Run

MAX_VALUE = 160  # characters; a list of uncommitted files can be long, and every run repeats it


def save_page(analysis: Analysis, tables: list[Table], outputs: Outputs, plugins: Path | None) -> Path:
    sections = [Section(x, analysis, outputs) for x in ("Effects", "Pictures", "Precision and recall", "Training")]
    # From the defaults, so that the user's matplotlibrc changes nothing.
    with matplotlib.style.context(["default", STYLE]):
        effects.draw(sections[0])
        grids.draw(sections[1], plugins)
        curves.draw_precision_and_recall(sections[2])
        curves.draw_training(sections[3])
    loader = FileSystemLoader(Path(__file__).parent)
    jinja = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    jinja.filters["number"] = {run: number for number, run in enumerate(analysis.results)}.__getitem__
    jinja.globals |= {"row_of": row_of, "scene_of": scene_of, "facts": _facts, "colors": row_colors(analysis)}
    files = (FILE, "log.txt", CURVES, MODEL, MESH)
    html = jinja.get_template("page.html").render(analysis=analysis, tables=tables, sections=sections, files=files)
    return outputs.write("report.html", html.encode())


def _facts(run: Run, result: Result | None) -> dict[str, str]:
    facts = {"Folder": run.folder.name, "Overrides": " ".join(run.overrides)}
    if result:
        provenance = {key: value for key, value in result.provenance.items() if key not in ("overrides", "seed")}
        stages = provenance.pop("stages", {})
        facts |= {"Reason": result.reason or "", "Metrics": _text(result.metrics | {"surfels": result.surfels})}
        facts |= {"Seconds": _text(result.seconds), "Provenance": _text(provenance)}
        for name, stage in stages.items():
            facts[f"… but for {name}"] = _text({key: x for key, x in stage.items() if x != provenance.get(key)})
    return {heading: text for heading, text in facts.items() if text}


def _text(value: Any, separator: str = " · ") -> str:
    if isinstance(value, dict):
        return separator.join(f"{key} {_text(x, ', ')}" for key, x in value.items() if x not in (None, [], {}))
    if isinstance(value, list):
        return textwrap.shorten(", ".join(map(str, value)), MAX_VALUE, placeholder=" …")
    return f"{value:.5g}" if isinstance(value, float) else str(value)

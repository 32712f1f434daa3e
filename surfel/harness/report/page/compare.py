"""The part of the page on which two rows are set against each other and the truth: the data that compare.js shows."""

import base64
import io
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PIL import Image

from surfel.harness.report.analysis import Analysis
from surfel.harness.report.page.details import seed_of
from surfel.harness.report.page.section import Section
from surfel.harness.store.metrics import figures
from surfel.harness.store.result import MESH, MODEL
from surfel.harness.store.sweep import Run

if TYPE_CHECKING:
    from surfel.harness.report.page.gallery import Gallery


def draw(section: Section, plugins: Path | None) -> dict[str, Any] | None:
    """Also saves the figures of the same pictures. Returns None if there are no pictures."""
    analysis = section.analysis
    if not any(run.has(MESH) or run.has(MODEL) for run in analysis.done):
        section.note("No pictures: no finished run has its model or its mesh here.")
        return None
    from surfel.harness.report.page import gallery, grids  # they import torch

    galleries = [each for each in gallery.draw(section, plugins) if each.kinds]
    if not galleries:
        return None
    grids.draw(section, galleries)
    numbers: dict[bytes, int] = {}  # rows that compute the same share their pictures
    scenes = [_scene(analysis, each, numbers) for each in galleries]
    rows = [row for row in analysis.rows if any(row in each.rows for each in galleries)]
    first = analysis.baselines[rows[-1]] if analysis.baselines[rows[-1]] in rows else rows[0]
    pair = [first, next((row for row in reversed(rows) if row != first), None)]
    pictures = [base64.b64encode(picture).decode() for picture in numbers]
    return {"rows": rows, "pair": [row and rows.index(row) for row in pair], "scenes": scenes, "pictures": pictures}


def _scene(analysis: Analysis, gallery: "Gallery", numbers: dict[bytes, int]) -> dict[str, Any]:
    def numbered(by_view: dict[str, bytes]) -> list[int | None]:
        return [numbers.setdefault(by_view[x], len(numbers)) if x in by_view else None for x in gallery.views]

    rows = [
        {
            "name": row,
            "about": _about(analysis, gallery.runs[row]),
            "pictures": {kind: numbered(pictures.get(kind, {})) for kind in gallery.kinds},
        }
        for row, pictures in gallery.rows.items()
    ]
    photos = gallery.references["Photo"]
    return {
        "name": gallery.scene,
        "views": [
            {"name": f"{view} ({split})", "size": Image.open(io.BytesIO(photos[view])).size}
            for view, split in gallery.views.items()
        ],
        "kinds": gallery.kinds,
        "rows": rows,
        "references": {name: numbered(by_view) for name, by_view in gallery.references.items()},
        "error": {"white": gallery.white, "whiteIs": gallery.white_is, "unit": gallery.unit},
    }


def _about(analysis: Analysis, run: Run) -> str:
    """Its seed and its own figure, which is not the row's mean."""
    words = [seed_of(analysis, run)]
    if (value := figures(analysis.results[run]).get(analysis.primary)) is not None:
        metric = analysis.metrics[analysis.primary]
        words.append(f"{metric.heading} {value:{metric.form}}")
    return " · ".join(words)

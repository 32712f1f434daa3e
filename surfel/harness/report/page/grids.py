"""A figure for each scene that shows every row from one camera."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from surfel.harness.report.page.section import WIDTH, Section, row_colors, wrapped
from surfel.harness.report.table import row_of
from surfel.harness.store.result import MESH, MODEL
from surfel.metrics.scores import COLOR_AT

if TYPE_CHECKING:
    from surfel.harness.report.page.pictures import Pictures

MAX_ROWS = 8
MAX_BYTES = 2e9  # of models and meshes, past which no further scene is begun
REACH = max(COLOR_AT)  # of the colour scale, in F1 distances
ERROR_COLORS = LinearSegmentedColormap.from_list(
    "error", [(stop / REACH, (r / 255, g / 255, b / 255)) for stop, (r, g, b) in COLOR_AT.items()]
).with_extremes(bad="none")
HEADING, LABEL, COLOR_BAR, GAP = 0.25, 0.24, 0.55, 0.03  # inches


def draw(section: Section, plugins: Path | None) -> None:
    files = {run: [x for name in (MODEL, MESH) if (x := run.folder / name).is_file()] for run in section.analysis.done}
    if not any(files.values()):
        section.note("No pictures: no finished run has its model or its mesh here.")
        return
    from surfel.harness.report.page.pictures import Photographer  # it imports torch

    bytes_read = 0
    for scene, rows in section.by_scene_and_row(filter(files.get, files), MAX_ROWS).items():
        if bytes_read > MAX_BYTES:
            section.note(f"No pictures from {scene} on: the models and meshes are too large to read them all.")
            break
        photographer, lines = Photographer(section, plugins), []
        for first, *_ in rows.values():
            with section.optional(f"pictures of {scene}"):
                lines.append(photographer.take(first))
                bytes_read += sum(file.stat().st_size for file in files[first])
        if lines:
            section.add(f"grid_{scene}", _figure(lines, row_colors(section.analysis)), _caption(scene, lines))


def _caption(scene: str, lines: list["Pictures"]) -> str:
    caption = f"{scene}, from the camera of {lines[0].view_name}. Each row shows its first finished seed."
    if any(line.error is not None for line in lines):
        white = "the F1 distance" if any(line.threshold for line in lines) else "the median error"
        caption += (
            " The error is the distance from the mesh to the nearest point of the truth, before any masks cull the "
            f"mesh. White is {white}, and grey is outside the observed region. A hole shows no error."
        )
    return caption


def _white_at(lines: list["Pictures"]) -> float | None:
    """All rows share one scale, even if their benchmark has no F1 distance. None if no row has an error picture."""
    errors = [line.error[np.isfinite(line.error)] for line in lines if line.error is not None]
    if not errors:
        return None
    if threshold := next((line.threshold for line in lines if line.threshold), None):
        return threshold
    everywhere = np.concatenate(errors)
    return float(np.median(everywhere[everywhere > 0])) if everywhere.any() else 1


def _figure(lines: list["Pictures"], colors: dict[str, str]) -> Figure:
    kinds = list(dict.fromkeys(kind for line in sorted(lines, key=lambda x: -len(x.images)) for kind in line.images))
    white, unit = _white_at(lines), next((line.unit for line in lines if line.unit), "scene units")
    scale = Normalize(0, REACH * white) if white else None
    rows, columns, _ = lines[0].images["Photo"].shape
    pitch = WIDTH / max(len(kinds), 3)
    tile_height = (pitch - GAP) * min(rows / columns, 1)
    height = HEADING + len(lines) * (LABEL + tile_height) + (COLOR_BAR if scale else GAP)
    figure = Figure((WIDTH, height))
    inches = figure.dpi_scale_trans

    def box(column: int, bottom: float, tall: float) -> tuple[float, float, float, float]:
        return (column * pitch + GAP / 2) / WIDTH, bottom / height, (pitch - GAP) / WIDTH, tall / height

    for column, kind in enumerate(kinds):
        figure.text((column + 0.5) * pitch, height - 0.18, kind, ha="center", fontweight="bold", transform=inches)
    for place, line in enumerate(lines):
        top = height - HEADING - LABEL - place * (LABEL + tile_height)
        figure.add_artist(Rectangle((GAP, top + 0.05), 0.11, 0.11, color=colors[row_of(line.run)], transform=inches))
        label = f"{wrapped(row_of(line.run), 120, lines=1)} (seed {line.run.config['seed']})"
        figure.text(0.2, top + 0.06, label, transform=inches)
        for kind, image in line.images.items():
            axes = figure.add_axes(box(kinds.index(kind), top - tile_height, tile_height))
            axes.set_axis_off()
            axes.imshow(image, interpolation="none")
            if kind == "Error" and line.error is not None:
                colored = axes.imshow(line.error, ERROR_COLORS, scale, interpolation="none")
    if white:
        bar = figure.add_axes(box(kinds.index("Error"), COLOR_BAR - 0.16, 0.1))
        label, ticks = f"Distance to the truth ({unit})", [0, white, 2 * white]
        figure.colorbar(colored, bar, orientation="horizontal", extend="max", label=label, ticks=ticks, format="%.3g")
    return figure

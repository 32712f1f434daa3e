"""A figure for each scene that shows the truth and the rows from one camera. The page has the same pictures, larger."""

import io

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from PIL import Image

from surfel.harness.report.page.details import seed_of
from surfel.harness.report.page.gallery import FIGURE_ROWS, FIGURE_SCENES, KINDS, Gallery
from surfel.harness.report.page.section import COLUMN, Section, wrapped
from surfel.metrics.scores import COLOR_AT

SIDE, DPI = 360, 450  # pixels, of a picture's longer side; and enough dots to keep them
REACH = max(COLOR_AT)  # of the colour scale, in multiples of its white
ERROR_COLORS = LinearSegmentedColormap.from_list(
    "error", [(stop / REACH, (r / 255, g / 255, b / 255)) for stop, (r, g, b) in COLOR_AT.items()]
)
LABEL, COLOR_BAR, GAP = 0.15, 0.48, 0.02  # inches
LABEL_CHARACTERS = 44


def draw(section: Section, galleries: list[Gallery]) -> None:
    for gallery in galleries[:FIGURE_SCENES]:
        section.save(f"grid_{gallery.scene}", _figure(section, gallery), DPI)


def _figure(section: Section, gallery: Gallery) -> Figure:
    view = next(iter(gallery.views))
    rows = {row: gallery.rows[row] for row in list(gallery.runs)[:FIGURE_ROWS] if row in gallery.rows}
    kinds = [kind for kind in KINDS if any(view in pictures.get(kind, {}) for pictures in rows.values())]
    pitch = COLUMN / max(len(kinds), 2)
    photo = _decoded(gallery.references["Photo"][view])
    tile_height = (pitch - GAP) * photo.shape[0] / photo.shape[1]
    height = LABEL + (1 + len(rows)) * (LABEL + tile_height) + (COLOR_BAR if "Error" in kinds else GAP)
    figure = Figure((COLUMN, height))
    sheet = figure.add_axes((0, 0, 1, 1), xlim=(0, COLUMN), ylim=(0, height), autoscale_on=False)  # in inches
    sheet.set_axis_off()

    def write(text: str, left: float, bottom: float, **style: str) -> None:
        sheet.text(left, bottom + 0.04, text, style)

    def show(picture: bytes, column: int, top: float) -> None:
        extent = column * pitch + GAP / 2, (column + 1) * pitch - GAP / 2, top - tile_height, top
        sheet.imshow(_decoded(picture), interpolation="none", extent=extent)

    top = height - LABEL
    for column, name in enumerate(sorted(gallery.references, reverse=True)):  # the truth stands above the meshes
        write(name, (column + 0.5) * pitch, top, ha="center", weight="bold")
        show(gallery.references[name][view], column, top)
    top -= tile_height + LABEL
    for column, kind in enumerate(kinds):
        write(kind, (column + 0.5) * pitch, top, ha="center", weight="bold")
    for row, pictures in rows.items():
        top -= LABEL
        write(f"{wrapped(row, LABEL_CHARACTERS, lines=1)} ({seed_of(section.analysis, gallery.runs[row])})", GAP, top)
        for column, kind in enumerate(kinds):
            if view in pictures.get(kind, {}):
                show(pictures[kind][view], column, top)
        top -= tile_height

    if "Error" in kinds and gallery.white:
        bar = figure.add_axes((0.2, (COLOR_BAR - 0.11) / height, 0.6, 0.06 / height))
        scale = ScalarMappable(Normalize(0, REACH * gallery.white), ERROR_COLORS)
        label, ticks = f"Distance to the truth ({gallery.unit})", gallery.white * np.arange(REACH + 1)
        figure.colorbar(scale, bar, orientation="horizontal", extend="max", label=label, ticks=ticks, format="%.3g")
    return figure


def _decoded(picture: bytes) -> np.ndarray:
    image = Image.open(io.BytesIO(picture)).convert("RGB")
    image.thumbnail((SIDE, SIDE), Image.Resampling.LANCZOS)
    return np.asarray(image)

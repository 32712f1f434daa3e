"""A part of the page, with its figures and a line for each thing that it leaves out, and the style of all figures."""

import base64
import io
import textwrap
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import cycle
from pathlib import Path
from typing import Any

from matplotlib import colormaps
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from PIL import Image

from surfel.errors import SurfelError
from surfel.harness.report.analysis import Analysis
from surfel.harness.report.outputs import Outputs
from surfel.harness.store.sweep import Run, file_name

COLUMN, TWO_COLUMNS = 3.25, 6.9  # inches, of a paper
DPI = 300
MAX_SCENES, MAX_NOTE = 4, 300
STYLE: dict[str, Any] = {
    "text.parse_math": False,  # names are the user's
    "font.size": 7,
    "axes.titlesize": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "0.6",
    "grid.color": "0.92",
    "lines.linewidth": 0.9,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # journals refuse the default, Type 3
}
BASELINE_COLOR = "#222222"
PALETTE = [to_hex(colormaps["tab20"](index)) for index in [*range(0, 20, 2), *range(1, 20, 2)]]  # strong ones first


@dataclass
class Section:
    title: str
    analysis: Analysis
    outputs: Outputs
    figures: list[dict[str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(self, name: str, figure: Figure, caption: str) -> None:
        """Saves the figure, and keeps a copy for the page that is a fraction of the PNG's size."""
        png, pdf = self.save(name, figure)
        Image.open(png).convert("RGB").save(webp := io.BytesIO(), "WEBP", quality=85, method=1)
        shown = {"caption": caption, "webp": base64.b64encode(webp.getvalue()).decode()}
        self.figures.append(shown | {"pdf": f"{pdf.parent.name}/{pdf.name}", "inches": f"{figure.get_figwidth():g}"})

    def save(self, name: str, figure: Figure, dpi: int = DPI) -> tuple[Path, Path]:
        """Returns its PNG and its PDF."""
        figure.savefig(png := io.BytesIO(), format="png", dpi=dpi, pil_kwargs={"compress_level": 3})
        figure.set_layout_engine("none")  # it is laid out now, which takes as long as drawing
        figure.savefig(pdf := io.BytesIO(), format="pdf", metadata={"CreationDate": None})
        stem = f"figures/{file_name(name)}"
        return self.outputs.write(f"{stem}.png", png.getvalue()), self.outputs.write(f"{stem}.pdf", pdf.getvalue())

    def note(self, text: str) -> None:
        # The page may be sent to others, or archived.
        text = textwrap.shorten(text.replace(f"{self.outputs.folder}/", ""), MAX_NOTE, placeholder=" …")
        self.notes += [text] * (text not in self.notes)

    def capped(self, names: list[str], most: int, plural: str) -> list[str]:
        if len(names) > most:
            self.note(f"Only the first {most} of the {len(names)} {plural} are drawn, to keep the page small.")
        return names[:most]

    def by_scene_and_row(self, runs: Iterable[Run], most_rows: int) -> dict[str, dict[str, list[Run]]]:
        """As many of `runs` as a figure has room for. A row that lacks a scene is absent from it."""
        analysis, having = self.analysis, set(runs)
        rows = self.capped([row for row in row_colors(analysis) if having & {*analysis.runs(row)}], most_rows, "rows")
        found = {
            scene: {row: own for row in rows if (own := [run for run in analysis.runs(row, [scene]) if run in having])}
            for scene in analysis.scenes
        }
        return {scene: found[scene] for scene in self.capped([x for x in found if found[x]], MAX_SCENES, "scenes")}

    @contextmanager
    def optional(self, what: str) -> Iterator[None]:
        """A fault in the block's inputs becomes a note, and the page goes on without `what`."""
        try:
            yield
        except (SurfelError, OSError) as error:
            self.note(f"No {what}: {error}")


def row_colors(analysis: Analysis) -> dict[str, str]:
    """Baselines come first, so that no cap on the rows drops them."""
    rows = sorted(analysis.rows, key=lambda row: analysis.baselines[row] != row)
    return dict.fromkeys(rows[:1], BASELINE_COLOR) | dict(zip(rows[1:], cycle(PALETTE)))


def wrapped(name: str, width: int, lines: int = 2) -> str:
    return textwrap.fill(name, width, max_lines=lines, placeholder="…")

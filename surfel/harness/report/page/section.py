"""A part of the page: its figures, and a line for each thing that it leaves out."""

import base64
import io
import textwrap
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image

from surfel.errors import SurfelError
from surfel.files import replacing
from surfel.harness.report.page.style import DPI
from surfel.harness.store.sweep import file_name

FIGURES = "figures"
MAX_NOTE = 300


@dataclass(frozen=True)
class Plate:
    stem: str  # of its PDF and PNG, relative to the page
    caption: str
    webp: str  # in base 64


@dataclass
class Section:
    title: str
    folder: Path  # the page's
    plates: list[Plate] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(self, name: str, figure: Figure, caption: str) -> None:
        """Saves the figure, and keeps a copy for the page that is a fraction of the PNG's size."""
        stem, webp = f"{FIGURES}/{file_name(name)}", io.BytesIO()
        with replacing(self.folder / f"{stem}.png") as png:
            figure.savefig(png, dpi=DPI)
            with Image.open(png) as image:
                image.convert("RGB").save(webp, "WEBP", quality=85, method=1)
        figure.set_layout_engine("none")  # it is laid out now, which takes as long as drawing
        with replacing(self.folder / f"{stem}.pdf") as pdf:
            figure.savefig(pdf, metadata={"CreationDate": None})
        self.plates.append(Plate(stem, caption, base64.b64encode(webp.getvalue()).decode()))

    def note(self, text: str) -> None:
        if (line := textwrap.shorten(text, MAX_NOTE, placeholder=" …")) not in self.notes:
            self.notes.append(line)

    def capped(self, names: Iterable[str], most: int, plural: str) -> list[str]:
        distinct = list(dict.fromkeys(names))
        if len(distinct) > most:
            self.note(f"Only the first {most} of the {len(distinct)} {plural} are drawn, to keep the page small.")
        return distinct[:most]

    @contextmanager
    def optional(self, what: str) -> Iterator[None]:
        """A fault in the block's inputs becomes a note, and the page goes on without `what`."""
        try:
            yield
        except (SurfelError, OSError) as error:
            self.note(f"No {what}: {error}")

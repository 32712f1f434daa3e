"""What the stages of one run read. Each is loaded once, and only if a stage asks for it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from surfel import ply
from surfel.backend import choose_device
from surfel.data.frame import SceneFrame
from surfel.data.layout import open_layout
from surfel.data.layouts.base import Shot
from surfel.data.load import load_benchmark_view, load_outline, load_scene, load_view
from surfel.data.outline import Outline
from surfel.data.recognise import open_capture
from surfel.errors import SurfelError
from surfel.raster.maps import Maps
from surfel.raster.native import render
from surfel.scene import Scene, View
from surfel.surfels import Surfels

if TYPE_CHECKING:
    from surfel.harness.config import RunSettings


_POSES, _FILTER = "surfel poses ", "surfel filter variance "  # each starts a comment in surfels.ply


def load(settings: "RunSettings") -> Scene:
    return Inputs(settings, Path()).scene


def _sample(shots: list[Shot]) -> Shot:
    return next((shot for shot in shots if shot.held_out), shots[0])  # a holdout starts with the first


@dataclass
class Inputs:
    """The files are in the input's coordinates. `scene`, `surfels` and `render` are in `frame`."""

    settings: "RunSettings"
    surfels_file: Path
    mesh_file: Path | None = None  # None if the run has no mesh stage

    @cached_property
    def device(self) -> torch.device:
        return choose_device(self.settings.device)

    @cached_property
    def scene(self) -> Scene:
        data, background = self.settings.data, self.settings.train.background_color
        if self.outline:
            return load_outline(self.outline, data.downscale, data.max_pixels, data.holdout, background)
        return load_scene(
            data.folder, data.downscale, photos=data.photos, holdout=data.holdout, background=background,
            max_pixels=data.max_pixels,
        )  # fmt: skip

    @cached_property
    def frame(self) -> SceneFrame:
        """That of `scene`, without loading its photos."""
        return self.outline.frame if self.outline else SceneFrame()

    @cached_property
    def sample_view(self) -> View:
        """The first of `scene`'s test views, or else its first view. No other photo is loaded."""
        data = self.settings.data
        options = data.downscale, data.max_pixels, self.settings.train.background_color
        if self.outline:
            return load_view(self.outline, _sample(self.outline.shots), *options)
        layout = open_layout(data.folder, data.photos)
        return load_benchmark_view(layout, _sample(layout.shots()), *options)

    @cached_property
    def surfels(self) -> Surfels:
        surfels = Surfels.load(self.surfels_file, torch.float64)
        comments, variance = ply.read_comments(self.surfels_file), self.settings.raster.filter_variance
        for line in comments:
            if line.startswith(_FILTER) and line != f"{_FILTER}{variance}" and self._has_filter:
                raise SurfelError(
                    f"{self.surfels_file} was trained with raster.filter_variance={line.removeprefix(_FILTER)}, and "
                    f"would be drawn with {variance}. Name the recipe that trained it, as in recipe=best."
                )
        stamps = [line for line in comments if line.startswith(_POSES)]
        if self._stamp and stamps and self._stamp not in stamps:
            raise SurfelError(
                f"{self.surfels_file} was trained on other poses than {self.settings.data.folder} has now: "
                "it was posed again since. Run the training again."
            )
        return self.frame.surfels_from_input(surfels).to(self.device)

    @cached_property
    def outline(self) -> Outline | None:
        """A user's own scene without its pixels. A benchmark has none."""
        data = self.settings.data
        return Outline.of(open_capture(data.folder, data.photos), data.object) if data.kind == "folder" else None

    @cached_property
    def _stamp(self) -> str:
        """Poses that we found set the coordinates, so a model fits only those that it was trained on."""
        poses = self.outline.capture.poses_digest() if self.outline else None
        return _POSES + poses if poses else ""

    @property
    def _has_filter(self) -> bool:
        return self.settings.train.primitive == "surfel" and self.settings.raster.projection == "exact"

    def save_surfels(self, surfels: Surfels, path: Path) -> None:
        comments = [self._stamp, f"{_FILTER}{self.settings.raster.filter_variance}" if self._has_filter else ""]
        self.frame.surfels_to_input(surfels).save(path, "\n".join(filter(None, comments)))

    @torch.no_grad()
    def render(self, view: View, surfels: Surfels | None = None, **options: Any) -> Maps:
        """As the run's settings draw it."""
        options = {"background": self.settings.train.background_color, "raster": self.settings.raster, **options}
        return render(self.surfels if surfels is None else surfels, view.camera, distortion="none", **options)

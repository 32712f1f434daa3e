"""What the stages of one run read. Each is loaded once, and only if a stage asks for it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from surfel.backend import choose_device
from surfel.data.frame import SceneFrame
from surfel.data.load import load_scene
from surfel.raster.maps import Maps
from surfel.raster.native import render
from surfel.scene import Scene, View
from surfel.surfels import Surfels

if TYPE_CHECKING:
    from surfel.harness.config import RunSettings


def load(settings: "RunSettings") -> Scene:
    data, background = settings.data, settings.train.background_color
    return load_scene(data.folder, data.downscale, photos=data.photos, holdout=data.holdout, background=background)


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
        return load(self.settings)

    @cached_property
    def frame(self) -> SceneFrame:
        """That of `scene`, without loading its photos."""
        return SceneFrame()

    @cached_property
    def surfels(self) -> Surfels:
        return self.frame.surfels_from_input(Surfels.load(self.surfels_file, torch.float64)).to(self.device)

    @torch.no_grad()
    def render(self, view: View, surfels: Surfels | None = None, **options: Any) -> Maps:
        """As the run's settings draw it."""
        options = {"background": self.settings.train.background_color, "raster": self.settings.raster, **options}
        return render(self.surfels if surfels is None else surfels, view.camera, distortion="none", **options)

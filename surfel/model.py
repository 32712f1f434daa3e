"""A trained scene: its surfels, the frame that they are in, and what its parts have learned."""

from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from surfel.backend import choose_device
from surfel.camera import Camera
from surfel.errors import SurfelError
from surfel.files import replacing
from surfel.frame import SceneFrame
from surfel.header import Header
from surfel.raster.maps import Maps
from surfel.raster.native import render
from surfel.scene import Scene, View
from surfel.settings import Settings
from surfel.surfels import BACKDROP, Surfels

LEARNED_FORMAT = 1


@dataclass(frozen=True, eq=False)
class Model:
    """What training gives. Its surfels are in the frame of the scene's cameras, and its file in the input's."""

    surfels: Surfels
    frame: SceneFrame
    poses: str | None = None  # the digest of the poses that set the input's coordinates, where we found them
    learned: dict[str, Tensor] = field(default_factory=dict)  # each loss's `state_dict`, as `loss.NAME.KEY`

    @classmethod
    def of(cls, surfels: Surfels, scene: Scene, settings: Settings, learned: dict[str, Tensor]) -> Self:
        drawn = replace(surfels, raster=settings.raster, background=settings.train.background_color)
        return cls(drawn, scene.frame, scene.poses, learned)

    @classmethod
    def load(cls, path: str | PathLike[str], scene: Scene, settings: Settings) -> Self:
        """Reads a PLY file into the scene's frame, to be drawn as the settings say."""
        file = Path(path)
        header, variance = Header.read(file), settings.raster.filter_variance
        if header.filter_variance not in (None, variance) and not header.raster and file != settings.init:
            raise SurfelError(
                f"{file} was trained with raster.filter_variance={header.filter_variance}, and would be drawn with "
                f"{variance}. Name the recipe that trained it, as in recipe=best."
            )
        if scene.poses and header.poses not in (None, scene.poses):
            raise SurfelError(
                f"{file} was trained on other poses than {settings.data.folder} has now: it was posed again since. "
                "Run the training again."
            )
        surfels = scene.frame.surfels_from_input(Surfels.load(file, torch.float64)).to(choose_device(settings.device))
        learned = {}
        if learned_file(file).is_file():
            with np.load(learned_file(file), allow_pickle=False) as arrays:
                learned = {name: torch.from_numpy(values) for name, values in arrays.items()}
            if learned.pop("format", None) != LEARNED_FORMAT:
                raise SurfelError(f"{learned_file(file)} is not of format {LEARNED_FORMAT}.")
        return cls.of(surfels, scene, settings, learned)

    def save(self, path: str | PathLike[str]) -> None:
        """Writes the surfels as a PLY file and, if its losses learned anything, that as NAME.learned.npz beside it."""
        self.frame.surfels_to_input(self.surfels).save(path, self.poses)
        if self.learned:
            arrays: Any = {
                name: (each.float() if each.dtype == torch.bfloat16 else each).cpu()
                for name, each in self.learned.items()
            }
            with replacing(learned_file(Path(path))) as temporary:
                np.savez(temporary, format=LEARNED_FORMAT, **arrays)

    def without_backdrop(self) -> Self:
        """Only the surfels that stand for surfaces. It is the same object if it has never had a backdrop."""
        if BACKDROP not in self.surfels.extras:
            return self
        return replace(self, surfels=self.surfels[self.surfels.extras[BACKDROP].flatten() < 0.5])

    @torch.no_grad()
    def render(self, view: View | Camera, **options: Any) -> Maps:
        """Draws it from one of the scene's views or any camera in that frame. The options are `surfel.render`'s."""
        return render(
            self.surfels, view if isinstance(view, Camera) else view.camera, **{"distortion": "none", **options}
        )


def learned_file(model: Path) -> Path:
    return model.with_suffix(".learned.npz")

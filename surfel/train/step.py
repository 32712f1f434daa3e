"""What a loss or a strategy is shown at each step."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import torch
from torch import Tensor

from surfel.camera import Camera
from surfel.errors import SurfelError
from surfel.losses.fused import MapGradients
from surfel.losses.masking import detached
from surfel.raster.maps import Maps
from surfel.surfels import Surfels
from surfel.train.adam import Adam
from surfel.train.photos import TrainingPhotos
from surfel.train.randomness import Purpose, seed_of


@dataclass(eq=False)
class TrainingView:
    """A training view, with its tensors on the training's device."""

    index: int  # in `scene.views`
    name: str
    camera: Camera
    _photos: TrainingPhotos
    _priors: dict[str, list[Tensor]]
    _all: list["TrainingView"] = field(repr=False)

    @classmethod
    def all_of(cls, photos: TrainingPhotos, priors: dict[str, list[Tensor]]) -> list["TrainingView"]:
        views: list[TrainingView] = []
        views += (
            cls(index, view.name, view.camera, photos, priors, views) for index, view in enumerate(photos.scene.views)
        )
        return views

    @property
    def pixels(self) -> Tensor:
        """The photo as (H, W, 3) uint8."""
        return self._photos.images[self.index]

    @property
    def photo(self) -> Tensor:
        """The photo as (H, W, 3), from 0 to 1."""
        return self.pixels / 255

    @property
    def valid(self) -> Tensor | None:
        """(H, W) bool: false on the pixels to ignore, where the photo and the priors are 0. None if all count."""
        return self._photos.valid(self.index)

    @property
    def priors(self) -> dict[str, Tensor]:
        """The loss's own maps of this photo, each (H, W) or (H, W, C) float32."""
        return {name: maps[self.index] for name, maps in self._priors.items()}


@dataclass(eq=False)
class Step:
    """One step of training."""

    number: int  # from 1
    view: TrainingView
    maps: Maps  # of `view`
    optimizer: Adam  # through which a strategy adds and removes surfels
    gradients: MapGradients  # by `maps`, for a loss that finds its own with no autograd
    _draw: Callable[..., Maps]
    _seed: int
    screen_gradients: Tensor = field(init=False)  # (N, 2): how the losses pull each surfel across the image

    @property
    def surfels(self) -> Surfels:
        """The parameters being trained."""
        return self.optimizer.surfels

    @property
    def neighbours(self) -> list[TrainingView]:
        """The other views that see what this one does from a useful angle, best first."""
        return [*map(self.view._all.__getitem__, self.view._photos.neighbours[self.view.index])]

    @cached_property
    def random(self) -> torch.Generator:
        """A generator on the CPU that depends only on the run's seed and the step."""
        return torch.Generator().manual_seed(seed_of(self._seed, Purpose.PARTS, self.number))

    def render(self, view: TrainingView | Camera, features: Tensor | None = None) -> Maps:
        """Renders another view or camera, differentiably. It does not add to `screen_gradients`."""
        if isinstance(view, Camera):
            return self._draw(self.number, view, features)
        maps = self._draw(self.number, view.camera, features)
        if (valid := view.valid) is not None:
            vars(maps).update({name: detached(each, valid) for name, each in vars(maps).items() if each.requires_grad})
        return maps

    def add_screen_gradients(self, totals: Tensor) -> None:
        """To each visible surfel's row of `totals`, (N, 2), adds the length of its screen gradient, and 1."""
        workspace = self.gradients.workspace
        if totals.dtype != torch.float32 or totals.device != self.screen_gradients.device:
            raise SurfelError("The totals of the screen gradients must be float32, and on the surfels' device.")
        workspace.kernels.update_statistics(workspace, self.screen_gradients, self.maps.radii, totals)

"""What a loss or a strategy is shown at each step."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from surfel.backend import Workspace
from surfel.camera import Camera
from surfel.raster.maps import Maps
from surfel.surfels import Surfels
from surfel.train.adam import Adam
from surfel.train.photos import TrainingPhotos
from surfel.train.randomness import Purpose, generator


@dataclass(eq=False)
class TrainingView:
    """A training view, with its tensors on the training's device."""

    index: int  # in `scene.views`
    _photos: TrainingPhotos
    _priors: dict[str, list[Tensor]]

    @property
    def name(self) -> str:
        return self._photos.scene.views[self.index].name

    @property
    def camera(self) -> Camera:
        return self._photos.scene.views[self.index].camera

    @cached_property
    def pixels(self) -> Tensor:
        """The photo as (H, W, 3) uint8."""
        return self._photos.images[self.index]

    @property
    def photo(self) -> Tensor:
        """The photo as (H, W, 3), from 0 to 1."""
        return self.pixels / 255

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
    screen: Tensor  # (N, 2): after the backward pass, its `grad` is how the losses pull each surfel across the image
    _draw: Callable[..., Maps]
    _seed: int

    @property
    def surfels(self) -> Surfels:
        """The parameters being trained."""
        return self.optimizer.surfels

    @cached_property
    def neighbours(self) -> list[TrainingView]:
        """The other views that look the same way, nearest first."""
        photos, priors = self.view._photos, self.view._priors
        return [TrainingView(index, photos, priors) for index in photos.neighbours[self.view.index]]

    @cached_property
    def random(self) -> torch.Generator:
        """A generator on the CPU that depends only on the run's seed and the step."""
        return torch.Generator().manual_seed(int(generator(self._seed, Purpose.PARTS, self.number).integers(2**63)))

    def render(self, view: TrainingView | Camera, features: Tensor | None = None) -> Maps:
        """Renders another view or camera, differentiably. It does not add to the gradient of `screen`."""
        camera = view if isinstance(view, Camera) else view.camera
        return self._draw(self.surfels, camera, distortion="none", features=features)

    def add_screen_gradients(self, totals: Tensor) -> None:
        """To each visible surfel's row of `totals`, (N, 2), adds the length of its screen gradient, and 1."""
        assert self.screen.grad is not None
        workspace = Workspace(totals.device)
        workspace.kernels.update_statistics(workspace, self.screen.grad.contiguous(), self.maps.radii, totals)

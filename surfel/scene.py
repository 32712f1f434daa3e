"""Posed photos and starting points: what every loader returns and the trainer takes."""

from dataclasses import dataclass

import torch
from torch import Tensor

from surfel.camera import Camera


@dataclass(frozen=True, eq=False)
class View:
    name: str
    camera: Camera
    image: Tensor  # (H, W, 3) uint8
    mask: Tensor | None = None  # (H, W) bool, true on the object. Fusion uses it; training does not.


@dataclass(frozen=True, eq=False)
class Scene:
    views: tuple[View, ...]  # for training
    points: Tensor  # (P, 3) float32
    point_colors: Tensor  # (P, 3) uint8
    test_views: tuple[View, ...] = ()  # held out

    @property
    def extent(self) -> float:
        """1.1 times the training cameras' greatest distance from their mean. Rates and size limits scale with it."""
        centres = torch.stack([view.camera.centre for view in self.views])
        return 1.1 * float((centres - centres.mean(0)).norm(dim=1).max())

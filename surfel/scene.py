"""Posed photos and starting points: what every loader returns and the trainer takes."""

import math
from dataclasses import dataclass, field

import torch
from torch import Tensor

from surfel.camera import Camera
from surfel.data.frame import SceneFrame


@dataclass(frozen=True, eq=False)
class View:
    name: str
    camera: Camera
    image: Tensor  # (H, W, 3) uint8
    mask: Tensor | None = None  # (H, W) bool, false on the background or on pixels to ignore


@dataclass(frozen=True, eq=False)
class Scene:
    views: tuple[View, ...]  # for training
    points: Tensor  # (P, 3) float32
    point_colors: Tensor  # (P, 3) uint8
    test_views: tuple[View, ...] = ()  # held out
    frame: SceneFrame = field(default_factory=SceneFrame)  # the cameras and points are in it
    is_object: bool = False  # every view has a mask, and its image shows the background colour outside it
    extent_limits: tuple[float, float] = (0, math.inf)

    @property
    def extent(self) -> float:
        """1.1 times the training cameras' greatest distance from their mean. Rates and size limits scale with it."""
        centres = torch.stack([view.camera.centre for view in self.views])
        least, most = self.extent_limits
        return min(max(1.1 * float((centres - centres.mean(0)).norm(dim=1).max()), least), most)

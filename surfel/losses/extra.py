"""Loss terms from outside the trainer, and what they are shown at each step."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import torch
from torch import Tensor

from surfel.camera import Camera
from surfel.raster.maps import Maps
from surfel.surfels import Surfels


@dataclass(frozen=True, eq=False)
class Shot:
    """A training view, with its tensors on the training's device."""

    name: str
    camera: Camera
    fetch_pixels: Callable[[], Tensor]  # the photo may be on the host until it is asked for
    priors: dict[str, Tensor]  # (H, W) or (H, W, C) float32

    @cached_property
    def pixels(self) -> Tensor:
        """(H, W, 3) uint8."""
        return self.fetch_pixels()

    @property
    def photo(self) -> Tensor:
        """(H, W, 3), from 0 to 1."""
        return self.pixels / 255


@dataclass(frozen=True, eq=False)
class Step:
    number: int  # from 1
    surfels: Surfels
    view: Shot
    maps: Maps  # of `view`, with depths and normals
    neighbours: list[Shot]  # the other views that look the same way, nearest first
    render: Callable[[Shot], Maps]  # differentiable
    seed: int

    @cached_property
    def random(self) -> torch.Generator:
        """On the CPU. It depends only on the run's seed and the step, so a resumed run draws the same."""
        return torch.Generator().manual_seed(self.seed)


@dataclass(frozen=True, eq=False)
class ExtraLoss:
    function: Callable[[Step], Tensor]
    weight: float
    after: int
    priors: dict[str, list[Tensor]] = field(default_factory=dict)  # each has a map for every view, on the device

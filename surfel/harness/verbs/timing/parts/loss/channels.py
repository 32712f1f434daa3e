"""The least that a user's loss on feature channels does: it has them rendered, and gives each pixel's a gradient."""

import torch
from torch import Tensor

from surfel.scene import Scene
from surfel.surfels import Surfels
from surfel.train.step import Step


class Loss:
    def __init__(self, scene: Scene, count: int) -> None:
        self.count = count

    def extras(self, surfels: Surfels) -> dict[str, Tensor]:
        return {"channels": torch.ones(len(surfels), self.count)}

    def features(self, surfels: Surfels) -> Tensor:
        return surfels.extras["channels"]

    def __call__(self, step: Step) -> Tensor:
        return step.maps.features.mean()

"""What a renderer returns."""

import torch
from torch import Tensor

from surfel.errors import SurfelError
from surfel.settings import DepthKind

NEAR = 0.2  # hits closer than this are skipped, and NDC depth starts here


class Maps:
    """Per-pixel sums over the hits of each ray, with blend weights w. Depths are camera z.

    A pixel with no hit is 0 in every map but the colour. A map that the render was told to skip raises when read.
    """

    color: Tensor  # (H, W, 3): Σ w c, over the background; not clamped
    alpha: Tensor  # (H, W): Σ w
    depth_sum: Tensor  # (H, W): Σ w z
    normal: Tensor  # (H, W, 3): Σ w n, in camera space, facing the camera
    median_depth: Tensor  # (H, W): z of the last hit that more than half the light reaches
    distortion: Tensor  # (H, W): each pair of hits counted once
    hits: Tensor  # (H, W): how many surfels count. Only the L1 distortion finds it
    features: Tensor  # (H, W, C): Σ w f for the values given as `features`, over no background
    radii: Tensor  # (N,) int32: each surfel's screen radius in pixels, 0 if it is out of view

    def __init__(self, **maps: Tensor | None) -> None:
        vars(self).update({name: value for name, value in maps.items() if value is not None})

    def __getattr__(self, name: str) -> Tensor:
        if name in Maps.__annotations__:
            raise SurfelError(f"{name} was not rendered: see render's `geometry`, `distortion` and `features`.")
        raise AttributeError(f"'Maps' object has no attribute {name!r}")

    @property
    def expected_depth(self) -> Tensor:
        """(H, W): Σ w z / Σ w."""
        return self.depth_sum / torch.where(self.alpha > 0, self.alpha, 1)

    def depth(self, kind: DepthKind) -> Tensor:
        return self.median_depth if kind == "median" else self.expected_depth

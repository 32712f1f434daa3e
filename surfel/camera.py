"""The one camera model: a pinhole in COLMAP's conventions."""

from dataclasses import dataclass
from functools import cached_property

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from surfel.errors import SurfelError

MAX_IMAGE_SIDE = 16384


@dataclass(frozen=True, eq=False, init=False)
class Camera:
    """x right, y down, z forward; the first pixel's centre is at (0.5, 0.5).

    The matrices are kept as float64 on the host. They take no gradient.
    """

    intrinsics: Tensor  # (3, 3), pixels
    world_to_camera: Tensor  # (4, 4), rigid
    width: int
    height: int

    def __init__(
        self, intrinsics: Tensor | ArrayLike, world_to_camera: Tensor | ArrayLike, width: int, height: int
    ) -> None:
        object.__setattr__(self, "intrinsics", _matrix("intrinsics", intrinsics, 3))
        object.__setattr__(self, "world_to_camera", _matrix("world_to_camera", world_to_camera, 4))
        object.__setattr__(self, "width", int(width))
        object.__setattr__(self, "height", int(height))
        self._check()

    def _check(self) -> None:
        if not (0 < self.width <= MAX_IMAGE_SIDE and 0 < self.height <= MAX_IMAGE_SIDE):
            raise SurfelError(f"Image sides must be 1 to {MAX_IMAGE_SIDE} pixels, not {self.width}x{self.height}.")
        fx, fy, cx, cy = self.pinhole
        plain = self.intrinsics.new_tensor([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
        if min(fx, fy) <= 0 or not torch.allclose(self.intrinsics, plain, atol=1e-3):
            raise SurfelError("intrinsics must be [[fx, 0, cx], [0, fy, cy], [0, 0, 1]] with positive fx and fy.")
        rotation = self.world_to_camera[:3, :3]
        rigid = torch.allclose(rotation @ rotation.T, torch.eye(3).double(), atol=1e-3) and rotation.det() > 0
        if not rigid or not torch.allclose(self.world_to_camera[3], rotation.new_tensor([0, 0, 0, 1]), atol=1e-6):
            raise SurfelError("world_to_camera must be a rotation and a translation, with (0, 0, 0, 1) as last row.")

    @cached_property
    def pinhole(self) -> tuple[float, float, float, float]:
        """fx, fy, cx, cy."""
        (fx, _, cx), (_, fy, cy), _ = self.intrinsics.tolist()
        return fx, fy, cx, cy

    @cached_property
    def centre(self) -> Tensor:
        """(3,), in world coordinates."""
        return -self.world_to_camera[:3, :3].T @ self.world_to_camera[:3, 3]

    @cached_property
    def flat(self) -> list[float]:
        """What the kernels read: the rotation by rows, the translation, the centre and the pinhole."""
        rotation, translation = self.world_to_camera[:3, :3], self.world_to_camera[:3, 3]
        return [*rotation.flatten().tolist(), *translation.tolist(), *self.centre.tolist(), *self.pinhole]

    def unproject(self, depth: Tensor) -> Tensor:
        """The world point of each pixel, (H, W, 3), from its camera z, (H, W). It is differentiable in the depth."""
        fx, fy, cx, cy = self.pinhole
        columns, rows = (torch.arange(size).to(depth) + 0.5 for size in (self.width, self.height))
        local = torch.stack([(columns - cx) / fx * depth, (rows[:, None] - cy) / fy * depth, depth], dim=-1)
        return local @ self.world_to_camera[:3, :3].to(depth) + self.centre.to(depth)

    def resized(self, width: int, height: int) -> "Camera":
        """The same view on another pixel grid."""
        scale = self.intrinsics.new_tensor([[width / self.width], [height / self.height], [1]])
        return Camera(self.intrinsics * scale, self.world_to_camera, width, height)


def _matrix(name: str, values: Tensor | ArrayLike, size: int) -> Tensor:
    matrix = torch.as_tensor(values, dtype=torch.float64, device="cpu")
    if matrix.requires_grad:
        raise SurfelError(f"{name} requires a gradient, but cameras take none. Detach it.")
    if matrix.shape != (size, size) or not matrix.isfinite().all():
        raise SurfelError(f"{name} must be a finite {size}x{size} matrix.")
    return matrix.clone()

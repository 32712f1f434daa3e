"""The frame that a scene is trained in, and the way between it and the input's coordinates."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import torch

from surfel.camera import Camera
from surfel.surfels import Surfels

if TYPE_CHECKING:
    from surfel.mesh.mesh import Mesh

# Within this distance of the input's origin, in the frame's units, float32 moves a position by under 4e-6 of them.
FLOAT32_REACH = 64


@dataclass(frozen=True)
class SceneFrame:
    """The coordinates of training: (input − centre) × scale. Nothing turns, so normals and harmonics stay the same."""

    centre: tuple[float, float, float] = (0.0, 0.0, 0.0)
    scale: float = 1.0

    def points_from_input(self, points: np.ndarray) -> np.ndarray:
        return (np.asarray(points, np.float64) - self.centre) * self.scale

    def points_to_input(self, points: np.ndarray) -> np.ndarray:
        return np.asarray(points, np.float64) / self.scale + self.centre

    def camera_from_input(self, camera: Camera) -> Camera:
        pose = camera.world_to_camera.clone()
        pose[:3, 3] = (pose[:3, 3] + pose[:3, :3] @ pose.new_tensor(self.centre)) * self.scale
        return Camera(camera.intrinsics, pose, camera.width, camera.height)

    def camera_to_input(self, camera: Camera) -> Camera:
        pose = camera.world_to_camera.clone()
        pose[:3, 3] = pose[:3, 3] / self.scale - pose[:3, :3] @ pose.new_tensor(self.centre)
        return Camera(camera.intrinsics, pose, camera.width, camera.height)

    def mesh_from_input(self, mesh: "Mesh") -> "Mesh":
        return replace(mesh, vertices=self.points_from_input(mesh.vertices))

    def mesh_to_input(self, mesh: "Mesh") -> "Mesh":
        return replace(mesh, vertices=self.points_to_input(mesh.vertices))

    def surfels_from_input(self, surfels: Surfels) -> Surfels:
        """Moves surfels into the frame, as float32. Load a far scene's with `means_dtype=torch.float64`."""
        means = self.points_from_input(surfels.means.detach().cpu().numpy()).astype(np.float32)
        return _moved(surfels, means, math.log(self.scale))

    def surfels_to_input(self, surfels: Surfels) -> Surfels:
        """Moves surfels out of the frame. The means are float64 only if need be, since most viewers read no doubles."""
        is_far = max(map(abs, self.centre)) * self.scale > FLOAT32_REACH
        means = self.points_to_input(surfels.means.detach().cpu().numpy())
        return _moved(surfels, means if is_far else means.astype(np.float32), -math.log(self.scale))


def _moved(surfels: Surfels, means: np.ndarray, log_growth: float) -> Surfels:
    on_device = torch.from_numpy(means).to(surfels.means.device)
    return replace(surfels, means=on_device, log_scales=surfels.log_scales + log_growth)

"""Draws a mesh by casting rays, which needs no OpenGL."""

from dataclasses import dataclass

import numpy as np

from surfel.camera import Camera
from surfel.mesh.mesh import Mesh
from surfel.mesh.open3d_check import require_open3d

_LIGHT = np.array([-0.3, -0.4, -0.866])  # towards it, in the camera's axes: over the left shoulder


@dataclass(frozen=True, eq=False)
class Hits:
    depths: np.ndarray  # (H, W), infinite where the ray meets nothing
    shades: np.ndarray  # (H, W), from 0 to 1. Both sides of a face are lit
    directions: np.ndarray  # (H, W, 3)
    eye: np.ndarray

    @property
    def mask(self) -> np.ndarray:
        return np.isfinite(self.depths)

    @property
    def points(self) -> np.ndarray:
        """(N, 3), where the mask is true."""
        return self.eye + self.directions[self.mask] * self.depths[self.mask, None]


class Tracer:
    def __init__(self, mesh: Mesh) -> None:
        o3d = require_open3d("Drawing a mesh")
        self._origin = mesh.vertices.mean(axis=0, dtype=np.float64)  # Open3D casts in float32
        self._scene = o3d.t.geometry.RaycastingScene()
        self._scene.add_triangles((mesh.vertices - self._origin).astype(np.float32), mesh.faces.astype(np.uint32))

    def cast(self, camera: Camera) -> Hits:
        pose = camera.world_to_camera.numpy().copy()
        pose[:3, 3] += pose[:3, :3] @ self._origin
        rays = self._scene.create_rays_pinhole(camera.intrinsics.numpy(), pose, camera.width, camera.height)
        found = self._scene.cast_rays(rays)
        lit = np.abs(found["primitive_normals"].numpy() @ (_LIGHT @ pose[:3, :3]).astype(np.float32))
        return Hits(found["t_hit"].numpy(), 0.15 + 0.75 * lit, rays.numpy()[..., 3:], camera.centre.numpy())

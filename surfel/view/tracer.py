"""Draws a mesh by casting rays, which needs no OpenGL."""

import numpy as np
import open3d as o3d

from surfel.camera import Camera
from surfel.mesh.mesh import Mesh

_LIGHT = np.array([-0.3, -0.4, -0.866])  # towards it, in the camera's axes: over the left shoulder


class Tracer:
    def __init__(self, mesh: Mesh) -> None:
        """Open3D casts in float32, so the mesh should be near the origin."""
        self._scene = o3d.t.geometry.RaycastingScene()
        self._scene.add_triangles(mesh.vertices.astype(np.float32), mesh.faces.astype(np.uint32))

    def shade(self, camera: Camera, background: float) -> np.ndarray:
        """(H, W), from 0 to 1. Both sides of a face are lit."""
        pose = camera.world_to_camera.numpy()
        rays = self._scene.create_rays_pinhole(camera.intrinsics.numpy(), pose, camera.width, camera.height)
        hits = self._scene.cast_rays(rays)
        lit = np.abs(hits["primitive_normals"].numpy() @ (_LIGHT @ pose[:3, :3]).astype(np.float32))
        return np.where(np.isfinite(hits["t_hit"].numpy()), 0.15 + 0.75 * lit, background)

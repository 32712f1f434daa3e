"""Where a camera's rays meet a mesh, and how far that is from the ground truth."""

from dataclasses import dataclass

import numpy as np

from surfel.camera import Camera
from surfel.errors import SurfelError
from surfel.mesh.mesh import Mesh
from surfel.metrics.distance import search_tree
from surfel.metrics.dtu import DISCARD_MM
from surfel.metrics.dtu_truth import TruthFiles


@dataclass(frozen=True, eq=False)
class Hits:
    mask: np.ndarray  # (H, W) bool
    facing: np.ndarray  # (H, W): the cosine between the ray and the face
    points: np.ndarray  # (N, 3), where the mask is true, in the scene's coordinates


def cast(mesh: Mesh, camera: Camera) -> Hits:
    try:
        import open3d as o3d
    except ImportError as error:
        raise SurfelError(f"drawing a mesh needs Open3D ({error}).") from error
    # Open3D casts in float32, so the camera is moved to the origin first.
    centre, pose = camera.centre.numpy(), camera.world_to_camera.numpy().copy()
    pose[:3, 3] = 0
    tracer = o3d.t.geometry.RaycastingScene()
    tracer.add_triangles((mesh.vertices - centre).astype(np.float32), mesh.faces.astype(np.uint32))
    rays = tracer.create_rays_pinhole(camera.intrinsics.numpy(), pose, camera.width, camera.height)
    found, directions = tracer.cast_rays(rays), rays.numpy()[..., 3:]
    depth = found["t_hit"].numpy()
    mask = np.isfinite(depth)
    facing = np.abs((found["primitive_normals"].numpy() * directions).sum(-1)) / np.linalg.norm(directions, axis=-1)
    return Hits(mask, facing, centre + directions[mask] * depth[mask, None])


class Truth:
    def __init__(self, files: TruthFiles) -> None:
        self._scale, self._region = files.read_scale(), files.read_region()
        self._tree = search_tree(files.read_points())

    def distances(self, points: np.ndarray) -> np.ndarray:
        """(N,), in mm and at most the protocol's limit, from the scene's coordinates. NaN where it was not observed."""
        in_mm = points * self._scale[0, 0] + self._scale[:3, 3]
        distances = self._tree.query(in_mm, distance_upper_bound=DISCARD_MM)[0]
        return np.where(self._region.contains(in_mm), np.minimum(distances, DISCARD_MM), np.nan)

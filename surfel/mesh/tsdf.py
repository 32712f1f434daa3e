"""From depth maps to a mesh, by TSDF fusion and the cluster filter."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from surfel.camera import Camera
from surfel.errors import SurfelError
from surfel.mesh.clusters import MIN_CLUSTER_FACES, largest_clusters
from surfel.mesh.grid import Grid
from surfel.mesh.mesh import Mesh
from surfel.mesh.survey import Survey
from surfel.mesh.volume import Volume
from surfel.scene import View
from surfel.settings import MeshSettings

# Depth, (H, W) and 0 where empty, and unclamped colour, (H, W, 3).
Render = Callable[[View], tuple[np.ndarray, np.ndarray]]


def fuse(views: Sequence[View], render: Render, settings: MeshSettings) -> Mesh:
    """Renders each view twice, to size the volume and then to fill it, so that only one is ever in memory."""
    survey = Survey.of(((camera, depth) for camera, depth, _ in _frames(views, render)), len(views))
    grid = Grid.plan(settings, survey)
    mesh = largest_clusters(_surface(grid, _frames(views, render)), settings.clusters)
    if not len(mesh.faces):
        raise SurfelError(
            f"The mesh is empty: no piece has {MIN_CLUSTER_FACES} faces with mesh.voxel={grid.voxel:.3g}, "
            f"mesh.truncation={grid.truncation:.3g} and mesh.max_depth={grid.max_depth:.3g}; {survey.describe()}."
        )
    return mesh


def _frames(views: Sequence[View], render: Render) -> Iterator[tuple[Camera, np.ndarray, np.ndarray]]:
    for view in views:
        depth, color = (np.ascontiguousarray(image, np.float32) for image in render(view))
        valid = np.isfinite(depth) & (depth > 0)
        if view.mask is not None:
            valid &= view.mask.cpu().numpy()
        yield view.camera, np.where(valid, depth, np.float32(0)), color


def _surface(grid: Grid, frames: Iterator[tuple[Camera, np.ndarray, np.ndarray]]) -> Mesh:
    volume = Volume(grid)
    for camera, depth, color in frames:
        volume.integrate(camera, depth, color)
    return volume.extract()

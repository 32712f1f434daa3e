"""From depth maps to a mesh of a bounded region, by TSDF fusion and the cluster filter."""

from collections.abc import Sequence

from surfel.mesh.frames import Frames, Render
from surfel.mesh.fusion import fuse_frames
from surfel.mesh.grid import Grid
from surfel.mesh.mesh import Mesh
from surfel.mesh.survey import Survey
from surfel.scene import View
from surfel.settings import MeshSettings


def fuse(views: Sequence[View], render: Render, settings: MeshSettings) -> Mesh:
    grid = Grid.plan(settings, Survey.of(Frames(views, render)))
    return fuse_frames(Frames(views, render, grid.max_depth), grid, settings.clusters)

"""From depth maps to a mesh of a bounded region, by TSDF fusion and the cluster filter."""

from collections.abc import Sequence

from surfel.mesh.coverage import Coverage
from surfel.mesh.frames import Frames, Render
from surfel.mesh.fusion import fuse_frames
from surfel.mesh.grid import Grid
from surfel.mesh.mesh import Mesh
from surfel.mesh.signs import with_signs
from surfel.mesh.spool import Spool
from surfel.mesh.survey import Survey
from surfel.scene import View
from surfel.settings import MeshSettings


def fuse(views: Sequence[View], render: Render, settings: MeshSettings) -> Mesh:
    with Spool() as spool:
        frames = Frames(views, render, spool=spool)
        grid = Grid.plan(settings, Survey.of(frames))
        frames = frames.nearer_than(grid.max_depth)
        coverage = with_signs(Coverage.of(frames, grid), frames, grid)
        return fuse_frames(frames, grid, coverage, settings.clusters)

"""From depth maps to a mesh of the whole scene, background too, by TSDF fusion in contracted space.

Distances are measured in that space as well, so the truncation is the same number of voxels however far away.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from surfel.mesh.bricks import OFFSETS, SIDE
from surfel.mesh.contraction import Contraction
from surfel.mesh.coverage import Coverage
from surfel.mesh.frames import Frame, Frames, Render
from surfel.mesh.fusion import fuse_frames
from surfel.mesh.grid import Grid
from surfel.mesh.mesh import Mesh
from surfel.mesh.spool import Spool
from surfel.mesh.survey import Survey
from surfel.mesh.volume import Volume
from surfel.scene import View
from surfel.settings import MeshSettings

BATCH_BRICKS = 512  # few enough for the temporaries to stay in the cache
HORIZON = 1.999  # in radii of contracted space, where 2 is infinitely far
MAX_SLOPE = 0.05  # a greater relative change of depth from pixel to pixel is an edge
_IN_BRICK = np.ascontiguousarray(OFFSETS.T[:, None], np.float32)


def fuse_unbounded(views: Sequence[View], render: Render, settings: MeshSettings) -> Mesh:
    with Spool() as spool:
        return _fuse(Frames(views, render, spool=spool), settings)


def _fuse(frames: Frames, settings: MeshSettings) -> Mesh:
    survey = Survey.of(frames)
    max_depth = settings.max_depth or np.inf
    space = Contraction.around(survey.nearer_than(max_depth))
    footprints = survey.footprints * space.shrinkage((survey.points - space.centre).T)
    grid = Grid.plan(
        replace(settings, voxel=settings.voxel or 4 * space.radius / settings.resolution, max_depth=max_depth),
        Survey(space.contract(survey.points), survey.depths, footprints, survey.interest),
    )
    # Pixels about a voxel apart, as those on a slope are further apart than the median.
    grid = replace(grid, stride=int(np.clip(grid.voxel / np.median(footprints), 1, grid.stride)))
    frames = frames.nearer_than(max_depth)
    coverage = Coverage.of(frames, grid, space.contract)
    mesh = fuse_frames(frames, grid, coverage, settings.clusters, partial(_integrate, space))
    return replace(mesh, vertices=space.expand(mesh.vertices))


def _integrate(space: Contraction, volume: Volume, bricks: np.ndarray, frame: Frame) -> None:
    grid = volume.grid
    eye = (frame.camera.centre.numpy() - space.centre).astype(np.float32)[:, None]
    planes, colors = _pixel_planes(frame.depth), frame.color.reshape(-1, 3)
    for batch in np.split(bricks, range(BATCH_BRICKS, len(bricks), BATCH_BRICKS)):
        corners = (batch * SIDE * grid.voxel + grid.first_voxel).T.astype(np.float32)
        contracted = (corners[..., None] + _IN_BRICK * grid.voxel).reshape(3, -1)
        voxels = np.flatnonzero(space.radii(contracted) < HORIZON)
        contracted = contracted.take(voxels, axis=1)
        from_eye = contracted * space.growth(contracted) - eye

        seen, x, y, z = frame.project(from_eye)
        pixels = y.astype(np.intp) * frame.camera.width + x.astype(np.intp)
        at_centre, slope_y, slope_x = planes.take(pixels, axis=1)
        depth = 1 / (at_centre + slope_x * (x - np.floor(x) - 0.5) + slope_y * (y - np.floor(y) - 0.5))
        surface = eye + from_eye.take(seen, axis=1) * (depth / z)
        gaps = surface * space.shrinkage(surface) - contracted.take(seen, axis=1)
        distances = np.copysign(np.linalg.norm(gaps, axis=0), depth - z) / grid.truncation

        known = np.flatnonzero(distances > -1)
        volume.add(batch, voxels[seen[known]], np.minimum(distances[known], 1), colors.take(pixels[known], axis=0))


def _pixel_planes(depth: np.ndarray) -> np.ndarray:
    """(3, H * W): inverse depth, and its slopes along y and x, so that voxels smaller than pixels show no steps.

    Each slope is the gentler of those to the two neighbours, or 0 at a ridge: exact on a plane, and blind to an edge.
    """
    inverse = np.divide(1, depth, out=np.zeros_like(depth), where=depth > 0)
    padded = np.pad(inverse, 1)
    planes = [inverse]
    for before, after in (padded[:-2, 1:-1], padded[2:, 1:-1]), (padded[1:-1, :-2], padded[1:-1, 2:]):
        rises = inverse - before, after - inverse
        slope = np.clip(0, np.minimum(*rises), np.maximum(*rises))
        planes.append(slope * (np.abs(slope) < MAX_SLOPE * inverse))
    return np.reshape(planes, (3, -1))

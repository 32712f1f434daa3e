"""Fusing the views into a volume, one part of it at a time, as both TSDF meshers do."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from surfel.mesh import bricks
from surfel.mesh.clusters import without_floaters
from surfel.mesh.coverage import Coverage
from surfel.mesh.frames import Frame, Frames
from surfel.mesh.grid import Grid
from surfel.mesh.mesh import Mesh
from surfel.mesh.parts import Part, split
from surfel.mesh.volume import Volume
from surfel.mesh.weld import weld

# Each part reads the views again, so a large scene has larger parts rather than more of them. One then takes about as
# much memory as welding the mesh will.
PARTS = 6
MIN_PART_BLOCKS = 1 << 10
# Open3D 0.19's marching cubes overflows its 32-bit offsets, and crashes, beyond twice this.
MAX_PART_BLOCKS = 1 << 14
ROOM = 1.15  # for the bricks of one sign. If they need more, Open3D moves to a larger volume

Integrate = Callable[[Volume, np.ndarray, Frame], None]  # adds a view to some bricks


def fuse_frames(
    frames: Frames, grid: Grid, coverage: Coverage, clusters: int, integrate: Integrate = Volume.integrate
) -> Mesh:
    """The mesh, in the grid's space."""
    most = min(max(len(coverage.blocks) // PARTS, MIN_PART_BLOCKS), MAX_PART_BLOCKS)
    mesh = weld(_mesh_of(part, frames, grid, coverage, integrate) for part in split(coverage.blocks, most))
    mesh = without_floaters(mesh, clusters, grid.describe())
    return replace(mesh, vertices=mesh.vertices + grid.first_voxel)


def _mesh_of(part: Part, frames: Frames, grid: Grid, coverage: Coverage, integrate: Integrate) -> Mesh:
    """Fuses the bricks that may have both signs, and then those of one sign that turn out to touch the other."""
    blocks = coverage.blocks[part.indices]
    negative, positive = (signs[part.indices] & part.bricks for signs in (coverage.negative, coverage.positive))
    mixed = negative & positive
    is_mixed = bricks.unpack(mixed)
    volume = Volume(grid, capacity=int(is_mixed.sum() * ROOM))

    def fuse(sets: np.ndarray) -> None:
        chosen = np.zeros(len(coverage.blocks), np.uint64)
        chosen[part.indices] = sets
        for view in range(len(frames.views)):
            if len(reached := coverage.bricks_of(view, chosen)):
                integrate(volume, reached, frames[view])

    fuse(mixed)
    negative_voxels, positive_voxels = bricks.unpack(negative) * bricks.ALL, bricks.unpack(positive) * bricks.ALL
    negative_voxels[is_mixed], positive_voxels[is_mixed] = volume.signs(bricks.coordinates(blocks, mixed))
    surface = bricks.beside_opposite(blocks, negative_voxels, positive_voxels)
    fused = mixed | bricks.pack(surface > 0)
    fuse(fused & ~mixed)
    volume.keep(bricks.coordinates(blocks, fused), surface[bricks.unpack(fused)])
    return volume.extract()

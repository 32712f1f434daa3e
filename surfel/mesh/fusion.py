"""The passes over the views that both TSDF meshers make: one to list the blocks, then one for each part."""

from collections.abc import Callable

import numpy as np

from surfel.mesh.clusters import empty_mesh_error, without_floaters
from surfel.mesh.frames import Frame, Frames
from surfel.mesh.grid import Grid
from surfel.mesh.mesh import Mesh
from surfel.mesh.parts import split, weld
from surfel.mesh.volume import Volume

# 1.3 GB of voxels. Open3D 0.19's marching cubes overflows its 32-bit offsets, and crashes, beyond twice this.
PART_BLOCKS = 1 << 14


def fuse_frames(
    frames: Frames,
    grid: Grid,
    clusters: int,
    integrate: Callable[[Volume, np.ndarray, Frame], None] = Volume.integrate,
    to_grid: Callable[[np.ndarray], np.ndarray] = np.asarray,
) -> Mesh:
    """The mesh, in the grid's space. `to_grid` takes world points there; `integrate` adds a view to some blocks."""
    finder = Volume(grid, capacity=1)

    def blocks_seen(frame: Frame) -> np.ndarray:
        rows, columns = np.nonzero(frame.depth[:: grid.stride, :: grid.stride])
        return finder.blocks_near(to_grid(frame.points(rows * grid.stride, columns * grid.stride)))

    def mesh_of(part: np.ndarray) -> Mesh:
        # Open3D copies the volume to a larger one unless there is room for a view's blocks to be all new.
        volume = Volume(grid, len(part) + min(len(part), most_in_view))
        least, most = part.min(axis=0), part.max(axis=0)
        for frame in frames:
            seen = blocks_seen(frame)
            if len(seen := seen[((seen >= least) & (seen <= most)).all(axis=1)]):
                integrate(volume, seen, frame)
        return volume.extract()

    blocks: set[tuple[int, ...]] = set()
    most_in_view = 0
    for seen in map(blocks_seen, frames):
        blocks.update(map(tuple, seen.tolist()))
        most_in_view = max(most_in_view, len(seen))
        grid.check_size(len(blocks))
    if not blocks:
        raise empty_mesh_error(grid.describe())
    mesh = weld([mesh_of(part) for part in split(np.array([*blocks]), PART_BLOCKS)])
    return without_floaters(mesh, clusters, grid.describe())

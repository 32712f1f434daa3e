"""Which voxels each view updates. As in the release, they are those of the blocks around a sample of its pixels."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count

import numpy as np

from surfel.mesh import bricks
from surfel.mesh.clusters import empty_mesh_error
from surfel.mesh.frames import Frames
from surfel.mesh.grid import Grid
from surfel.mesh.volume import blocks_near


@dataclass(frozen=True, eq=False)
class Coverage:
    """It also holds what is known of the voxels' signs before they are fused. The sets are of a block's bricks."""

    blocks: np.ndarray  # (B, 3) int32
    negative: np.ndarray  # (B,) sets: the bricks that may have a negative voxel
    positive: np.ndarray  # (B,) sets: likewise, with 0 as positive
    seen: list[np.ndarray]  # for each view, (N,) indices of blocks
    reached: list[np.ndarray]  # for each view, (N,) sets: the bricks of those blocks that it may update

    @classmethod
    def of(cls, frames: Frames, grid: Grid, to_grid: Callable[[np.ndarray], np.ndarray] = np.asarray) -> "Coverage":
        """With whole blocks, and no sign known. `to_grid` takes world points to the grid's space."""
        index_of: dict[bytes, int] = defaultdict(count().__next__)
        seen = []
        for frame in frames:
            rows, columns = np.nonzero(frame.depth[:: grid.stride, :: grid.stride])
            near = blocks_near(to_grid(frame.points(rows * grid.stride, columns * grid.stride)), grid)
            names = near.ravel().view("V12").tolist()  # each block's coordinates, as bytes
            seen.append(np.fromiter(map(index_of.__getitem__, names), np.int32))
            grid.check_size(len(index_of))
        if not index_of:
            raise empty_mesh_error(grid.describe())
        blocks = np.frombuffer(b"".join(index_of), np.int32).reshape(-1, 3)
        whole = np.full(len(blocks), bricks.ALL)
        return cls(blocks, whole, whole, seen, [whole[: len(indices)] for indices in seen])

    def bricks_of(self, view: int, chosen: np.ndarray) -> np.ndarray:
        """(M, 3) int32: those of `chosen`, (B,) sets, that a view may update."""
        both = self.reached[view] & chosen[self.seen[view]]
        return bricks.coordinates(self.blocks[self.seen[view][both > 0]], both[both > 0])

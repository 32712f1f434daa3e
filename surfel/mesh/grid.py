"""The sizes of a TSDF volume: those that the user gave, and the rest from the depths seen."""

from dataclasses import dataclass

import numpy as np

from surfel.errors import SurfelError
from surfel.memory import job_memory, memory_error
from surfel.mesh.survey import PIXEL_STRIDE, Survey
from surfel.settings import MeshSettings

BLOCK_VOXELS = 16
TRUNCATION_IN_VOXELS = 5
# The volume is filled in parts, so what grows with the scene is the mesh, while it is welded and filtered.
# This is about twice what a scan needs, as a noisy surface has more faces in a block.
MESH_BYTES_PER_BLOCK = 80_000


@dataclass(frozen=True, eq=False)
class Grid:
    voxel: float
    truncation: float
    max_depth: float
    origin: np.ndarray  # (3,): a block's corner in the middle of the scene, as Open3D computes in float32
    stride: int  # a view updates the blocks around every `stride`-th pixel
    survey: Survey

    @classmethod
    def plan(cls, settings: MeshSettings, survey: Survey) -> "Grid":
        max_depth = float(settings.max_depth or survey.default_max_depth)
        near = survey.nearer_than(max_depth)
        footprint = near.typical(near.footprints)
        voxel = settings.voxel or settings.voxel_pixels * footprint
        truncation = settings.truncation or max(TRUNCATION_IN_VOXELS * (settings.voxel or footprint), 3 * voxel)
        if truncation < voxel:
            raise SurfelError(f"mesh.truncation={truncation:g} must be at least mesh.voxel={voxel:.3g}.")

        side = BLOCK_VOXELS * voxel
        origin = np.round(np.median(near.points, axis=0) / side) * side
        # The release's stride would leave holes where its pixels are more than a block apart.
        stride = int(np.clip(side / footprint, 1, PIXEL_STRIDE))
        grid = cls(voxel, truncation, max_depth, origin, stride, survey)
        grid.check_size(_estimate_blocks(near.points, footprint, side, truncation))
        return grid

    @property
    def first_voxel(self) -> np.ndarray:
        """(3,): where voxel (0, 0, 0) is sampled. Open3D's legacy volume, which the release uses, takes centres."""
        return self.origin + self.voxel / 2

    def check_size(self, blocks: float) -> None:
        if (size := blocks * MESH_BYTES_PER_BLOCK) > job_memory():
            pixel = np.median(self.survey.footprints)
            advice = f"Use larger voxels (a pixel covers {pixel:.3g}) or a lower mesh.max_depth."
            raise memory_error("Meshing", size, f"It has {self.describe()}. {advice}")

    def describe(self) -> str:
        return (
            f"mesh.voxel={self.voxel:.3g}, mesh.truncation={self.truncation:.3g} and "
            f"mesh.max_depth={self.max_depth:.3g}; {self.survey.describe()}"
        )


def _estimate_blocks(points: np.ndarray, footprint: float, side: float, truncation: float) -> float:
    """The surface's area in blocks, times its thickness. Area is counted in cells too large for pixels to miss."""
    cell = max(side, PIXEL_STRIDE * footprint)
    cells = np.floor(points / cell)
    occupied = 1 + int(np.diff(cells[np.lexsort(cells.T)], axis=0).any(axis=1).sum())
    thickness = 1 + 2 * truncation / side
    return max(occupied * np.square(cell / side), np.square(thickness)) * thickness

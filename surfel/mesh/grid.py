"""The sizes of a TSDF volume: those that the user gave, and the rest from the depths seen."""

from dataclasses import dataclass

import numpy as np

from surfel.errors import SurfelError
from surfel.mesh.survey import PIXEL_STRIDE, Survey
from surfel.settings import MeshSettings

BLOCK_VOXELS = 16
# Open3D's marching cubes addresses 16 bytes a voxel with 32-bit offsets, and crashes beyond this.
MAX_BLOCKS = 2**31 // (16 * BLOCK_VOXELS**3)
HEADROOM = 2  # Open3D copies the volume to a larger one unless there is room for a view's blocks to be all new
BLOCK_BYTES = (HEADROOM * 20 + 16) * BLOCK_VOXELS**3  # five floats a voxel, and marching cubes' 16 bytes

MAX_DEPTH_IN_MEDIANS = 3
TRUNCATION_IN_VOXELS = 5


@dataclass(frozen=True, eq=False)
class Grid:
    voxel: float
    truncation: float
    max_depth: float
    origin: np.ndarray  # (3,): a block's corner in the middle of the scene, as Open3D computes in float32
    stride: int  # a view updates the blocks around every `stride`-th pixel
    blocks: int  # an estimate

    @classmethod
    def plan(cls, settings: MeshSettings, survey: Survey) -> "Grid":
        max_depth = float(settings.max_depth or MAX_DEPTH_IN_MEDIANS * np.median(survey.depths))
        near = survey.nearer_than(max_depth)
        if not len(near.depths):
            raise SurfelError(f"Nothing is nearer than mesh.max_depth={max_depth:g}: {survey.describe()}.")
        footprint = float(np.median(near.footprints))
        voxel = settings.voxel or footprint
        truncation = settings.truncation or TRUNCATION_IN_VOXELS * voxel
        if truncation < voxel:
            raise SurfelError(f"mesh.truncation={truncation:g} must be at least mesh.voxel={voxel:.3g}.")

        side = BLOCK_VOXELS * voxel
        blocks = _estimate_blocks(near.points, footprint, side, truncation)
        if blocks > MAX_BLOCKS:
            raise SurfelError(
                f"mesh.voxel={voxel:.3g} with mesh.truncation={truncation:.3g} would need about "
                f"{blocks * BLOCK_BYTES / 1e9:,.1f} GB, and the limit is {MAX_BLOCKS * BLOCK_BYTES / 1e9:.1f} GB. "
                f"Raise mesh.voxel (a pixel covers {footprint:.3g}) or lower mesh.max_depth: {survey.describe()}."
            )
        origin = np.round(np.median(near.points, axis=0) / side) * side
        # The release's stride would leave holes where its pixels are more than a block apart.
        stride = int(np.clip(side / footprint, 1, PIXEL_STRIDE))
        return cls(voxel, truncation, max_depth, origin, stride, int(blocks))


def _estimate_blocks(points: np.ndarray, footprint: float, side: float, truncation: float) -> float:
    """The surface's area in blocks, times its thickness. Area is counted in cells too large for pixels to miss."""
    cell = max(side, PIXEL_STRIDE * footprint)
    cells = np.floor(points / cell)
    occupied = 1 + int(np.diff(cells[np.lexsort(cells.T)], axis=0).any(axis=1).sum())
    thickness = 1 + 2 * truncation / side
    return max(occupied * np.square(cell / side), np.square(thickness)) * thickness

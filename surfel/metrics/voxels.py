"""Thinning a cloud by voxels, as the evaluation of Tanks and Temples does."""

import numpy as np


def voxel_means(points: np.ndarray, voxel: float) -> np.ndarray:
    """The mean of each occupied voxel's points. The grid starts half a voxel below the cloud's least corner."""
    cells = np.floor((points - points.min(axis=0)) / voxel + 0.5)
    order = np.lexsort(cells.T)
    starts = np.flatnonzero(np.diff(cells[order], axis=0, prepend=-1).any(axis=1))
    return np.add.reduceat(points[order], starts) / np.diff(starts, append=len(points))[:, None]

"""Thinning a cloud by voxels, as the evaluation of Tanks and Temples does."""

import numpy as np

from surfel.errors import SurfelError


def voxel_means(points: np.ndarray, voxel: float) -> np.ndarray:
    """The mean of each occupied voxel's points. The grid starts half a voxel below the cloud's least corner.

    It goes one axis at a time, since a laser scan takes a gigabyte.
    """
    order, starts = _grouped(_voxel_numbers(points, voxel))
    counts = np.diff(starts, append=len(points)).astype(np.int32)
    means = np.empty((len(starts), 3))
    for axis in range(3):
        np.add.reduceat(points[order, axis], starts, out=means[:, axis])
    means /= counts[:, None]
    return means


def _voxel_numbers(points: np.ndarray, voxel: float) -> np.ndarray:
    numbers, count = np.zeros(len(points), np.int64), 1
    for column in points.T:
        cells = ((column - column.min()) / voxel + 0.5).astype(np.int64)
        cells_along = int(cells.max()) + 1
        if count * cells_along >= 2**63:
            raise SurfelError(f"Voxels of {voxel:g} are too small for a cloud {np.ptp(column):.3g} across.")
        numbers += count * cells
        count *= cells_along
    return numbers


def _grouped(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The order that sorts them, and where in it each new number starts."""
    order = np.argsort(numbers, kind="stable")
    numbers = numbers[order]
    return order, np.flatnonzero(np.append(True, numbers[1:] != numbers[:-1]))

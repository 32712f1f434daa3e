"""Bringing a reconstruction into the laser scan's coordinates: by its cameras, then by three stages of ICP."""

from collections.abc import Callable
from functools import partial

import numpy as np

from surfel.errors import SurfelError
from surfel.metrics.distance import nearest_distances
from surfel.metrics.registration import batches, fit_by_icp, rms_radius, transformed
from surfel.metrics.tnt_truth import TntFiles
from surfel.metrics.voxels import voxel_means

MAX_ICP_POINTS = 4_000_000
PROBE_POINTS = 10_000
MAX_MISFIT = 0.1  # of the smaller cloud's radius. This test is ours: the protocol scores whatever ICP leaves


def aligned(points: np.ndarray, scan: np.ndarray, truth: TntFiles, tau: float, seed: int) -> np.ndarray:
    """Those of `points` that end up in the crop volume, in the scan's coordinates. `scan` is already cropped."""
    crop = truth.read_crop()
    hint = f"Are the cameras in {truth.scene_log} those of this mesh's reconstruction?"

    def cropped(transform: np.ndarray) -> np.ndarray:
        inside = np.concatenate([crop(transformed(batch, transform)) for batch in batches(points)])
        if not len(inside):
            moved = transformed(_strided(points, PROBE_POINTS), transform)
            raise SurfelError(
                f"Alignment failed: no part of the mesh is in the crop volume, and the residual is "
                f"{_median_distance(moved, scan):.3g}. {hint}"
            )
        return inside

    stages: list[tuple[Callable[[np.ndarray], np.ndarray], float]] = [
        (partial(voxel_means, voxel=tau), 80 * tau),
        (partial(voxel_means, voxel=tau / 2), 20 * tau),
        (partial(_strided, about=MAX_ICP_POINTS), 2 * tau),
    ]
    coarse, refinement = truth.fit_cameras(seed), np.eye(4)
    inside = cropped(coarse)
    probes = _strided(inside, PROBE_POINTS).copy()  # a view would keep all of them
    for thin, reach in stages:
        refinement = fit_by_icp(thin(inside), thin(scan), reach) @ refinement
        inside = cropped(refinement @ coarse)

    # From a wrong start ICP either drags and shrinks the mesh onto some surface, or leaves it far from all.
    # A mesh that is only partial, or only cluttered, is still close to the scan in one direction.
    drift = _root_mean_square(transformed(probes, refinement) - probes)
    residual = min(_median_distance(inside, scan), _median_distance(scan, inside))
    limit = MAX_MISFIT * min(rms_radius(probes), rms_radius(scan))
    if max(drift, residual) > limit:
        raise SurfelError(
            f"Alignment failed: ICP moved the mesh by {drift:.3g} and left a residual of {residual:.3g}, "
            f"and the limit for each is {limit:.3g}. {hint}"
        )
    return inside


def _strided(points: np.ndarray, about: int) -> np.ndarray:
    return points[:: max(1, round(len(points) / about))]


def _median_distance(queries: np.ndarray, targets: np.ndarray) -> float:
    return float(np.median(nearest_distances(_strided(queries, PROBE_POINTS), targets, np.inf)))


def _root_mean_square(vectors: np.ndarray) -> float:
    return float(np.sqrt(np.square(vectors).sum() / len(vectors)))

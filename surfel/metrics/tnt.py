"""The protocol of Tanks and Temples: align, crop, thin, and count what is within τ both ways."""

from typing import Literal

import numpy as np

from surfel.errors import SurfelError
from surfel.mesh.mesh import Mesh
from surfel.metrics.distance import nearest_distances
from surfel.metrics.scores import CURVE_REACH, Scores, f_score
from surfel.metrics.tnt_alignment import aligned
from surfel.metrics.tnt_truth import TntFiles
from surfel.metrics.voxels import voxel_means

__all__ = ["Sampling", "TntFiles", "score"]

# The benchmark's toolbox scores a mesh's vertices. The 2DGS release adds each face's centroid.
Sampling = Literal["release", "benchmark"]


def score(mesh: Mesh, truth: TntFiles, tau: float, sampling: Sampling, seed: int = 0) -> Scores:
    """`mesh` is in the coordinates of the scene's cameras, and `tau` in the scan's units."""
    if not 0 < tau < np.inf:
        raise SurfelError(f"tau must be a positive distance, not {tau:g}.")
    truth.check()
    scan = truth.read_crop()(truth.read_points())
    if not len(scan):
        raise SurfelError(f"No point of {truth.points} lies inside the crop volume in {truth.crop}.")

    points = aligned(_sample(mesh, sampling), scan, truth, tau, seed)
    points, scan = voxel_means(points, tau / 2), voxel_means(scan, tau / 2)
    to_truth = nearest_distances(points, scan, CURVE_REACH * tau)
    to_mesh = nearest_distances(scan, points, CURVE_REACH * tau)
    return Scores(f_score(to_truth, to_mesh, tau), points, to_truth, to_mesh, tau)


def _sample(mesh: Mesh, sampling: Sampling) -> np.ndarray:
    if sampling == "benchmark":
        return mesh.vertices
    return np.concatenate([mesh.vertices, sum(mesh.vertices[corner] for corner in mesh.faces.T) / 3])

"""The protocol of Tanks and Temples: align, crop, thin, and count what is within τ both ways."""

from typing import Literal

import numpy as np

from surfel.errors import SurfelError
from surfel.memory import job_memory, memory_error
from surfel.mesh.mesh import Mesh
from surfel.metrics.distance import nearest_distances
from surfel.metrics.scores import CURVE_REACH, Scores, f_score
from surfel.metrics.tnt_alignment import aligned
from surfel.metrics.tnt_truth import TntFiles
from surfel.metrics.voxels import voxel_means

__all__ = ["Sampling", "TntFiles", "check_memory", "score"]

# The benchmark's toolbox scores a mesh's vertices. The 2DGS release adds each face's centroid.
Sampling = Literal["release", "benchmark"]

SCAN_BYTES, MESH_BYTES = 100, 130  # for each point at the peak, if thinning removes none
PROCESS_BYTES = 0.5e9  # Python and its libraries


def score(mesh: Mesh, truth: TntFiles, tau: float, sampling: Sampling, seed: int = 0) -> Scores:
    """`mesh` is in the coordinates of the scene's cameras, and `tau` in the scan's units."""
    if not 0 < tau < np.inf:
        raise SurfelError(f"tau must be a positive distance, not {tau:g}.")
    truth.check()
    scan = truth.read_scan()
    check_memory(len(scan), len(mesh.vertices) + (len(mesh.faces) if sampling == "release" else 0))

    points = aligned(_sample(mesh, sampling), scan, truth, tau, seed)
    points = voxel_means(points, tau / 2)
    scan = voxel_means(scan, tau / 2)
    to_truth = nearest_distances(points, scan, CURVE_REACH * tau)
    to_mesh = nearest_distances(scan, points, CURVE_REACH * tau)
    return Scores(f_score(to_truth, to_mesh, tau), points, to_truth, to_mesh, tau)


def check_memory(scan_points: int, mesh_points: int = 0) -> None:
    if (size := PROCESS_BYTES + SCAN_BYTES * scan_points + MESH_BYTES * mesh_points) > job_memory():
        raise memory_error(f"Scoring against a scan of {scan_points:,} points", size, "until=mesh does without it.")


def _sample(mesh: Mesh, sampling: Sampling) -> np.ndarray:
    if sampling == "benchmark":
        return mesh.vertices
    return np.concatenate([mesh.vertices, sum(mesh.vertices[corner] for corner in mesh.faces.T) / 3])

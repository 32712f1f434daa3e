"""DTU's protocol as the 2DGS paper applies it: cull by the masks, sample, thin, and measure both ways."""

import numpy as np

from surfel.errors import SurfelError
from surfel.mesh.mesh import Mesh
from surfel.metrics.culling import inside_silhouettes
from surfel.metrics.distance import nearest_distances
from surfel.metrics.dtu_truth import TruthFiles
from surfel.metrics.sampling import sample_triangles, thin
from surfel.metrics.scores import CURVE_REACH, Scores, f_score

__all__ = ["TruthFiles", "score"]

SPACING_MM = 0.2
DISCARD_MM = 20.0
_UNITS_HINT = "Is it in the coordinates of the scene's cameras?"


def score(mesh: Mesh, truth: TruthFiles, f1_distance: float, seed: int = 0) -> Scores:
    """`mesh` is in the scene's coordinates. Distances, `f1_distance` too, are in millimetres; the rest are shares."""
    if not 0 < f1_distance <= DISCARD_MM:
        raise SurfelError(f"The F1 distance must be above 0 and at most {DISCARD_MM:g} mm, not {f1_distance:g}.")
    truth.check()
    reference, region, plane = truth.read_points(), truth.read_region(), truth.read_plane()
    above_table = reference[np.einsum("nj,j->n", reference, plane[:3]) + plane[3] > 0]
    if not len(above_table):
        raise SurfelError(f"No point of {truth.points} lies above the plane in {truth.plane}.")

    samples = _even_samples(mesh, truth, seed)
    samples = samples.compress(region.near(samples), axis=0)
    observed = region.contains(samples)
    if not observed.any():
        raise SurfelError(f"No part of the mesh is in the region observed in {truth.obs_mask}. {_UNITS_HINT}")

    scored, reach = samples.compress(observed, axis=0), max(DISCARD_MM, CURVE_REACH * f1_distance)
    to_truth = nearest_distances(scored, reference, reach)
    to_mesh = nearest_distances(above_table, samples, reach)
    if max(to_truth.min(), to_mesh.min()) >= DISCARD_MM:
        raise SurfelError(
            f"The mesh is nowhere within {DISCARD_MM:g} mm of the object in {truth.points}. {_UNITS_HINT}"
        )

    accuracy, accuracy_discarded = _mean_and_discarded(to_truth)
    completion, completion_discarded = _mean_and_discarded(to_mesh)
    metrics = {
        "chamfer": (accuracy + completion) / 2,
        "accuracy": accuracy,
        "completion": completion,
        **f_score(to_truth, to_mesh, f1_distance),
        "accuracy_discarded": accuracy_discarded,
        "completion_discarded": completion_discarded,
    }
    return Scores(metrics, scored, to_truth, to_mesh, f1_distance)


def _even_samples(mesh: Mesh, truth: TruthFiles, seed: int) -> np.ndarray:
    """(N, 3), in millimetres, on what the masks leave of the mesh."""
    inside = inside_silhouettes(mesh.vertices, truth.read_silhouettes())
    faces = mesh.faces[inside[mesh.faces].all(axis=1)]
    if not len(faces):
        raise SurfelError(f"No face of the mesh lies inside the masks in {truth.masks}. {_UNITS_HINT}")
    scale = truth.read_scale()
    # A vertex that passes is a sample even if it has lost all its faces.
    vertices = mesh.vertices[inside].astype(np.float64) * scale[0, 0] + scale[:3, 3]
    samples = sample_triangles(vertices, (np.cumsum(inside) - 1)[faces], SPACING_MM)
    turn = np.random.default_rng(seed).permutation(len(samples)).astype(np.int32)
    return samples.compress(thin(samples, SPACING_MM, turn), axis=0)


def _mean_and_discarded(distances: np.ndarray) -> tuple[float, float]:
    """The mean without the discarded distances, and their share."""
    discarded = distances >= DISCARD_MM
    return float(distances[~discarded].mean()), float(discarded.mean())

"""Evenly spaced points on a mesh, as DTU's evaluation makes them: a lattice on each triangle, then thinning."""

import numpy as np
from scipy.spatial import KDTree

from surfel.errors import SurfelError

MAX_SAMPLES = 100_000_000  # 4 square metres at DTU's spacing, many times its largest object
MAX_PAIRS = 500_000_000
SLAB_POINTS = 1 << 17
PROBE_STRIDE = 128


def sample_triangles(vertices: np.ndarray, faces: np.ndarray, spacing: float) -> np.ndarray:
    """(N, 3): every vertex, then each triangle's lattice along the two edges from its first vertex."""
    steps = _lattice_steps(vertices, faces, spacing)
    estimate = steps.prod(axis=1).sum() / 2
    if not estimate <= MAX_SAMPLES:
        raise SurfelError(
            f"The mesh would give {estimate:.2g} samples, over the limit of {MAX_SAMPLES:.0e}: it is "
            f"{np.ptp(vertices, axis=0).max():.3g} mm across once scaled. Is it in the units of the scene's cameras?"
        )
    sampled = np.flatnonzero(steps.all(axis=1))
    sampled = sampled[np.lexsort(steps[sampled].T)]
    # Triangles with equal step counts share their barycentric weights.
    changes = np.flatnonzero(np.diff(steps[sampled], axis=0, prepend=0).any(axis=1))
    parts = [vertices]
    for group in np.split(sampled, changes)[1:]:
        weights = _lattice_weights(*steps[group[0]].astype(int))
        parts.append((weights @ vertices[faces[group]]).reshape(-1, 3))
    return np.concatenate(parts)


def thin(points: np.ndarray, radius: float, turn: np.ndarray) -> np.ndarray:
    """(N,) bool: who is left when each point still there at its `turn` removes all others within `radius`.

    This is that sequential rule exactly, in about log N rounds: a point whose earlier neighbours have all been removed
    is sure to stay, so all such points can remove their later neighbours at once.
    """
    slabs = _close_pairs(points, radius, turn)
    kept = np.ones(len(points), bool)
    while slabs:
        waiting = np.zeros(len(points), bool)
        for _, later in slabs:
            waiting[later] = True
        for earlier, later in slabs:
            kept[later[~waiting[earlier]]] = False
        slabs = [pairs.compress(live, axis=1) for pairs in slabs if (live := kept[pairs].all(axis=0)).any()]
    return kept


def _lattice_steps(vertices: np.ndarray, faces: np.ndarray, spacing: float) -> np.ndarray:
    """(F, 2), as floats because the wrong units could overflow integers. Zero for a triangle with no area."""
    edges = vertices[faces[:, 1:]] - vertices[faces[:, :1]]
    lengths = np.linalg.norm(edges, axis=2)
    twice_area = np.linalg.norm(np.cross(edges[:, 0], edges[:, 1]), axis=1)
    sine = np.divide(twice_area, lengths.prod(axis=1), out=np.zeros(len(faces)), where=twice_area > 0)
    return np.floor(lengths * np.sqrt(sine)[:, None] / spacing)


def _lattice_weights(n1: int, n2: int) -> np.ndarray:
    """(K, 3), barycentric: the centres of an n1 by n2 grid's cells that lie strictly inside the triangle."""
    i, j = np.nonzero((2 * np.arange(n1)[:, None] + 1) * n2 < (2 * (n2 - np.arange(n2)) - 1) * n1)
    a, b = (i + 0.5) / n1, (j + 0.5) / n2
    return np.stack([1 - a - b, a, b], axis=1)


def _close_pairs(points: np.ndarray, radius: float, turn: np.ndarray) -> list[np.ndarray]:
    """Each pair within `radius` once, as (2, P) int32 arrays with the earlier turn in the first row.

    The search goes in slabs across the longest axis: a small tree stays in the cache, and its memory is reused.
    """
    axis = np.argmax([np.ptp(column) for column in points.T])
    order = np.argsort(points[:, axis]).astype(np.int32)
    along = points[order, axis]
    slabs, total = [], 0
    for start in range(0, len(points), SLAB_POINTS):
        reach = along[start : start + SLAB_POINTS][-1] + radius
        # In the order given, neighbours are mostly together, and the tree is built sooner.
        own, beyond = np.split(order[start : np.searchsorted(along, reach, side="right")], [SLAB_POINTS])
        members = np.concatenate([np.sort(own), beyond])
        tree = KDTree(points.take(members, axis=0), leafsize=16, balanced_tree=False, compact_nodes=False)
        # Pairs grow with the square of the density, so count a sample of them before listing them all.
        expected = (
            tree.query_ball_point(tree.data[::PROBE_STRIDE], radius, return_length=True).sum() * PROBE_STRIDE // 2
        )
        if total + expected > MAX_PAIRS:
            raise SurfelError(
                f"The mesh is too dense to thin: {len(points)} samples lie within {along[-1] - along[0]:.3g} mm once "
                "scaled. Is it in the units of the scene's cameras?"
            )
        local = tree.query_pairs(radius, output_type="ndarray")
        first, second = members[local.compress(local[:, 0] < SLAB_POINTS, axis=0).T]
        slabs.append(np.where(turn[first] < turn[second], [first, second], [second, first]))
        total += len(first)
    return slabs

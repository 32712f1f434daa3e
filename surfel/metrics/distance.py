"""Distances from one point cloud to the nearest point of another."""

import numpy as np
from scipy.spatial import KDTree

CELLS_PER_SIDE = 128
QUERIES_PER_CALL = 1 << 20


def nearest_distances(queries: np.ndarray, targets: np.ndarray, limit: float) -> np.ndarray:
    """(len(queries),), infinite where the distance is `limit` or more. Neither cloud may be empty."""
    tree = search_tree(targets)
    distances = np.empty(len(queries))
    order = order_by_cell(queries)
    for batch in np.split(order, range(QUERIES_PER_CALL, len(order), QUERIES_PER_CALL)):
        distances[batch] = tree.query(queries[batch], distance_upper_bound=limit, workers=-1)[0]
    return distances


def search_tree(points: np.ndarray) -> KDTree:
    """Its indices are into its own `data`, which has another order than `points`."""
    return KDTree(points[order_by_cell(points)], leafsize=32, balanced_tree=False)


def order_by_cell(points: np.ndarray) -> np.ndarray:
    """An order that puts neighbours together, so that the tree's search stays in the cache."""
    cell = np.zeros(len(points), np.int32)
    for column in points.T:
        edges = np.linspace(column.min(), column.max(), CELLS_PER_SIDE, endpoint=False)
        cell = cell * CELLS_PER_SIDE + np.searchsorted(edges[1:], column).astype(np.int32)
    return np.argsort(cell)

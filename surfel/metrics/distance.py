"""Distances from one point cloud to the nearest point of another."""

import numpy as np
from scipy.spatial import KDTree

CELLS_PER_SIDE = 128
INDEX_BITS = 40
QUERIES_PER_CALL = 1 << 18


def nearest_distances(queries: np.ndarray, targets: np.ndarray, limit: float) -> np.ndarray:
    """(len(queries),), infinite where the distance is `limit` or more. Neither cloud may be empty."""
    tree = search_tree(targets)
    distances = np.empty(len(queries))
    order = order_by_cell(queries)
    for batch in np.split(order, range(QUERIES_PER_CALL, len(order), QUERIES_PER_CALL)):
        distances[batch] = tree.query(queries.take(batch, axis=0), distance_upper_bound=limit, workers=-1)[0]
    return distances


def search_tree(points: np.ndarray) -> KDTree:
    """Its indices are into its own `data`, which has another order than `points`."""
    return KDTree(points.take(order_by_cell(points), axis=0), leafsize=48, balanced_tree=False)


def order_by_cell(points: np.ndarray) -> np.ndarray:
    """An order that puts neighbours together, so that the tree's search stays in the cache."""
    keys = np.zeros(len(points), np.int64)
    for column in points.T:
        from_least = column - column.min()
        from_least *= (CELLS_PER_SIDE - 1) / (from_least.max() + 1e-30)
        keys *= CELLS_PER_SIDE
        keys += from_least.astype(np.int32)
    # Sorting each cell and index as one number is several times as fast as `np.argsort`.
    keys <<= INDEX_BITS
    keys |= np.arange(len(points))
    keys.sort()
    return keys & (1 << INDEX_BITS) - 1

"""Fitting a similarity, as a (4, 4) matrix: to pairs of points, to pairs with outliers, and to two clouds."""

import numpy as np

from surfel.metrics.distance import order_by_cell, search_tree

RANSAC_TRIALS = 100_000
RANSAC_PAIRS = 6
RANSAC_BATCH = 1000
ICP_ITERATIONS = 30
ICP_SETTLED = 1e-6  # the change in the share of points that have a partner
BATCH_POINTS = 1 << 18


def batches(rows: np.ndarray) -> list[np.ndarray]:
    """Views of a few rows each, at least one, so that working on a large cloud makes no copies of all of it."""
    return np.split(rows, range(BATCH_POINTS, len(rows), BATCH_POINTS))


def transformed(points: np.ndarray, transform: np.ndarray) -> np.ndarray:
    # Not matmul: on so thin a product BLAS's threads only spin.
    return np.einsum("ij,nj->ni", transform[:3, :3], points) + transform[:3, 3]


def rms_radius(points: np.ndarray) -> float:
    return float(np.sqrt(points.var(axis=0).sum()))


def fit_similarity(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Umeyama's least squares, from (..., N, 3) twice to (..., 4, 4). A source with no extent gets the scale 0."""
    source_mean, target_mean = source.mean(axis=-2), target.mean(axis=-2)
    source, target = source - source_mean[..., None, :], target - target_mean[..., None, :]
    products = np.einsum("...ni,...nj->...ij", target, source)
    return _from_moments(source_mean, target_mean, products, np.square(source).sum(axis=(-2, -1)))


def _from_moments(
    source_mean: np.ndarray, target_mean: np.ndarray, products: np.ndarray, squares: np.ndarray
) -> np.ndarray:
    """`products` sums target times source, and `squares` the source's squared lengths, all about their means."""
    left, singular, right = np.linalg.svd(products)
    handedness = np.sign(np.linalg.det(left @ right))
    left[..., 2] *= handedness[..., None]
    singular[..., 2] *= handedness
    scale = singular.sum(axis=-1) / np.maximum(squares, np.finfo(float).tiny)
    transform = np.broadcast_to(np.eye(4), (*scale.shape, 4, 4)).copy()
    transform[..., :3, :3] = scale[..., None, None] * (left @ right)
    transform[..., :3, 3] = target_mean - np.einsum("...ij,...j->...i", transform[..., :3, :3], source_mean)
    return transform


def fit_by_ransac(
    source: np.ndarray, target: np.ndarray, inlier_distance: float, seed: int, enough: float = np.inf
) -> tuple[np.ndarray, int]:
    """Of the fits to random pairs, the one with the most inliers and then their least error, and how many it has.

    There is no refit. The search ends early once a fit has `enough` inliers.
    """
    draws = np.random.default_rng(seed).integers(len(source), size=(RANSAC_TRIALS, RANSAC_PAIRS))
    best, best_rank = np.eye(4), (0, 0.0)
    for batch in np.split(draws, range(RANSAC_BATCH, RANSAC_TRIALS, RANSAC_BATCH)):
        trials = fit_similarity(source[batch], target[batch])
        moved = trials[:, :3, :3] @ source.T + trials[:, :3, 3:]
        squares = np.square(moved - target.T).sum(axis=1)
        # A fit that shrinks the source to a spot would have for inliers whatever is heaped up there.
        has_extent = moved.var(axis=2).sum(axis=1) > inlier_distance**2
        close = (squares < inlier_distance**2) & has_extent[:, None]
        inliers, errors = close.sum(axis=1), (squares * close).sum(axis=1)
        first = np.lexsort((errors, -inliers))[0]
        if (rank := (int(inliers[first]), -errors[first])) > best_rank:
            best, best_rank = trials[first], rank
        if best_rank[0] >= enough:
            break
    return best, best_rank[0]


def fit_by_icp(source: np.ndarray, target: np.ndarray, reach: float) -> np.ndarray:
    """Point-to-point ICP from the identity, over the pairs closer than `reach`."""
    tree, order = search_tree(target), order_by_cell(source)
    centre = source.mean(axis=0)  # about which sums keep their digits, however far off the origin is
    transform, previous_share = np.eye(4), np.inf
    for _ in range(ICP_ITERATIONS):
        count, sums, products = 0, np.zeros(6), np.zeros((6, 3))  # of each point beside its partner
        for batch in batches(order):
            points = source.take(batch, axis=0)
            distances, partners = tree.query(transformed(points, transform), distance_upper_bound=reach, workers=-1)
            paired = np.isfinite(distances)
            pairs = np.hstack([points[paired] - centre, tree.data[partners[paired]] - centre])
            count += len(pairs)
            sums += pairs.sum(axis=0)
            products += np.einsum("ni,nj->ij", pairs, pairs[:, :3])
        if not count or abs(count / len(source) - previous_share) < ICP_SETTLED:
            break
        means, previous_share = sums / count, count / len(source)
        products -= np.outer(sums, means[:3])
        transform = _from_moments(centre + means[:3], centre + means[3:], products[3:], np.trace(products[:3]))
    return transform

"""Fitting a similarity, as a (4, 4) matrix: to pairs of points, to pairs with outliers, and to two clouds."""

import numpy as np

from surfel.metrics.distance import order_by_cell, search_tree

RANSAC_TRIALS = 100_000
RANSAC_PAIRS = 6
RANSAC_BATCH = 1000
ICP_ITERATIONS = 30
ICP_SETTLED = 1e-6  # the change in the share of points that have a partner


def transformed(points: np.ndarray, transform: np.ndarray) -> np.ndarray:
    # Not matmul: on so thin a product BLAS's threads only spin.
    return np.einsum("ij,nj->ni", transform[:3, :3], points) + transform[:3, 3]


def fit_similarity(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Umeyama's least squares, from (..., N, 3) twice to (..., 4, 4). A source with no extent gets the scale 0."""
    source_mean, target_mean = source.mean(axis=-2), target.mean(axis=-2)
    source, target = source - source_mean[..., None, :], target - target_mean[..., None, :]
    left, singular, right = np.linalg.svd(np.einsum("...ni,...nj->...ij", target, source))
    handedness = np.sign(np.linalg.det(left @ right))
    left[..., 2] *= handedness[..., None]
    singular[..., 2] *= handedness
    scale = singular.sum(axis=-1) / np.maximum(np.square(source).sum(axis=(-2, -1)), np.finfo(float).tiny)
    transform = np.broadcast_to(np.eye(4), (*scale.shape, 4, 4)).copy()
    transform[..., :3, :3] = scale[..., None, None] * (left @ right)
    transform[..., :3, 3] = target_mean - np.einsum("...ij,...j->...i", transform[..., :3, :3], source_mean)
    return transform


def fit_by_ransac(source: np.ndarray, target: np.ndarray, inlier_distance: float, seed: int) -> np.ndarray:
    """Of the fits to random pairs, the one with the most inliers and then their least error. There is no refit."""
    draws = np.random.default_rng(seed).integers(len(source), size=(RANSAC_TRIALS, RANSAC_PAIRS))
    trials = fit_similarity(source[draws], target[draws])
    inliers, errors = [], []
    for batch in np.split(trials, range(RANSAC_BATCH, RANSAC_TRIALS, RANSAC_BATCH)):
        squares = np.square(batch[:, :3, :3] @ source.T + batch[:, :3, 3:] - target.T).sum(axis=1)
        close = squares < inlier_distance**2
        inliers.append(close.sum(axis=1))
        errors.append((squares * close).sum(axis=1))
    return trials[np.lexsort((np.concatenate(errors), -np.concatenate(inliers)))[0]]


def fit_by_icp(source: np.ndarray, target: np.ndarray, reach: float) -> np.ndarray:
    """Point-to-point ICP from the identity, over the pairs closer than `reach`."""
    tree, source = search_tree(target), source[order_by_cell(source)]
    transform, previous_share = np.eye(4), np.inf
    for _ in range(ICP_ITERATIONS):
        distances, partners = tree.query(transformed(source, transform), distance_upper_bound=reach, workers=-1)
        paired = np.isfinite(distances)
        if not paired.any() or abs(paired.mean() - previous_share) < ICP_SETTLED:
            break
        transform, previous_share = fit_similarity(source[paired], tree.data[partners[paired]]), paired.mean()
    return transform

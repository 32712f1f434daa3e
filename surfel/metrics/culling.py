"""Removing what lies outside the object's silhouettes, before it is scored."""

from collections.abc import Iterable

import numpy as np
from scipy.spatial import KDTree

DILATION_PIXELS = 24


def inside_silhouettes(vertices: np.ndarray, silhouettes: Iterable[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """(V,) bool: true unless some view, a (3, 4) projection and an (H, W) mask, sees the vertex off its dilated mask.

    As in the protocol, pixel centres are at whole numbers, and a vertex counts even if hidden or behind the camera.
    """
    columns = np.ascontiguousarray(vertices.T)
    inside = np.ones(len(vertices), bool)
    for projection, mask in silhouettes:
        height, width = mask.shape
        # Not matmul: on so thin a product BLAS's threads only spin.
        projected = np.einsum("ij,jv->iv", projection[:, :3], columns) + projection[:, 3:]
        with np.errstate(divide="ignore", invalid="ignore"):
            x, y = projected[:2] / projected[2]
        seen = np.flatnonzero(inside & (x > 0) & (x < width - 1) & (y > 0) & (y < height - 1))
        inside[seen] = in_dilated(mask, np.rint(y[seen]).astype(int), np.rint(x[seen]).astype(int))
    return inside


def in_dilated(mask: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The mask dilated by a disc, read at these pixels only: the set pixel nearest an unset one is on the outline."""
    hit = mask[rows, columns]
    padded = np.pad(mask, 1)
    interior = padded[:-2, 1:-1] & padded[2:, 1:-1] & padded[1:-1, :-2] & padded[1:-1, 2:]
    outline = np.column_stack(np.divmod(np.flatnonzero(mask & ~interior), mask.shape[1]))
    misses = np.column_stack([rows[~hit], columns[~hit]])
    hit[~hit] = KDTree(outline).query(misses, distance_upper_bound=DILATION_PIXELS + 1)[0] <= DILATION_PIXELS
    return hit

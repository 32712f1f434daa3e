"""The three directions that the floors, walls and furniture of a built place face, if the scene has such."""

import math
from collections.abc import Sequence

import numpy as np

from surfel.stereo.view import StereoView, unit

TILE = 8  # pixels. One window's plane is too noisy to tell a direction, so each tile's depths are fitted
MOST_NORMALS, MOST_POINTS, TRIES = 6000, 20_000, 300
CONES = (0.2, 0.15, 0.1, 0.1, 0.07, 0.07)  # in radians, of the normals that refine an axis in turn
TURNS = 360  # in half a circle
CELL = 3  # pixels' footprints
REACH = 500  # cells either way
MIN_SHARPNESS = 2.2  # of the best turn over the median one. Our rooms have 3 or more, and our objects under 1.8
LEAST = 50


def find_axes(views: Sequence[StereoView], random: np.random.Generator) -> np.ndarray | None:
    """(3, 3), an axis to a row.

    The first is the commonest normal. Plain walls have no normals, so the others are where the points line up best.
    """
    normals = random.permutation(np.concatenate([_tile_normals(view) for view in views]))[:MOST_NORMALS]
    if len(normals) < LEAST:
        return None
    first = _commonest(normals)
    points = random.permutation(_cells_beside(first, views))[:MOST_POINTS]
    if len(points) < LEAST:
        return None
    across = np.linalg.svd(first[None]).Vh[1:]
    angles = np.arange(TURNS) * math.pi / TURNS
    directions = np.cos(angles)[:, None] * across[0] + np.sin(angles)[:, None] * across[1]
    sharpness = np.array([_sharpness(np.einsum("ni,i->n", points, direction)) for direction in directions])
    if sharpness.max() < MIN_SHARPNESS * np.median(sharpness):
        return None
    second = directions[sharpness.reshape(2, -1).sum(axis=0).argmax()]
    return np.stack([first, second, np.cross(first, second)])


def _tile_normals(view: StereoView) -> np.ndarray:
    """(N, 3), in the world."""
    rows, columns = view.camera.height // TILE, view.camera.width // TILE
    maps = np.stack([each.cpu().double().numpy() for each in (*view.rays, view.inverse_depths, view.known)])
    tiles = maps[:, : rows * TILE, : columns * TILE].reshape(5, rows, TILE, columns, TILE)
    tiles = tiles.transpose(1, 3, 0, 2, 4).reshape(rows * columns, 5, TILE * TILE)
    tiles = tiles[tiles[:, 4].mean(axis=1) > 0.8]
    moments = np.einsum("tip,tjp->tij", tiles[:, :3] * tiles[:, 4:], tiles[:, :4])
    planes = np.linalg.solve(moments[:, :, :3], moments[:, :, 3:])[:, :, 0]
    normals = np.einsum("ti,ij->tj", planes, view.camera.world_to_camera[:3, :3].numpy())
    return normals / np.linalg.norm(normals, axis=1, keepdims=True)


def _commonest(normals: np.ndarray) -> np.ndarray:
    """Opposite normals count as the same."""
    alike = np.abs(np.einsum("ti,ni->tn", normals[:TRIES], normals)) > math.cos(CONES[2])
    axis = normals[alike.sum(axis=1).argmax()]
    for cone in CONES:
        cosines = np.einsum("ni,i->n", normals, axis)
        axis = axis + np.einsum("n,ni->i", np.sign(cosines) * (np.abs(cosines) > math.cos(cone)), normals)
        axis /= np.linalg.norm(axis)
    return axis


def _cells_beside(axis: np.ndarray, views: Sequence[StereoView]) -> np.ndarray:
    """(N, 3), in cells: a point from each piece of the surfaces that do not face along the axis."""
    points, footprints = [], []
    for view in views:
        known = view.known[::4, ::4]
        found, normals = (
            each[:, ::4, ::4][:, known].T.cpu().numpy() for each in (view.points(), view.to_world(unit(view.planes)))
        )
        points.append(found[np.abs(np.einsum("ni,i->n", normals, axis)) < 0.7])
        footprints.append(1 / view.inverse_depths[::4, ::4][known].cpu().numpy() / view.camera.pinhole[0])
    cells = np.concatenate(points).astype(np.float64) / (CELL * np.median(np.concatenate(footprints)))
    return cells[np.unique(np.floor(cells / 2).astype(np.int64).view("V24"), return_index=True)[1]]


def _sharpness(offsets: np.ndarray) -> float:
    cells = (offsets - np.median(offsets) + REACH).clip(0, 2 * REACH).astype(int)
    return float(np.square(np.bincount(cells)[1 : 2 * REACH]).sum())

"""What a set of cameras sees of a set of points, and the frame that follows from that."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from surfel.camera import Camera
from surfel.data.frame import SceneFrame

TYPICAL_DEPTH = 2.5  # as on DTU, for which the losses' weights and the near plane were chosen
MOST_CAMERAS, MOST_POINTS = 64, 50_000
CELLS = 8  # along each side of a view
HIDDEN_BEYOND = 1.5  # times the nearest depth in its cell, a point is taken to be behind a surface

T = TypeVar("T")


def some(items: Sequence[T], most: int) -> Sequence[T]:
    """Evenly spaced."""
    return items[:: -(-len(items) // most)]


def sight(camera: Camera, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Which points are in view, (N,); where, (N, 2) as shares of the width and height; and their depths, (N,)."""
    pose, (fx, fy, cx, cy) = camera.world_to_camera.numpy(), camera.pinhole
    local = points @ pose[:3, :3].T + pose[:3, 3]
    ahead = np.flatnonzero(local[:, 2] > 0)
    places = (local[ahead, :2] / local[ahead, 2:] * (fx, fy) + (cx, cy)) / (camera.width, camera.height)
    inside = ((places >= 0) & (places < 1)).all(axis=1)
    return ahead[inside], places[inside], local[ahead[inside], 2]


def frame_around(cameras: Sequence[Camera], points: np.ndarray) -> SceneFrame | None:
    """Centred on what is seen, and scaled so that its median depth is TYPICAL_DEPTH. None if nothing is seen.

    It owes nothing to how the cameras are spread or where their axes meet, so it suits a walk as well as an orbit.
    """
    points = points[:: max(1, len(points) // MOST_POINTS)]
    depths, seen = [], np.zeros(len(points), bool)
    for camera in some(cameras, MOST_CAMERAS):
        indices, places, z = sight(camera, points)
        if len(indices):
            cells = (places * CELLS).astype(int) @ (1, CELLS)
            nearest = np.full(CELLS * CELLS, np.inf)
            np.minimum.at(nearest, cells, z)
            visible = z < HIDDEN_BEYOND * nearest[cells]
            depths.append(np.median(z[visible]))
            seen[indices[visible]] = True
    return frame_at(points[seen], float(np.median(depths))) if depths else None


def frame_at(points: np.ndarray, depth: float) -> SceneFrame:
    x, y, z = np.median(points, axis=0).tolist()
    return SceneFrame((x, y, z), TYPICAL_DEPTH / depth)

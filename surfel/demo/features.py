"""Starting points where structure from motion would find them: at the corners that a photo shows."""

import numpy as np
from scipy.ndimage import gaussian_filter, maximum_filter

from surfel.data.points import Points
from surfel.demo.rig import Rig
from surfel.demo.solid import Solid

POINTS_PER_VIEW = 100
WINDOW = 1.5  # pixels
MIN_CONTRAST = 2.0  # grey levels per pixel, in the weaker direction; the sensor's noise stays below it
MAX_STEP = 0.02  # of the depth: a corner that lies across a greater step is no point in space
BACKGROUND_SHARE = 0.002  # of the corners behind the subject, which few photos share
PIXEL_NOISE = 0.3
DEPTH_NOISE = 1.0  # in pixel footprints
OUTLIER_SHARE = 0.015
OUTLIER_NOISE = 0.1  # of the depth


def feature_points(
    photo: np.ndarray, rig: Rig, view: int, solid: Solid, subject_triangles: int, random: np.random.Generator
) -> Points:
    """The points that one photo adds. The subject is the first `subject_triangles` of the solid."""
    eye, (rows, columns) = rig.centres[view], _corners(photo)
    hit, hits = solid.cast(eye, rig.directions(view, rows, columns))
    rows, columns = rows[hit], columns[hit]
    matched = (hits.triangles < subject_triangles) | (random.random(len(rows)) < BACKGROUND_SHARE)

    down, across = np.array([[0, -2, 2, 0, 0], [0, 0, 0, -2, 2]])[..., None]
    depths, *around = solid.reach(eye, rig.directions(view, rows + down, columns + across))
    # On a plane, however steep, the inverse depth is the mean of those around it.
    smooth = np.abs(np.mean(depths / around, axis=0) - 1) < MAX_STEP
    chosen = random.permutation(np.flatnonzero(matched & smooth))[:POINTS_PER_VIEW]
    rows, columns, depths = rows[chosen], columns[chosen], depths[chosen]

    rays = rig.directions(view, random.normal(rows, PIXEL_NOISE), random.normal(columns, PIXEL_NOISE))
    spread = np.where(random.random(len(chosen)) < OUTLIER_SHARE, OUTLIER_NOISE, DEPTH_NOISE / rig.focal)
    positions = eye + rays * (depths * random.normal(1, spread))[:, None]
    return Points(positions.round(6), photo[rows, columns])


def _corners(photo: np.ndarray) -> tuple[np.ndarray, ...]:
    """The rows and columns of Shi and Tomasi's corners."""
    dy, dx = np.gradient(photo.mean(axis=2, dtype=np.float32))
    xx, xy, yy = (gaussian_filter(product, WINDOW) for product in (dx * dx, dx * dy, dy * dy))
    weaker = (xx + yy) / 2 - np.hypot((xx - yy) / 2, xy)
    return np.nonzero((weaker > MIN_CONTRAST**2) & (weaker == maximum_filter(weaker, 3)))

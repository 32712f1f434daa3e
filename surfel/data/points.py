"""The points that training starts from: read from a file, or drawn at random."""

import logging
from pathlib import Path
from typing import NamedTuple

import numpy as np

from surfel import ply
from surfel.data import colmap
from surfel.errors import SurfelError

LEAST_POINTS = 50  # fewer tell neither where to start nor the scene's scale
RANDOM_COUNT = 100_000
RANDOM_GREY = 127
RANDOM_SEED = 0  # the same for every run, like a file of points

logger = logging.getLogger(__name__)


class Points(NamedTuple):
    positions: np.ndarray  # (P, 3) float64, so that a scene far from the origin keeps its detail
    colors: np.ndarray  # (P, 3) uint8

    @classmethod
    def grey(cls, positions: np.ndarray) -> "Points":
        return cls(positions, np.full(positions.shape, RANDOM_GREY, np.uint8))

    @classmethod
    def none(cls) -> "Points":
        return cls.grey(np.empty((0, 3)))


def read_points(path: Path) -> Points:
    """The finite points of a PLY file or of COLMAP's points3D."""
    positions, colors = _read_ply(path) if path.suffix.lower() == ".ply" else colmap.read_points(path)
    finite = (np.abs(positions) <= np.finfo(np.float32).max).all(axis=1)
    if not finite.all():
        logger.warning("Dropped %d of the %d points in %s: they are not finite.", (~finite).sum(), len(finite), path)
    return Points(positions[finite].astype(np.float64), colors[finite])


def random_in_cube(half_side: float) -> Points:
    return Points.grey(np.random.default_rng(RANDOM_SEED).uniform(-half_side, half_side, (RANDOM_COUNT, 3)))


def random_in_unit_ball() -> Points:
    random = np.random.default_rng(RANDOM_SEED)
    directions = random.normal(size=(RANDOM_COUNT, 3))
    radii = np.cbrt(random.random((RANDOM_COUNT, 1)))
    return Points.grey(radii * directions / np.linalg.norm(directions, axis=1, keepdims=True))


def _read_ply(path: Path) -> tuple[np.ndarray, np.ndarray]:
    vertices = ply.read_vertices(path)
    positions = ply.read_columns(path, vertices, ply.AXES)
    if not {*ply.CHANNELS} & {*(vertices.dtype.names or ())}:
        return Points.grey(positions)
    colors = ply.read_columns(path, vertices, ply.CHANNELS)
    if colors.dtype != np.uint8:
        raise SurfelError(f"{path} must store its colours as uchar, not {colors.dtype.name}.")
    return positions, colors

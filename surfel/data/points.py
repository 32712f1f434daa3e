"""The points that training starts from: read from a file, or drawn at random."""

import logging
from pathlib import Path
from typing import NamedTuple

import numpy as np

from surfel import ply
from surfel.data import colmap
from surfel.errors import SurfelError

RANDOM_COUNT = 100_000
RANDOM_GREY = 127
RANDOM_SEED = 0  # the same for every run, like a file of points

logger = logging.getLogger(__name__)


class Points(NamedTuple):
    positions: np.ndarray  # (P, 3) float32
    colors: np.ndarray  # (P, 3) uint8


def read_points(path: Path) -> Points:
    """The finite points of a PLY file or of COLMAP's points3D."""
    positions, colors = _read_ply(path) if path.suffix.lower() == ".ply" else colmap.read_points(path)
    finite = (np.abs(positions) <= np.finfo(np.float32).max).all(axis=1)
    if not finite.any():
        raise SurfelError(f"{path} holds no points to start from. Run `colmap point_triangulator`.")
    if not finite.all():
        logger.warning("Dropped %d of the %d points in %s: they are not finite.", (~finite).sum(), len(finite), path)
    return Points(positions[finite].astype(np.float32), colors[finite])


def random_in_cube(half_side: float) -> Points:
    return _grey(np.random.default_rng(RANDOM_SEED).uniform(-half_side, half_side, (RANDOM_COUNT, 3)))


def random_in_unit_ball() -> Points:
    random = np.random.default_rng(RANDOM_SEED)
    directions = random.normal(size=(RANDOM_COUNT, 3))
    radii = np.cbrt(random.random((RANDOM_COUNT, 1)))
    return _grey(radii * directions / np.linalg.norm(directions, axis=1, keepdims=True))


def _grey(positions: np.ndarray) -> Points:
    return Points(positions.astype(np.float32), np.full(positions.shape, RANDOM_GREY, np.uint8))


def _read_ply(path: Path) -> tuple[np.ndarray, np.ndarray]:
    vertices = ply.read_vertices(path)
    colors = ply.read_columns(path, vertices, ["red", "green", "blue"])
    if colors.dtype != np.uint8:
        raise SurfelError(f"{path} must store its colours as uchar, not {colors.dtype.name}.")
    return ply.read_columns(path, vertices, ["x", "y", "z"]), colors

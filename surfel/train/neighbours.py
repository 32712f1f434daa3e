"""Which views see about what another one sees."""

import math
from collections.abc import Sequence

import numpy as np

from surfel.camera import Camera

MAX_NEIGHBOURS = 8
MAX_ANGLE = math.radians(30)


def find_neighbours(cameras: Sequence[Camera]) -> list[list[int]]:
    """For each camera, the nearest others whose axis is within MAX_ANGLE of its own."""
    centres = np.array([camera.centre.numpy() for camera in cameras])
    axes = np.array([camera.world_to_camera[2, :3].numpy() for camera in cameras])
    found = []
    for centre, axis in zip(centres, axes, strict=True):
        distances = np.linalg.norm(centres - centre, axis=1)
        candidates = np.flatnonzero((axes @ axis >= math.cos(MAX_ANGLE)) & (distances > 0))
        found.append(candidates[np.argsort(distances[candidates], kind="stable")][:MAX_NEIGHBOURS].tolist())
    return found

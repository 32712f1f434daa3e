"""Which views see about what another one sees."""

import math

import numpy as np

from surfel.scene import Scene

MAX_NEIGHBOURS = 8
MAX_ANGLE = math.radians(30)
MIN_BASELINE = 0.07  # in scene extents: about 4° on an orbit. The next frame of a video tells nothing of depth


def find_neighbours(scene: Scene) -> list[list[int]]:
    """For each view, the nearest others whose axis is within MAX_ANGLE of its own, and that all stand apart."""
    centres = np.array([view.camera.centre.numpy() for view in scene.views])
    axes = np.array([view.camera.world_to_camera[2, :3].numpy() for view in scene.views])
    baseline = MIN_BASELINE * scene.extent
    found = []
    for index, axis in enumerate(axes):
        left = np.flatnonzero(axes @ axis >= math.cos(MAX_ANGLE))
        left = left[np.argsort(np.linalg.norm(centres[left] - centres[index], axis=1), kind="stable")]
        taken = [index]
        while len(taken) <= MAX_NEIGHBOURS:
            left = left[np.linalg.norm(centres[left] - centres[taken[-1]], axis=1) > baseline]
            if not len(left):
                break
            taken.append(int(left[0]))
        found.append(taken[1:])
    return found

"""The first surfels: one for each point of the scene."""

import math

import numpy as np
import torch
from scipy.spatial import KDTree

from surfel.errors import SurfelError
from surfel.scene import Scene
from surfel.surfels import SH_COEFFICIENTS, SH_CONSTANT, Gaussians, Surfels
from surfel.train.randomness import Purpose, generator

NEIGHBOURS = 3
OPACITY = 0.1


def initial_surfels(scene: Scene, seed: int, primitive: str = "surfel") -> Surfels:
    points = scene.points.numpy()
    count = len(points)
    if count <= NEIGHBOURS:
        raise SurfelError(f"The scene has {count} starting points; training needs at least {NEIGHBOURS + 1}.")
    distances, _ = KDTree(points).query(points, NEIGHBOURS + 1, workers=torch.get_num_threads())
    log_scales = 0.5 * np.log(np.maximum(np.mean(distances[:, 1:] ** 2, axis=1), 1e-7))
    # As in the release: uniform in each component, which is not a uniform rotation.
    quats = generator(seed, Purpose.ROTATIONS).random((count, 4), dtype=np.float32)
    kind = Gaussians if primitive == "gaussian" else Surfels
    if kind is Gaussians:
        quats[:] = 1, 0, 0, 0
    sh = torch.zeros(count, SH_COEFFICIENTS, 3)
    sh[:, 0] = (scene.point_colors / 255 - 0.5) / SH_CONSTANT
    return kind(
        scene.points.float().clone(),
        torch.from_numpy(quats),
        torch.from_numpy(log_scales).float()[:, None].repeat(1, kind.SCALES),
        torch.full((count,), logit(OPACITY)),
        sh,
    )


def logit(opacity: float) -> float:
    return math.log(opacity / (1 - opacity))

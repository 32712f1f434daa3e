"""The first surfels: one for each point of the scene, or a given model."""

import math

import numpy as np
import torch
from scipy.spatial import KDTree

from surfel.errors import SurfelError
from surfel.model import Model
from surfel.scene import Scene
from surfel.settings import Settings, Start
from surfel.surfels import SH_COEFFICIENTS, SH_CONSTANT, Gaussians, Surfels, logit
from surfel.train.randomness import Purpose, generator

NEIGHBOURS = 3
PLANE_POINTS = 10
OPACITY = 0.1
RELEASE_START = Start()


def first_model(scene: Scene, settings: Settings) -> Model:
    if not settings.init:
        surfels = initial_surfels(scene, settings.seed, settings.train.primitive, settings.train.start)
        return Model(surfels, scene.frame)
    surfels = (model := Model.load(settings.init, scene, settings)).surfels
    if isinstance(surfels, Gaussians) != (settings.train.primitive == "gaussian") or not len(surfels):
        raise SurfelError(
            f"init={settings.init} holds {len(surfels)} splats of {surfels.SCALES} scales, which does not suit "
            f"train.primitive={settings.train.primitive}."
        )
    surfels.sh[:, (settings.train.sh_degree + 1) ** 2 :] = 0  # they would not be trained, but the file would keep them
    return model


def initial_surfels(scene: Scene, seed: int, primitive: str = "surfel", start: Start = RELEASE_START) -> Surfels:
    points = scene.points.numpy()
    count = len(points)
    if count <= NEIGHBOURS:
        raise SurfelError(f"The scene has {count} starting points; training needs at least {NEIGHBOURS + 1}.")
    tree, workers = KDTree(points), torch.get_num_threads()
    distances, _ = tree.query(points, NEIGHBOURS + 1, workers=workers)
    log_scales = 0.5 * np.log(np.maximum(np.mean(distances[:, 1:] ** 2, axis=1), 1e-7)) + math.log(start.size)
    # As in the release: uniform in each component, which is not a uniform rotation.
    quats = generator(seed, Purpose.ROTATIONS).random((count, 4), dtype=np.float32)
    kind = Gaussians if primitive == "gaussian" else Surfels
    if start.normals == "fitted":
        quats = _in_planes_of(points[tree.query(points, min(PLANE_POINTS, count), workers=workers)[1]])
    elif kind is Gaussians:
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


def _in_planes_of(groups: np.ndarray) -> np.ndarray:
    """(N, 4): rotations that turn z into the normal of each group of points, (N, K, 3)."""
    offsets = groups - groups.mean(axis=1, keepdims=True, dtype=np.float64)
    normals = np.linalg.eigh(np.einsum("nki,nkj->nij", offsets, offsets)).eigenvectors[:, :, 0]
    x, y, z = np.where(normals[:, 2:] < 0, -normals, normals).T
    return (np.stack([1 + z, -y, x, np.zeros_like(z)], axis=1) / np.sqrt(2 + 2 * z)[:, None]).astype(np.float32)

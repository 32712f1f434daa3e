"""The first surfels: on the scene's points, on what stereo finds too, or those of a given model."""

import logging
import math
from dataclasses import replace

import numpy as np
import torch
from scipy.spatial import KDTree

from surfel.errors import SurfelError
from surfel.model import Model
from surfel.scene import Scene
from surfel.settings import Settings, Start, Train
from surfel.stereo.seeds import Seeds, Stereo
from surfel.surfels import BACKDROP, SH_COEFFICIENTS, SH_CONSTANT, Gaussians, Surfels, logit
from surfel.train.randomness import Purpose, generator

NEIGHBOURS = 3
PLANE_POINTS = 10
RELEASE_START = Start()
MOST_SEEDS = 80_000  # densification adds the rest where the photos need them
LEAST_SEEDS = 100
SEED_SHARE, BACKDROP_SHARE = 0.55, 0.1  # of a budget

logger = logging.getLogger(__name__)


def first_model(scene: Scene, settings: Settings, device: torch.device) -> Model:
    if not settings.init:
        return Model(_first_surfels(scene, settings.seed, settings.train, device), scene.frame)
    surfels = (model := Model.load(settings.init, scene, settings)).surfels
    if isinstance(surfels, Gaussians) != (settings.train.primitive == "gaussian") or not len(surfels):
        raise SurfelError(
            f"init={settings.init} holds {len(surfels)} splats of {surfels.SCALES} scales, which does not suit "
            f"train.primitive={settings.train.primitive}."
        )
    surfels.sh[:, (settings.train.sh_degree + 1) ** 2 :] = 0  # they would not be trained, but the file would keep them
    return model


def initial_surfels(scene: Scene, seed: int, primitive: str = "surfel", start: Start = RELEASE_START) -> Surfels:
    """One for each of the scene's points."""
    return _surfels_on(_sparse_seeds(scene), seed, primitive, start)


def _first_surfels(scene: Scene, seed: int, train: Train, device: torch.device) -> Surfels:
    random, budget = generator(seed, Purpose.START), train.densify.max_surfels or math.inf
    if len(scene.points) > budget:
        rows = np.sort(random.choice(len(scene.points), max(int(SEED_SHARE * budget), NEIGHBOURS + 1), replace=False))
        scene = replace(scene, points=scene.points[rows], point_colors=scene.point_colors[rows])
    if train.start.points == "sparse":
        return initial_surfels(scene, seed, train.primitive, train.start)

    logger.info("Matching the photos by stereo.")
    sparse, stereo = _sparse_seeds(scene), Stereo(scene, train, device, random)
    seeds = stereo.surfaces(max(int(min(MOST_SEEDS, SEED_SHARE * budget)), 1))
    if len(seeds.spacings) < min(LEAST_SEEDS, len(sparse.spacings), SEED_SHARE * budget / 2):
        logger.warning("Stereo found almost no surface, so training starts from the scene's points alone.")
        return _surfels_on(sparse, seed, train.primitive, train.start)
    if np.ptp(sparse.colors, axis=0).any():  # or they are random points
        room = int(min(MOST_SEEDS, (1 - SEED_SHARE - BACKDROP_SHARE) * budget))
        seeds = Seeds.joined([seeds, _in_gaps(sparse, seeds).some(room, random)])
    if scene.is_object or not train.start.backdrop:
        return _surfels_on(seeds, seed, train.primitive, train.start)
    solid = len(seeds.spacings)
    seeds = Seeds.joined([seeds, stereo.backdrop().some(int(min(MOST_SEEDS, BACKDROP_SHARE * budget)), random)])
    surfels = _surfels_on(seeds, seed, train.primitive, train.start)
    return replace(surfels, extras={BACKDROP: (torch.arange(len(surfels)) >= solid).float()})


def _sparse_seeds(scene: Scene) -> Seeds:
    points = scene.points.numpy()
    if len(points) <= NEIGHBOURS:
        raise SurfelError(f"The scene has {len(points)} starting points; training needs at least {NEIGHBOURS + 1}.")
    tree, workers = KDTree(_without_repeats(points)), torch.get_num_threads()
    distances, nearest = tree.query(points, min(PLANE_POINTS, len(points)), workers=workers)
    spacings = np.sqrt(np.maximum(np.mean(distances[:, 1 : NEIGHBOURS + 1] ** 2, axis=1), 1e-7))
    offsets = (groups := tree.data[nearest]) - groups.mean(axis=1, keepdims=True)
    normals = np.linalg.eigh(np.einsum("nki,nkj->nij", offsets, offsets)).eigenvectors[:, :, 0]
    return Seeds(points, normals, scene.point_colors.numpy(), spacings)


def _without_repeats(points: np.ndarray) -> np.ndarray:
    """A tree cannot split equal points, and no search needs more of them than it returns."""
    ordered = points[order := np.lexsort(points.T)]
    surplus = order[PLANE_POINTS:][(ordered[PLANE_POINTS:] == ordered[:-PLANE_POINTS]).all(axis=1)]
    return np.delete(points, surplus, axis=0)


def _in_gaps(sparse: Seeds, dense: Seeds) -> Seeds:
    """The scene's points where stereo has none, as on thin or glossy things."""
    typical = np.median(dense.spacings)
    distances, _ = KDTree(dense.positions).query(sparse.positions, distance_upper_bound=0.7 * typical)
    return sparse._replace(spacings=np.minimum(sparse.spacings, 4 * typical)).take(np.isinf(distances))


def _surfels_on(seeds: Seeds, seed: int, primitive: str, start: Start) -> Surfels:
    count, kind = len(seeds.spacings), Gaussians if primitive == "gaussian" else Surfels
    # As in the release: uniform in each component, which is not a uniform rotation.
    quats = generator(seed, Purpose.ROTATIONS).random((count, 4), dtype=np.float32)
    if start.normals == "fitted":
        quats = _turning_z_into(seeds.normals)
    elif kind is Gaussians:
        quats[:] = 1, 0, 0, 0
    sh = torch.zeros(count, SH_COEFFICIENTS, 3)
    sh[:, 0] = (torch.from_numpy(seeds.colors) / 255 - 0.5) / SH_CONSTANT
    return kind(
        torch.tensor(seeds.positions, dtype=torch.float32),
        torch.from_numpy(quats),
        torch.from_numpy(np.log(seeds.spacings * start.size)).float()[:, None].repeat(1, kind.SCALES),
        torch.full((count,), logit(start.opacity)),
        sh,
    )


def _turning_z_into(normals: np.ndarray) -> np.ndarray:
    """(N, 4): unit quaternions."""
    normals = normals / np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-12)
    x, y, z = np.where(normals[:, 2:] < 0, -normals, normals).T
    return (np.stack([1 + z, -y, x, np.zeros_like(z)], axis=1) / np.sqrt(2 + 2 * z)[:, None]).astype(np.float32)

"""Starting points for posed photos that have none: random ones, where the cameras look."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from surfel.camera import Camera
from surfel.data.points import RANDOM_SEED
from surfel.data.sights import MOST_CAMERAS, sight, some

COUNT = 20_000
CANDIDATES = 200_000  # of which silhouettes leave few
NEAR, FAR = 0.4, 1.8  # in typical depths
LEAST_CONVERGENCE = 0.01  # the mean squared sine of the axes' angles to their main direction: about 6°
DEPTH_IN_STEPS = 10  # people move about a tenth of the distance to their subject between photos


def guess_depth(cameras: Sequence[Camera]) -> float:
    """The distance to where the axes meet, or else one that suits the cameras' spacing. 0 if they have none."""
    centres = np.stack([camera.centre.numpy() for camera in cameras])
    centres -= centres.mean(axis=0)
    axes = np.stack([camera.world_to_camera[2, :3].numpy() for camera in cameras])
    if len(places := np.unique(centres, axis=0)) < 2:
        return 0
    across = np.eye(3) - axes[:, :, None] * axes[:, None, :]
    if np.linalg.eigvalsh(across.mean(axis=0))[0] > LEAST_CONVERGENCE:
        focus = np.linalg.solve(across.sum(axis=0), np.einsum("nij,nj->i", across, centres))
        depths = np.einsum("ni,ni->n", focus - centres, axes)
        if np.mean(depths > 0) > 0.8:
            return float(np.median(depths))
    return DEPTH_IN_STEPS * float(np.median(KDTree(places).query(places, [2])[0]))


def points_in_view(cameras: Sequence[Camera], depth: float) -> np.ndarray:
    """(N, 3), in random order: the half of some random points in the cameras' views that the most cameras see."""
    random, cameras = np.random.default_rng(RANDOM_SEED), some(cameras, MOST_CAMERAS)
    clouds = []
    for camera in cameras:
        fx, fy, cx, cy = camera.pinhole
        x, y, z = random.uniform((0, 0, NEAR), (camera.width, camera.height, FAR), (CANDIDATES // len(cameras), 3)).T
        local = np.column_stack([(x - cx) / fx, (y - cy) / fy, np.ones(len(z))]) * depth * z[:, None]
        clouds.append(local @ camera.world_to_camera[:3, :3].numpy() + camera.centre.numpy())
    points = random.permutation(np.concatenate(clouds))
    seen = np.zeros(len(points), int)
    for camera in cameras:
        seen[sight(camera, points)[0]] += 1
    return points[seen >= np.median(seen)]

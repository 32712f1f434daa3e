"""Which other views tell the most about a view's depths."""

import numpy as np
import torch
from scipy.spatial import KDTree

from surfel.camera import Camera
from surfel.scene import Scene

MAX_NEIGHBOURS = 8
CANDIDATES = 200  # the nearest cameras
BEST_ANGLE, MAX_ANGLE = 12, 60  # in degrees, between two rays to a point. A small one tells little of its depth
FALL_OFF = 20  # in degrees: beyond the best angle, the photos look less and less alike
LEAST_WORTH = 1e-3  # of a view, where one that sees all at the best angle has 1
COVERED = 0.7  # how much of a probe's need a perfect view meets, so that the next is chosen for the other probes
GRID = 12  # probes along each side of a view
MOST_POINTS = 20_000
NEAR_POINTS = 5


def find_neighbours(scene: Scene) -> list[list[int]]:
    """For each view, the others that together see the most of it from a useful angle, best first."""
    cameras = [view.camera for view in scene.views]
    centres = np.array([camera.centre.numpy() for camera in cameras])
    projections = np.array([_projection(camera) for camera in cameras])
    found = []
    for index, probes in enumerate(probe_points(scene)):
        others = np.argsort(np.linalg.norm(centres - centres[index], axis=1), kind="stable")[:CANDIDATES]
        x, y, z = _projected(projections[others], probes)
        worth = _worth(probes - centres[index], probes - centres[others, None]) * _is_inside(x, y, z)
        found.append([int(others[each]) for each in _cover(worth)])
    return found


def probe_points(scene: Scene) -> list[np.ndarray]:
    """For each view, (N, 3) points on a grid of its rays, at about the depth of the scene's points there."""
    points = scene.points.detach().cpu().double().numpy()
    points = points[:: len(points) // MOST_POINTS + 1]
    places = (np.mgrid[:GRID, :GRID][::-1].reshape(2, -1).T + 0.5) / GRID
    probes = []
    for view in scene.views:
        x, y, z = _projected(_projection(view.camera)[None], points)[:, 0]
        if (seen := _is_inside(x, y, z)).sum() >= NEAR_POINTS:
            nearest = KDTree(np.column_stack([x[seen], y[seen]]) / z[seen, None]).query(places, NEAR_POINTS)[1]
            depths = np.sort(z[seen][nearest])[:, 1]  # the farther ones may be hidden, and the nearest a stray
        else:
            ranges = np.linalg.norm(points - view.camera.centre.numpy(), axis=1)
            depths = np.full(len(places), np.median(ranges) if len(ranges) else 2 * scene.extent)
        grid = view.camera.resized(GRID, GRID).unproject(torch.from_numpy(depths.reshape(GRID, GRID)))
        probes.append(grid.reshape(-1, 3).numpy())
    return probes


def pixel_footprint(scene: Scene) -> float:
    """A pixel's side at the usual depth of the scene's points."""
    pairs = zip(scene.views, probe_points(scene), strict=True)
    ranges = [(np.linalg.norm(probes - view.camera.centre.numpy(), axis=1), view.camera) for view, probes in pairs]
    return float(np.median([each / camera.pinhole[0] for each, camera in ranges]))


def _projection(camera: Camera) -> np.ndarray:
    """(3, 4), onto an image whose sides are 1."""
    return (camera.intrinsics @ camera.world_to_camera[:3]).numpy() / [[camera.width], [camera.height], [1]]


def _projected(projections: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(3, views, points)."""
    return np.einsum("vij,nj->ivn", projections[:, :, :3], points) + projections[:, :, 3].T[:, :, None]


def _is_inside(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
    return (x > 0) & (y > 0) & (x < z) & (y < z)


def _worth(own: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(views, probes), from 0 to 1, given the rays to the probes. A view from much nearer or farther is worth less."""
    own_range, ranges = (np.linalg.norm(rays, axis=-1).clip(1e-12) for rays in (own, others))
    angles = np.degrees(np.arccos(((own * others).sum(-1) / (own_range * ranges)).clip(-1, 1)))
    by_angle = np.where(angles < BEST_ANGLE, (angles / BEST_ANGLE) ** 2, np.exp((BEST_ANGLE - angles) / FALL_OFF))
    return by_angle * (angles < MAX_ANGLE) * np.minimum(ranges / own_range, own_range / ranges) ** 2


def _cover(worth: np.ndarray) -> list[int]:
    chosen: list[int] = []
    need, left = np.ones(worth.shape[1]), worth.mean(axis=1) > LEAST_WORTH
    while len(chosen) < MAX_NEIGHBOURS and left.any():
        chosen.append(best := int(np.where(left, (worth * need).sum(axis=1), -1).argmax()))
        left[best] = False
        need *= 1 - COVERED * np.sqrt(worth[best])
    return chosen

"""Tells apart the two camera logs of a Tanks and Temples scene, which share a name, by the scene's COLMAP model."""

from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from surfel.data import colmap
from surfel.metrics.distance import nearest_distances
from surfel.metrics.registration import fit_by_icp, rms_radius, transformed

MAX_POSE_GAP = 0.05  # in radians, and in multiples of the cameras' RMS radius
# In multiples of the scan's RMS radius. From a start that is further off, the protocol's ICP ends at a lower F1.
MAX_POINT_GAP = 0.03
MAX_DRIFT = 0.02
ICP_REACH = 0.1
MIN_POINTS = 20
MODEL_PROBES = 10_000
SCAN_PROBES = 1_000_000


def model_file(scene_folder: Path, stem: str) -> Path | None:
    """None for a scene that is only scored, which needs no model."""
    paths = [
        scene_folder / folder / (stem + suffix) for folder in ("sparse/0", "sparse") for suffix in (".bin", ".txt")
    ]
    return next(filter(Path.is_file, paths), None)


def are_cameras_of(poses: np.ndarray, images_file: Path) -> bool:
    """Whether most of the model's cameras are among `poses`, (N, 4, 4) camera to world, in whatever order."""
    model = np.linalg.inv(np.reshape([image.world_to_camera for image in colmap.read_images(images_file)], (-1, 4, 4)))
    if not len(model) or not (radius := rms_radius(model[:, :3, 3])):
        return False
    logged, own = (np.hstack([side[:, :3, 3] / radius, side[:, :3, 2]]) for side in (poses, model))
    # The model may hold only some of the photos.
    return bool(np.median(KDTree(logged).query(own)[0]) < MAX_POSE_GAP)


def lie_on_scan(points: np.ndarray, scan: np.ndarray) -> bool:
    """Whether most of a model's points are close to the scan, and ICP hardly moves them. Both are cropped."""
    if min(len(points), len(scan)) < MIN_POINTS:
        return False
    points, scan = points[:: max(1, len(points) // MODEL_PROBES)], scan[:: max(1, len(scan) // SCAN_PROBES)]
    radius = rms_radius(scan)
    gap = np.median(nearest_distances(points, scan, ICP_REACH * radius))
    moves = transformed(points, fit_by_icp(points, scan, ICP_REACH * radius)) - points
    return bool(gap < MAX_POINT_GAP * radius and np.sqrt(np.square(moves).sum(axis=1).mean()) < MAX_DRIFT * radius)

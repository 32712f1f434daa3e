"""A scanned point cloud as small facets, so that it is drawn and lit as a mesh is."""

import math

import numpy as np

from surfel.mesh.mesh import Mesh
from surfel.mesh.open3d_check import require_open3d
from surfel.metrics.distance import search_tree

MAX_POINTS = 500_000
_MAX_READ = 4_000_000  # a larger scan is first thinned by a stride, which is less even but takes no time
_NEIGHBOURS, _PROBES = 12, 2000
_REACH = 2.0  # from a facet's middle to its corners, in spacings: enough to leave no gap


def facets(points: np.ndarray) -> Mesh:
    """A triangle about each of (N, 3) points, in the plane of its neighbours."""
    o3d = require_open3d("Drawing the truth")
    points = np.array(points[:: math.ceil(len(points) / _MAX_READ)], np.float64, order="C")
    cloud = o3d.geometry.PointCloud(o3d.utility.Vector3dVector(points))
    spacing = _spacing(points)
    while (count := len(cloud.points)) > MAX_POINTS:
        spacing *= 1.1 * math.sqrt(count / MAX_POINTS)
        cloud = cloud.voxel_down_sample(spacing)
    cloud.estimate_normals(o3d.geometry.KDTreeSearchParamKNN(_NEIGHBOURS))

    normals = np.asarray(cloud.normals)
    across = np.cross(normals, np.eye(3)[np.abs(normals).argmin(axis=1)])
    across /= np.linalg.norm(across, axis=1, keepdims=True)
    along = np.cross(normals, across)
    angles = 2 * np.pi * np.arange(3)[:, None] / 3
    offsets = np.cos(angles) * across[:, None] + np.sin(angles) * along[:, None]
    corners = np.asarray(cloud.points)[:, None] + _REACH * spacing * offsets
    return Mesh(corners.reshape(-1, 3), np.arange(3 * len(corners)).reshape(-1, 3))


def _spacing(points: np.ndarray) -> float:
    """The side of the square that a typical point has to itself, from the disk that holds its neighbours."""
    radii = search_tree(points).query(points[:: max(1, len(points) // _PROBES)], [min(_NEIGHBOURS, len(points))])[0]
    return float(np.median(radii)) * math.sqrt(math.pi / _NEIGHBOURS)

"""A scanned point cloud as small facets, so that it is drawn and lit as a mesh is."""

import math

import numpy as np

from surfel.mesh.mesh import Mesh
from surfel.mesh.open3d_check import require_open3d
from surfel.metrics.distance import search_tree

MAX_POINTS = 500_000
_MAX_READ = 4_000_000  # a larger scan is first thinned by a stride, which is less even but takes no time
_NEIGHBOURS, _PROBES = 8, 2000
_REACH = 1.7  # from a facet's middle to its corners, in radii of its neighbourhood: enough to leave no gap
_UNUSUAL = 4  # times the median


def facets(points: np.ndarray) -> Mesh:
    """A triangle about each of (N, 3) points, in the plane of its neighbours."""
    o3d = require_open3d("Drawing the truth")
    origin = points.mean(axis=0, dtype=np.float64)  # far from it, Open3D's covariances would be rounding noise
    points = np.array(points[:: math.ceil(len(points) / _MAX_READ)] - origin, order="C")
    cloud = o3d.geometry.PointCloud(o3d.utility.Vector3dVector(points))
    voxel = _spacing(points) if len(points) > MAX_POINTS else 0
    while (count := len(cloud.points)) > MAX_POINTS:
        voxel *= 1.1 * math.sqrt(count / MAX_POINTS)
        cloud = cloud.voxel_down_sample(voxel)
    cloud.estimate_covariances(o3d.geometry.KDTreeSearchParamKNN(_NEIGHBOURS))
    cloud.estimate_normals()  # from those

    normals = np.asarray(cloud.normals)
    across = np.cross(normals, np.eye(3)[np.abs(normals).argmin(axis=1)])
    across /= np.linalg.norm(across, axis=1, keepdims=True)
    angles = 2 * np.pi * np.arange(3)[:, None] / 3
    directions = np.cos(angles) * across[:, None] + np.sin(angles) * np.cross(normals, across)[:, None]
    sizes = _sizes(np.asarray(cloud.covariances), normals)
    corners = origin + np.asarray(cloud.points)[:, None] + sizes[:, None, None] * directions
    return Mesh(corners.reshape(-1, 3), np.arange(3 * len(corners)).reshape(-1, 3))


def _sizes(covariances: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """(N,). A scan's density varies, so each facet has its own, but a stray point gets no large one."""
    variances = np.trace(covariances, axis1=1, axis2=2)
    radii = np.sqrt(2 * variances)  # of an even disk
    # Where the neighbours lie on both sides of a thin wall, a facet may stand across it and stick out.
    off_plane = np.einsum("ni,nij,nj->n", normals, covariances, normals) / np.maximum(variances, 1e-300)
    is_doubtful = off_plane > max(_UNUSUAL * float(np.median(off_plane)), 0.02)
    return _REACH * np.minimum(radii, _UNUSUAL * np.median(radii)) * np.where(is_doubtful, 0.4, 1)


def _spacing(points: np.ndarray) -> float:
    """The side of the square that a typical point has to itself, from the disk that holds its neighbours."""
    radii, _ = search_tree(points).query(points[:: max(1, len(points) // _PROBES)], [_NEIGHBOURS])
    return float(np.median(radii)) * math.sqrt(math.pi / _NEIGHBOURS)

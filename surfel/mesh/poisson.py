"""From surfel centres and normals to a mesh, by screened Poisson reconstruction (table 5's SPSR)."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from surfel.errors import SurfelError
from surfel.mesh.clusters import without_floaters
from surfel.mesh.frames import Frames, Render
from surfel.mesh.grid import TRUNCATION_IN_VOXELS
from surfel.mesh.mesh import Mesh
from surfel.mesh.open3d_check import require_open3d
from surfel.mesh.orientation import facing
from surfel.mesh.survey import Survey
from surfel.scene import View
from surfel.settings import MeshSettings

OCTREE_MARGIN = 1.1  # the octree's side over the points' extent
SUPPORT_NEIGHBOURS = 12  # random points leave a gap as wide as this many neighbours on 2**-12 of a surface


def poisson(
    points: np.ndarray,  # (N, 3)
    normals: np.ndarray,  # (N, 3), of unit length and either sign
    colors: np.ndarray,  # (N, 3), from 0 to 1 and unclamped
    opacities: np.ndarray,  # (N,), from 0 to 1
    views: Sequence[View],
    render: Render,
    settings: MeshSettings,
) -> Mesh:
    """The rendered depths only choose the surfels and the signs of their normals."""
    survey = Survey.of(Frames(views, render))
    max_depth = settings.max_depth or survey.default_max_depth
    near = survey.nearer_than(max_depth)
    footprint = near.typical(near.footprints)
    tolerance = settings.truncation or TRUNCATION_IN_VOXELS * footprint
    sizes = (
        f"mesh.min_opacity={settings.min_opacity:g}, mesh.truncation={tolerance:.3g} and "
        f"mesh.max_depth={max_depth:.3g}; {survey.describe()}"
    )

    points = points.astype(np.float64)
    signs = facing(points, normals, Frames(views, render, max_depth), tolerance)
    used = np.flatnonzero((np.abs(signs) == 1) & (opacities >= settings.min_opacity))
    # Copies would make a neighbourhood of no size, and Open3D crashes on a cloud of no extent.
    used = used[np.unique(points[used], axis=0, return_index=True)[1]]
    if len(used) <= SUPPORT_NEIGHBOURS:
        raise SurfelError(f"There is nothing to mesh: the views see {len(used)} of {len(points)} surfels with {sizes}.")

    mesh = _reconstruct(points[used], normals[used] * signs[used, None], colors[used], settings.octree_depth)
    supported = _supported(mesh.vertices, points[used], settings.octree_depth)
    return without_floaters(mesh.with_faces(supported[mesh.faces].all(axis=1)), settings.clusters, sizes)


def _reconstruct(points: np.ndarray, normals: np.ndarray, colors: np.ndarray, depth: int) -> Mesh:
    o3d = require_open3d("Meshing")
    # Open3D solves in float32.
    corner, extent = points.min(axis=0), np.ptp(points, axis=0).max()
    cloud = o3d.geometry.PointCloud()
    cloud.points, cloud.normals, cloud.colors = (
        o3d.utility.Vector3dVector(values.astype(np.float64))
        for values in ((points - corner) / extent, normals, colors.clip(0, 1))
    )
    # With more threads the result differs from run to run.
    surface, _ = o3d.geometry.TriangleMesh.create_from_point_cloud_poisson(
        cloud, depth=depth, scale=OCTREE_MARGIN, n_threads=1
    )
    return Mesh(
        np.asarray(surface.vertices) * extent + corner,
        np.array(surface.triangles),
        np.rint(np.clip(surface.vertex_colors, 0, 1) * 255).astype(np.uint8),
    )


def _supported(vertices: np.ndarray, points: np.ndarray, depth: int) -> np.ndarray:
    """(V,) bool. Poisson closes every hole, so keep only what lies within the nearest point's own neighbourhood."""
    tree = KDTree(points)
    reach = tree.query(points, [SUPPORT_NEIGHBOURS + 1], workers=-1)[0][:, 0]
    cell = OCTREE_MARGIN * np.ptp(points, axis=0).max() / 2**depth
    distances, nearest = tree.query(vertices, workers=-1)
    return distances <= np.maximum(reach[nearest], cell)

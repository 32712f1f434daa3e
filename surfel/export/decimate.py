"""Fewer faces: quickly, or with the least change of shape."""

import numpy as np

from surfel.errors import SurfelError
from surfel.mesh.mesh import Mesh
from surfel.mesh.open3d_check import require_open3d

_HEAD_START = 8  # merging on a grid down to this many times the target is far faster, and costs no accuracy
_CELLS_ACROSS = 1 << 20  # at most, so that a cell's three indices fit one integer


def decimated(mesh: Mesh, max_faces: int) -> Mesh:
    """Collapses edges in the order of their quadric error (Garland and Heckbert 1997)."""
    if len(mesh.faces) <= max_faces:
        return mesh
    o3d = require_open3d("Decimating")
    mesh = coarsened(mesh, max(_HEAD_START * max_faces, 10_000))
    # Quadrics square the coordinates, and Open3D's test of whether one can be inverted is absolute.
    centre, size = mesh.vertices.mean(axis=0), np.ptp(mesh.vertices, axis=0).max() / 1000
    fine = o3d.geometry.TriangleMesh(
        o3d.utility.Vector3dVector((mesh.vertices - centre) / size), o3d.utility.Vector3iVector(mesh.faces)
    )
    fine.vertex_colors = o3d.utility.Vector3dVector(mesh.colors / 255)
    coarse = fine.simplify_quadric_decimation(max_faces).remove_unreferenced_vertices()
    if not 0 < len(coarse.triangles) <= max_faces:
        raise SurfelError(f"The mesh cannot be reduced to {max_faces} faces. Ask for more.")
    colors = (255 * np.asarray(coarse.vertex_colors)).round().astype(np.uint8)
    return Mesh(np.asarray(coarse.vertices) * size + centre, np.array(coarse.triangles), colors)


def coarsened(mesh: Mesh, max_faces: int) -> Mesh:
    """Merges the vertices in each cell of a grid, whose cells grow until few enough faces are left."""
    if len(mesh.faces) <= max_faces:
        return mesh
    corners = mesh.vertices[mesh.faces[:: len(mesh.faces) // max_faces]]
    edge = np.median(np.linalg.norm(corners[:, 0] - corners[:, 1], axis=1))
    cell = max(edge, np.ptp(mesh.vertices, axis=0).max() / _CELLS_ACROSS)
    coarse = mesh
    while len(coarse.faces) > max_faces:
        cell *= 1.05 * np.sqrt(len(coarse.faces) / max_faces)
        coarse = _merged(mesh, cell)
    return coarse


def _merged(mesh: Mesh, cell: float) -> Mesh:
    cells = ((mesh.vertices - mesh.vertices.min(axis=0)) / cell).astype(np.int64)
    keys = np.ravel_multi_index(tuple(cells.T), tuple(cells.max(axis=0) + 1))
    _, group, counts = np.unique(keys, return_inverse=True, return_counts=True)

    def means(values: np.ndarray) -> np.ndarray:
        return np.stack([np.bincount(group, column) / counts for column in values.T], axis=1)

    faces = group[mesh.faces]
    merged = Mesh(means(mesh.vertices), faces, means(mesh.colors).round().astype(np.uint8))
    return merged.with_faces((faces != np.roll(faces, 1, axis=1)).all(axis=1))

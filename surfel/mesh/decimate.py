"""Fewer faces: quickly, or with the least change of shape."""

import numpy as np

from surfel.errors import SurfelError
from surfel.mesh.mesh import Mesh

_HEAD_START = 16  # merging on a grid down to this many times the target bounds the time and the memory
_CELLS_ACROSS = 1 << 20  # at most, so that a cell's three indices fit one integer


def decimated(mesh: Mesh, max_faces: int) -> Mesh:
    """Collapses edges in the order of their quadric error (Garland and Heckbert 1997), and keeps the outlines."""
    if len(mesh.faces) > (limit := max(_HEAD_START * max_faces, 100_000)):
        mesh = coarsened(mesh, limit)
        mesh = mesh.with_faces(_is_first(mesh.faces))
    while (count := len(mesh.faces)) > max_faces:
        mesh = _collapsed(mesh, max_faces)
        if len(mesh.faces) in (0, count):
            raise SurfelError(f"The mesh cannot be reduced to {max_faces} faces. Ask for more.")
    return mesh


def coarsened(mesh: Mesh, max_faces: int) -> Mesh:
    """Merges the vertices in each cell of a grid, whose cells grow until few enough faces are left."""
    if len(mesh.faces) <= max_faces:
        return mesh
    cell = _typical_edge(mesh)
    coarse = mesh
    while len(coarse.faces) > max_faces:
        cell *= 1.05 * np.sqrt(len(coarse.faces) / max_faces)
        coarse = _merged(mesh, cell)
    return coarse


def _collapsed(mesh: Mesh, max_faces: int) -> Mesh:
    """Stops above `max_faces` if the library runs out of passes."""
    from fast_simplification import simplify

    # The library's thresholds are absolute. In this unit it takes enough passes to keep close to the errors' order.
    unit = 8 * _typical_edge(mesh)
    centre = mesh.vertices.mean(axis=0)
    points = (mesh.vertices - centre) / unit
    surface = mesh.faces[_normals(points, mesh.faces).any(axis=1)]  # a face with no normal would make errors NaN
    points, faces = _with_fins(points, surface)
    moved, left, collapses = simplify(points, faces, target_count=min(max_faces, len(faces)), return_collapses=True)

    # The faces that are left keep their order, which tells where each group of merged vertices went.
    group = _groups(collapses, len(points))
    grouped = group[surface]
    grouped = grouped[_is_triangle(grouped)]
    vertices = np.empty_like(points)
    vertices[grouped] = moved[left[: len(grouped)]] * unit + centre
    colors = _means(mesh.colors, group[: len(mesh.vertices)], len(points))
    return Mesh(vertices, grouped, colors.round().astype(np.uint8)).with_faces(_is_first(grouped))


def _with_fins(points: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Adds a face square to the surface on each open edge, since the library lets outlines shrink at no cost.

    A fin is among the first faces to collapse, and leaves its plane in the quadrics of the edge's vertices.
    """
    starts, ends = faces.ravel(), np.roll(faces, -1, axis=1).ravel()
    # An open edge is the only one with its two vertices.
    keys = np.minimum(starts, ends).astype(np.int64) * len(points) + np.maximum(starts, ends)
    order = np.argsort(keys)
    differs = np.diff(keys[order], prepend=-1, append=-1) != 0
    edges = order[differs[:-1] & differs[1:]]

    normals = _normals(points, faces[edges // 3])
    start, end = points[starts[edges]], points[ends[edges]]
    height = np.linalg.norm(end - start, axis=1) / np.linalg.norm(normals, axis=1)
    tips = (start + end) / 2 + height[:, None] * normals
    fins = np.column_stack([ends[edges], starts[edges], len(points) + np.arange(len(edges))])
    return np.vstack([points, tips]), np.vstack([faces, fins], dtype=np.int32)


def _groups(collapses: np.ndarray, count: int) -> np.ndarray:
    """(count,): the vertex that each ends in. A row of `collapses` merges its second vertex into its first."""
    group = np.arange(count, dtype=np.int32)
    group[collapses[:, 1]] = collapses[:, 0]
    while not np.array_equal(further := group[group], group):
        group = further
    return group


def _merged(mesh: Mesh, cell: float) -> Mesh:
    cells = ((mesh.vertices - mesh.vertices.min(axis=0)) / cell).astype(np.int64)
    keys = np.ravel_multi_index(tuple(cells.T), tuple(cells.max(axis=0) + 1))
    occupied, group = np.unique(keys, return_inverse=True)
    vertices, colors = (_means(values, group, len(occupied)) for values in (mesh.vertices, mesh.colors))
    faces = group[mesh.faces]
    return Mesh(vertices, faces, colors.round().astype(np.uint8)).with_faces(_is_triangle(faces))


def _means(values: np.ndarray, group: np.ndarray, count: int) -> np.ndarray:
    sums = np.stack([np.bincount(group, column, count) for column in values.T], axis=1)
    return sums / np.bincount(group, minlength=count).clip(1)[:, None]


def _typical_edge(mesh: Mesh) -> float:
    corners = mesh.vertices[mesh.faces[:: 1 + len(mesh.faces) // 10_000]]
    edge = np.median(np.linalg.norm(corners[:, 0] - corners[:, 1], axis=1))
    return max(edge, np.ptp(mesh.vertices, axis=0).max() / _CELLS_ACROSS)


def _normals(points: np.ndarray, faces: np.ndarray) -> np.ndarray:
    first, second, third = (points.take(corner, axis=0) for corner in faces.T)
    return np.cross(second - first, third - first)


def _is_triangle(faces: np.ndarray) -> np.ndarray:
    first, second, third = faces.T
    return (first != second) & (second != third) & (third != first)


def _is_first(faces: np.ndarray) -> np.ndarray:
    """(F,) bool: false for a face on the same vertices as an earlier one, as where a thin part has closed up."""
    corners = np.sort(faces, axis=1)
    order = np.lexsort(corners.T)
    first = np.empty(len(faces), bool)
    first[order] = np.diff(corners[order], axis=0, prepend=-1).any(axis=1)
    return first

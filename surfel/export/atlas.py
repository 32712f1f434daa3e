"""A mesh unwrapped onto a square texture, and the point of the surface that each texel shows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import xatlas
from PIL import Image, ImageDraw
from scipy.ndimage import distance_transform_edt
from scipy.spatial import cKDTree

from surfel.mesh.mesh import Mesh

_PIECE_FACES = 2000  # xatlas's time grows much faster than a mesh's faces, so it is given pieces
_GUTTER = 2  # texels about a chart that show its own surface, for filtering to read


@dataclass(frozen=True, eq=False)
class Atlas:
    sources: np.ndarray  # (T,): the mesh's vertex for each of ours. One on a seam has several
    faces: np.ndarray  # (F, 3), into ours, in the mesh's order
    uv: np.ndarray  # (T, 2), from 0 to 1: right and down from the image's corner


@dataclass(frozen=True, eq=False)
class Texels:
    """Those of a texture that show the surface."""

    points: np.ndarray  # (N, 3)
    normals: np.ndarray  # (N, 3)
    nearest: np.ndarray  # (side, side): which of them each texel of the image is, or is nearest to


def unwrapped(mesh: Mesh, side: int, eyes: np.ndarray | None = None) -> Atlas:
    """Parts that are nearer to the cameras at `eyes`, (N, 3), get more texels, as they got more pixels."""
    corners = mesh.vertices[mesh.faces]
    middles = corners.mean(axis=1)
    distances = np.ones(len(middles)) if eyes is None else cKDTree(eyes).query(middles)[0]
    distances = distances.clip(0.1 * np.median(distances))
    # xatlas's tolerances are absolute, and suit edges of about 1.
    unit = np.mean(np.linalg.norm(corners[:, 0] - corners[:, 1], axis=1) / distances)

    packer, pieces = xatlas.Atlas(), []
    for piece in _leaves(cKDTree(middles, _PIECE_FACES).tree):
        used, faces = np.unique(mesh.faces[piece], return_inverse=True)
        vertices = (mesh.vertices[used] - middles[piece[0]]) / (unit * np.median(distances[piece]))
        packer.add_mesh(vertices.astype(np.float32), faces.reshape(-1, 3).astype(np.uint32))
        pieces.append((piece, used))
    options = xatlas.PackOptions()
    options.resolution, options.padding = side, 1
    packer.generate(pack_options=options)

    sources, faces, uv, count = [], np.empty(mesh.faces.shape, np.int32), [], 0
    for index, (piece, used) in enumerate(pieces):
        piece_sources, piece_faces, piece_uv = packer.get_mesh(index)
        faces[piece] = piece_faces + count
        count += len(piece_uv)
        sources.append(used[piece_sources])
        uv.append(piece_uv)
    return Atlas(np.concatenate(sources), faces, np.concatenate(uv))


def texels_of(mesh: Mesh, atlas: Atlas, side: int) -> Texels:
    flat = atlas.uv[atlas.faces].astype(np.float64) * side
    # Pillow's outlines are rough, but a texel that is given to the next face still lands on about the same point.
    owners = Image.new("I", (side, side), -1)
    pen = ImageDraw.Draw(owners)
    for face, outline in enumerate(flat.reshape(-1, 6).tolist()):
        pen.polygon(outline, face)
    gaps, (near_rows, near_columns) = distance_transform_edt(np.asarray(owners) < 0, return_indices=True)
    rows, columns = np.nonzero(gaps <= _GUTTER)
    faces = np.asarray(owners)[near_rows[rows, columns], near_columns[rows, columns]]

    # Each face's affine map, about its middle. The pseudo-inverse keeps that of a face with no area finite.
    corners = mesh.vertices[mesh.faces]
    edges = corners[:, 1:] - corners[:, :1]
    slopes = np.linalg.pinv(flat[:, 1:] - flat[:, :1], 1e-3) @ edges
    x, y = (np.column_stack([columns, rows]) + 0.5 - flat.mean(axis=1)[faces]).T
    points = corners.mean(axis=1)[faces] + x[:, None] * slopes[faces, 0] + y[:, None] * slopes[faces, 1]

    normals = np.cross(edges[:, 0], edges[:, 1])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True).clip(np.finfo(float).tiny)
    order = np.empty((side, side), np.int32)
    order[rows, columns] = np.arange(len(rows))
    nearest = np.where(gaps <= _GUTTER, order, order[near_rows, near_columns])
    return Texels(points, normals.astype(np.float32)[faces], nearest)


def _leaves(node: "cKDTree.node") -> Iterator[np.ndarray]:
    if node.lesser is None:
        yield node.indices
    else:
        yield from _leaves(node.lesser)
        yield from _leaves(node.greater)

"""Welding meshes into one, in an order that owes nothing to theirs, and so nothing to how Open3D's threads ran."""

from collections.abc import Iterable

import numpy as np

from surfel.mesh.mesh import Mesh


def weld(meshes: Iterable[Mesh]) -> Mesh:
    """Merges coincident float32 vertices, and drops repeated and collapsed faces. Both are sorted by last column."""
    vertices, faces, colors = zip(*((mesh.vertices, mesh.faces, mesh.colors) for mesh in meshes), strict=True)
    starts = np.cumsum([len(each) for each in vertices[:-1]], dtype=int)
    vertices, colors, new_index = _merged(np.concatenate(vertices), np.concatenate(colors))
    faces = [_renumbered(*each) for each in zip(faces, np.split(new_index, starts), strict=True)]
    faces = np.concatenate(faces)
    order, first = _sort_rows(faces.view(np.uint32))
    return Mesh(vertices, faces.take(order[first], axis=0), colors)


def _merged(vertices: np.ndarray, colors: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct vertices, their colours, and where each of the given ones went."""
    # This maps float32 to uint32 in the same order. Adding 0 makes the two zeros one.
    bits = (vertices + np.float32(0)).view(np.int32)
    bits ^= bits >> 31 | np.iinfo(np.int32).min
    order, first = _sort_rows(bits.view(np.uint32))
    new_index = np.empty(len(order), np.int32)
    new_index[order] = np.cumsum(first, dtype=np.int32) - 1
    darkest = np.minimum.reduceat(colors.take(order, axis=0), np.flatnonzero(first))
    return vertices.take(order[first], axis=0), darkest, new_index


def _renumbered(faces: np.ndarray, new_index: np.ndarray) -> np.ndarray:
    faces = new_index.take(faces)
    a, b, c = faces.T
    return faces.compress((a != b) & (b != c) & (c != a), axis=0)


def _sort_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The order that sorts (N, 3) uint32, and which in that order differ from the one before.

    Sorting 64-bit keys is several times as fast as `np.lexsort`. The first column then orders the rows that tie.
    """
    keys = _keys(rows[:, 2], rows[:, 1])
    order = np.argsort(keys)
    keys.sort()
    first = _differs(keys)
    tied = np.flatnonzero(~(first & np.roll(first, -1)))
    keys = _keys(np.cumsum(first[tied]), rows[order[tied], 0])
    within = np.argsort(keys, kind="stable")  # it is quick on keys that are nearly in order
    order[tied], first[tied] = order[tied[within]], _differs(keys[within])
    return order, first


def _keys(major: np.ndarray, minor: np.ndarray) -> np.ndarray:
    keys = major.astype(np.uint64)
    keys <<= 32
    keys |= minor
    return keys


def _differs(keys: np.ndarray) -> np.ndarray:
    differs = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], out=differs[1:])
    return differs

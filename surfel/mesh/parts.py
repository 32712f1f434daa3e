"""Cutting a volume into parts that overlap, and welding their meshes into that of the whole.

A voxel's value does not depend on the part that it is in, and a cell gives faces only if all its corners are there.
So a part's faces are, bit for bit, some of the whole's; and with an overlap of one block every cell is in some part.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from surfel.mesh.mesh import Mesh


def split(blocks: np.ndarray, most: int) -> Iterator[np.ndarray]:
    """Parts of at most `most` >= 8 blocks. Each holds all the blocks inside its own bounding box."""
    if len(blocks) <= most:
        yield blocks
        return
    along = blocks[:, np.ptp(blocks, axis=0).argmax()]
    shared = np.clip(int(np.median(along)), along.min() + 1, along.max() - 1)
    yield from split(blocks[along <= shared], most)
    yield from split(blocks[along >= shared], most)


def weld(meshes: Sequence[Mesh]) -> Mesh:
    """Merges coincident vertices, and drops repeated and collapsed faces. The inputs' order leaves no trace."""
    vertices = np.concatenate([mesh.vertices for mesh in meshes])
    colors = np.concatenate([mesh.colors for mesh in meshes])
    order, first = _sort_rows(vertices, colors)
    new_index = np.empty(len(order), np.int32)
    new_index[order] = np.cumsum(first) - 1
    vertices, colors = vertices[order[first]], colors[order[first]]

    indices = np.split(new_index, np.cumsum([len(mesh.vertices) for mesh in meshes[:-1]], dtype=int))
    faces = np.concatenate([index[mesh.faces] for index, mesh in zip(indices, meshes, strict=True)])
    order, first = _sort_rows(faces)
    faces = faces[order[first]]
    return Mesh(vertices, faces, colors).with_faces((faces != np.roll(faces, 1, axis=1)).all(axis=1))


def _sort_rows(rows: np.ndarray, *tie_breakers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The order that sorts `rows`, and which in that order differ from the one before."""
    order = np.lexsort([column for table in (*tie_breakers, rows) for column in table.T])
    rows = rows[order]
    first = np.ones(len(rows), bool)
    first[1:] = (rows[1:] != rows[:-1]).any(axis=1)
    return order, first

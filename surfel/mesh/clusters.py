"""Removing floaters: the small connected pieces of a mesh."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from surfel.errors import SurfelError
from surfel.mesh.mesh import Mesh

MIN_CLUSTER_FACES = 50
BATCH_FACES = 1 << 16
KEY_BITS = 63


def without_floaters(mesh: Mesh, count: int, sizes: str) -> Mesh:
    """`largest_clusters`, which must leave something. `sizes` tells the user what the mesh was made with."""
    mesh = largest_clusters(mesh, count)
    if not len(mesh.faces):
        raise empty_mesh_error(sizes)
    return mesh


def empty_mesh_error(sizes: str) -> SurfelError:
    return SurfelError(f"The mesh is empty: no piece has {MIN_CLUSTER_FACES} faces with {sizes}.")


def largest_clusters(mesh: Mesh, count: int) -> Mesh:
    """The `count` pieces with the most faces and any that tie with them, but none under `MIN_CLUSTER_FACES`."""
    labels = _label_faces(mesh.faces, len(mesh.vertices))
    sizes = np.bincount(labels)
    least = max([MIN_CLUSTER_FACES, *np.sort(sizes)[-count:][:1]])
    return mesh.with_faces((sizes >= least)[labels])


def _label_faces(faces: np.ndarray, vertex_count: int) -> np.ndarray:
    """(F,). Faces are joined by a shared edge; a shared vertex is not enough.

    Each batch of faces is labelled alone, which bounds the memory. Then the labels are joined across the batches.
    """
    batches = [slice(start, start + BATCH_FACES) for start in range(0, len(faces), BATCH_FACES)]
    first_batch, last_batch = np.zeros((2, vertex_count), np.int32)
    for index, batch in enumerate(batches):
        last_batch[faces[batch]] = index
    for index, batch in reversed([*enumerate(batches)]):
        first_batch[faces[batch]] = index
    is_shared = first_batch != last_batch

    labels, count = np.empty(len(faces), np.int32), 0
    seams = [np.empty((3, 0), np.int32)]
    for batch in batches:
        starts, ends = faces[batch].ravel(), faces[batch].take([1, 2, 0], axis=1).ravel()
        owners = np.arange(len(starts), dtype=np.int32) // 3
        found = _components(starts, ends, owners, len(starts) // 3)
        labels[batch] = found + count
        count += int(found.max()) + 1
        on_seam = np.flatnonzero(is_shared.take(starts) & is_shared.take(ends))
        seams.append(np.stack([starts[on_seam], ends[on_seam], labels[batch][owners[on_seam]]]))
    starts, ends, owners = np.hstack(seams)
    return _components(starts, ends, owners, count)[labels] if len(owners) else labels


def _components(starts: np.ndarray, ends: np.ndarray, owners: np.ndarray, count: int) -> np.ndarray:
    """(count,): a label for each owner, which it shares with all that own one of its edges."""
    low, high = np.minimum(starts, ends).astype(np.int64), np.maximum(starts, ends).astype(np.int64)
    high -= low
    edges = (low - low.min()) * (high.max() + 1) + high
    # Sorting an edge and its owner as one number is several times as fast as `np.argsort`.
    bits = count.bit_length()
    if int(edges.max()).bit_length() + bits > KEY_BITS:
        edges = np.unique(edges, return_inverse=True)[1]
    keys = np.sort(edges << bits | owners)
    edges, owners = keys >> bits, (keys & (1 << bits) - 1).astype(np.int32)
    equal = np.flatnonzero(edges[1:] == edges[:-1])
    graph = coo_array((np.ones(len(equal)), (owners[equal], owners[equal + 1])), shape=(count, count))
    return connected_components(graph, directed=False)[1]

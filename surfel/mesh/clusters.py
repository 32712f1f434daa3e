"""Removing floaters: the small connected pieces of a mesh."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from surfel.errors import SurfelError
from surfel.mesh.mesh import Mesh

MIN_CLUSTER_FACES = 50
BATCH_FACES = 1 << 17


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
    seam_edges, seam_labels = [np.empty(0, np.int64)], [np.empty(0, np.int32)]
    for batch in batches:
        starts, ends = faces[batch].ravel(), faces[batch][:, [1, 2, 0]].ravel()
        edges = np.minimum(starts, ends).astype(np.int64) << 32 | np.maximum(starts, ends)
        owners = np.arange(len(edges), dtype=np.int32) // 3
        found = _components(edges, owners, len(edges) // 3)
        labels[batch] = found + count
        count += int(found.max()) + 1
        on_seam = np.flatnonzero(is_shared[starts] & is_shared[ends])
        seam_edges.append(edges[on_seam])
        seam_labels.append(labels[batch][owners[on_seam]])
    return _components(np.concatenate(seam_edges), np.concatenate(seam_labels), count)[labels]


def _components(edges: np.ndarray, owners: np.ndarray, count: int) -> np.ndarray:
    """(count,): a label for each owner, which it shares with those that own an equal edge."""
    order = np.argsort(edges)
    edges, owners = edges[order], owners[order]
    equal = np.flatnonzero(edges[1:] == edges[:-1])
    graph = coo_array((np.ones(len(equal)), (owners[equal], owners[equal + 1])), shape=(count, count))
    return connected_components(graph, directed=False)[1]

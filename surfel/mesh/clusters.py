"""Removing floaters: the small connected pieces of a mesh."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from surfel.errors import SurfelError
from surfel.mesh.mesh import Mesh

MIN_CLUSTER_FACES = 50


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
    labels = _label_faces(mesh.faces)
    sizes = np.bincount(labels)
    least = max([MIN_CLUSTER_FACES, *np.sort(sizes)[-count:][:1]])
    return mesh.with_faces(sizes[labels] >= least)


def _label_faces(faces: np.ndarray) -> np.ndarray:
    """(F,). Faces are joined by a shared edge; a shared vertex is not enough."""
    following = np.roll(faces, 1, axis=1)
    edges = (np.minimum(faces, following).astype(np.int64) << 32 | np.maximum(faces, following)).ravel()
    order = np.argsort(edges)
    shared = np.flatnonzero(np.diff(edges[order]) == 0)
    neighbours = (order[shared] // 3, order[shared + 1] // 3)
    graph = coo_array((np.ones(len(shared), bool), neighbours), shape=(len(faces), len(faces)))
    return connected_components(graph, directed=False)[1]

"""The mesh that W&B is shown: small enough for a browser, and at the origin, where its viewer looks."""

from dataclasses import replace

from surfel.export.glb import as_glb
from surfel.mesh.decimate import coarsened
from surfel.mesh.mesh import Mesh

MAX_FACES = 200_000


def preview_glb(mesh: Mesh, max_faces: int = MAX_FACES) -> bytes:
    mesh = coarsened(mesh, max_faces)
    return as_glb(replace(mesh, vertices=mesh.vertices - mesh.vertices.mean(axis=0)))

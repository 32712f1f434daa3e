"""The mesh that W&B is shown: small enough for a browser, and at the origin, where its viewer looks."""

from dataclasses import replace

from surfel.export import decimate, glb
from surfel.mesh.mesh import Mesh

MAX_FACES = 200_000


def coarsened(mesh: Mesh, max_faces: int = MAX_FACES) -> Mesh:
    return decimate.coarsened(mesh, max_faces)


def as_glb(mesh: Mesh) -> bytes:
    return glb.as_glb(replace(mesh, vertices=mesh.vertices - mesh.vertices.mean(axis=0)))

"""A mesh as binary glTF, whose positions are float32, whose colours are linear, and whose up is +y."""

from typing import Any

import numpy as np
import trimesh

from surfel.mesh.mesh import Mesh


def as_glb(mesh: Mesh, up: np.ndarray | None = None) -> bytes:
    """The vertices are stored about their mean, so that a scene far from the origin keeps its detail.

    The node `mesh` moves them back to the mesh's coordinates, and its parent `upright` turns `up`, (3,), to +y.
    """
    centre = mesh.vertices.mean(axis=0)
    geometry = trimesh.Trimesh(mesh.vertices - centre, mesh.faces, process=False)
    # trimesh's own vertex colours have 8 bits, which is too few for dark linear ones.
    geometry.vertex_attributes["_COLOR"] = trimesh.visual.color.srgb_to_linear(mesh.colors).astype(np.float32)
    scene = trimesh.Scene()
    scene.graph.update("upright", matrix=np.eye(4) if up is None else trimesh.geometry.align_vectors(up, [0, 1, 0]))
    placement = trimesh.transformations.translation_matrix(centre)
    scene.add_geometry(geometry, "mesh", "mesh", parent_node_name="upright", transform=placement)
    return trimesh.exchange.gltf.export_glb(scene, tree_postprocessor=_paint)


def _paint(tree: dict[str, Any]) -> None:
    """glTF's default material is a one-sided metal, which viewers draw almost black."""
    (primitive,) = tree["meshes"][0]["primitives"]
    primitive["attributes"]["COLOR_0"] = primitive["attributes"].pop("_COLOR")
    primitive["material"] = 0
    tree["materials"] = [{"doubleSided": True, "pbrMetallicRoughness": {"metallicFactor": 0}}]

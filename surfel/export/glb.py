"""A mesh as binary glTF, whose positions are float32, whose vertex colours are linear, and whose up is +y."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import trimesh

from surfel.mesh.formats import UPRIGHT_NODE
from surfel.mesh.mesh import Mesh

if TYPE_CHECKING:
    from surfel.export.texture import Texture


def as_glb(mesh: Mesh, up: np.ndarray | None = None, texture: "Texture | None" = None) -> bytes:
    """The vertices are stored about their mean, so that a scene far from the origin keeps its detail.

    The node `mesh` moves them back to the mesh's coordinates, and its parent `upright` turns `up`, (3,), to +y.
    """
    centre = mesh.vertices.mean(axis=0)
    if texture:
        geometry = trimesh.Trimesh(mesh.vertices[texture.atlas.sources] - centre, texture.atlas.faces, process=False)
        geometry.vertex_attributes["_TEXCOORD_0"] = texture.atlas.uv
    else:
        geometry = trimesh.Trimesh(mesh.vertices - centre, mesh.faces, process=False)
        # trimesh's own vertex colours have 8 bits, which is too few for dark linear ones.
        geometry.vertex_attributes["_COLOR_0"] = trimesh.visual.color.srgb_to_linear(mesh.colors).astype(np.float32)
    scene = trimesh.Scene()
    scene.graph.update(UPRIGHT_NODE, matrix=np.eye(4) if up is None else trimesh.geometry.align_vectors(up, [0, 1, 0]))
    placement = trimesh.transformations.translation_matrix(centre)
    scene.add_geometry(geometry, "mesh", "mesh", parent_node_name=UPRIGHT_NODE, transform=placement)
    return trimesh.exchange.gltf.export_glb(scene, buffer_postprocessor=partial(_paint, texture))


def _paint(texture: "Texture | None", buffers: dict[Any, bytes], tree: dict[str, Any]) -> None:
    """glTF's default material is a one-sided metal, which viewers draw almost black."""
    (primitive,) = tree["meshes"][0]["primitives"]
    primitive["attributes"] = {name.removeprefix("_"): index for name, index in primitive["attributes"].items()}
    primitive["material"] = 0
    material: dict[str, Any] = {"doubleSided": True, "pbrMetallicRoughness": {"metallicFactor": 0}}
    tree["materials"] = [material]
    if texture:
        # trimesh would encode the image again, at a low quality.
        tree["images"] = [{"bufferView": len(buffers), "mimeType": "image/jpeg"}]
        buffers["texture"] = texture.jpeg + bytes(-len(texture.jpeg) % 4)
        tree["textures"] = [{"source": 0}]
        material["pbrMetallicRoughness"]["baseColorTexture"] = {"index": 0}
        # The photos' light is in the texture, and lighting it again would show every facet.
        material["extensions"] = {"KHR_materials_unlit": {}}
        tree["extensionsUsed"] = ["KHR_materials_unlit"]

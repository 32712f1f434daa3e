"""A mesh in the format that its file's suffix names."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import trimesh

from surfel.export.glb import as_glb
from surfel.files import replacing, write_bytes, write_text
from surfel.mesh.mesh import Mesh

if TYPE_CHECKING:
    from surfel.export.texture import Texture


def save_mesh(mesh: Mesh, path: Path, up: np.ndarray | None = None, texture: "Texture | None" = None) -> None:
    """Only GLB defines an up, so only it is turned by `up`, (3,). A PLY takes no texture."""
    match path.suffix.lower():
        case ".glb":
            write_bytes(path, as_glb(mesh, up, texture))
        case ".obj" if texture:
            _save_textured_obj(mesh, path, texture)
        case ".obj":
            geometry = trimesh.Trimesh(mesh.vertices, mesh.faces, vertex_colors=mesh.colors, process=False)
            write_text(path, trimesh.exchange.obj.export_obj(geometry, digits=_decimals(mesh), header=None))
        case _:
            mesh.save(path)


def _save_textured_obj(mesh: Mesh, path: Path, texture: "Texture") -> None:
    """trimesh would cut the surface apart along the seams, where OBJ can index positions and texels apart."""
    # a.obj must not replace somebody's a.jpg, and most readers end a name at a space or a #.
    name = re.sub(r"[\s#]", "_", path.name)
    write_bytes(path.with_name(f"{name}.jpg"), texture.jpeg)
    write_text(path.with_name(f"{name}.mtl"), f"newmtl texture\nKd 1 1 1\nKs 0 0 0\nmap_Kd {name}.jpg\n")
    across, down = texture.atlas.uv.T
    with replacing(path) as temporary, temporary.open("w", encoding="utf-8") as file:
        file.write(f"mtllib {name}.mtl\nusemtl texture\n")
        np.savetxt(file, mesh.vertices, "v" + 3 * f" %.{_decimals(mesh)}f")
        np.savetxt(file, np.column_stack([across, 1 - down]), "vt %.6f %.6f")
        np.savetxt(file, np.dstack([mesh.faces, texture.atlas.faces]).reshape(-1, 6) + 1, "f" + 3 * " %d/%d")


def _decimals(mesh: Mesh) -> int:
    """Seven digits of the mesh's size, whatever its units."""
    return max(4, 7 - int(np.log10(np.ptp(mesh.vertices, axis=0).max())))

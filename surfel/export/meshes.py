"""A mesh in the format that its file's suffix names."""

from pathlib import Path

import numpy as np
import trimesh

from surfel.export.glb import as_glb
from surfel.files import replacing, write_text
from surfel.mesh.mesh import Mesh


def save_mesh(mesh: Mesh, path: Path, up: np.ndarray | None = None) -> None:
    """Only GLB defines an up, so only it is turned by `up`, (3,)."""
    match path.suffix.lower():
        case ".glb":
            with replacing(path) as temporary:
                temporary.write_bytes(as_glb(mesh, up))
        case ".obj":
            geometry = trimesh.Trimesh(mesh.vertices, mesh.faces, vertex_colors=mesh.colors, process=False)
            # Seven digits of the mesh's size, whatever its units. The colours are written with as many.
            decimals = max(4, 7 - int(np.log10(np.ptp(mesh.vertices, axis=0).max())))
            write_text(path, trimesh.exchange.obj.export_obj(geometry, digits=decimals, header=None))
        case _:
            mesh.save(path)

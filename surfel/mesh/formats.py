"""Meshes as other programs save them, read by trimesh."""

import io
import json
import re
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from surfel.errors import SurfelError

if TYPE_CHECKING:
    import trimesh

SUFFIXES = (".glb", ".obj", ".stl")
UNREAD_SUFFIXES = (".3mf", ".dae", ".fbx", ".gltf", ".off", ".usdz")
UPRIGHT_NODE = "upright"  # of our own GLB files
_OUTSIDE = "it has faces that point outside its vertices"
_CODECS = {"KHR_draco_mesh_compression", "EXT_meshopt_compression", "KHR_meshopt_compression", "KHR_mesh_quantization"}


def read_mesh(path: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """The vertices, the triangles and any vertex colours of all the file's parts, each where the file places it."""
    kind = path.suffix.lower()[1:]
    try:
        parts = _parts(path.read_bytes(), kind)
    except OSError as error:
        raise SurfelError(f"Cannot read {path}: {error.strerror}.") from error
    except Exception as error:  # trimesh raises all kinds
        raise SurfelError(f"Cannot read {path} as {kind.upper()}: {str(error).rstrip('.')}.") from error
    starts = np.cumsum([0] + [len(part.vertices) for part in parts[:-1]])
    vertices = np.vstack([np.array(part.vertices) for part in parts])
    faces = np.vstack([np.array(part.faces) + start for part, start in zip(parts, starts, strict=True)])
    colors = _colors(parts, is_linear=kind == "glb")
    if kind == "obj":
        return vertices, faces, colors
    # STL repeats a vertex for each face and glTF for each seam, and scorers count vertices.
    _, first, same = np.unique(vertices, axis=0, return_index=True, return_inverse=True)
    kept, new_index = np.unique(first, return_inverse=True)
    return vertices[kept], new_index[same.ravel()][faces], None if colors is None else colors[kept]


def _parts(data: bytes, kind: str) -> list["trimesh.Trimesh"]:
    import trimesh

    if kind == "obj":
        data = _plain_obj(data)
    elif kind == "glb":
        _refuse_codecs(data)
    scene = trimesh.load_scene(io.BytesIO(data), kind, process=False, skip_materials=True, maintain_order=True)
    # Our export stands a mesh up, out of the coordinates of its truth.
    if scene.graph.transforms.children.get(UPRIGHT_NODE) == ["mesh"]:
        scene.graph.update(UPRIGHT_NODE, matrix=np.eye(4))
    parts = [part for part in scene.dump() if isinstance(part, trimesh.Trimesh) and len(part.faces)]
    if not parts:
        raise ValueError("it has no faces, or is cut short")
    if any(part.faces.max() >= len(part.vertices) for part in parts):
        raise ValueError(_OUTSIDE)
    return parts


def _colors(parts: list["trimesh.Trimesh"], is_linear: bool) -> np.ndarray | None:
    from trimesh.visual.color import ColorVisuals, linear_to_srgb

    painted = [part.visual for part in parts if isinstance(part.visual, ColorVisuals) and part.visual.kind == "vertex"]
    if len(painted) < len(parts):
        return None
    colors = np.vstack([np.array(visual.vertex_colors)[:, :3] for visual in painted])
    return (255 * linear_to_srgb(colors)).round().astype(np.uint8) if is_linear else colors


def _plain_obj(data: bytes) -> bytes:
    """Only its positions and their faces. trimesh would skip a line that starts oddly, and shift every later index."""
    text = re.sub(rb"\\\r?\n", b" ", data.removeprefix(b"\xef\xbb\xbf")).replace(b"\t", b" ")
    lines, count = [], 0
    for line in re.findall(rb"(?m)^ *([vf] [^#\r\n]*)", text):
        count += line.startswith(b"v")
        # A negative index counts back from its own line, and trimesh counts from the file's end.
        if line.startswith(b"f") and b"-" in line:
            indices = (int(word.partition(b"/")[0]) for word in line.split()[1:])
            line = b"f " + b" ".join(b"%d" % (index + count + 1 if index < 0 else index) for index in indices)
        lines.append(line)
    text = re.sub(rb"/\S*", b"", b"\n".join(lines))
    if re.search(rb"(?m)^f.* (-|0\b)", text):
        raise ValueError(_OUTSIDE)
    return text


def _refuse_codecs(data: bytes) -> None:
    """trimesh would give some of these as a mesh of zeros."""
    if not data.startswith(b"glTF"):
        raise ValueError("it does not start with 'glTF'")
    tree = json.loads(data[20 : 20 + int.from_bytes(data[12:16], "little")])
    if codecs := _CODECS.intersection(tree.get("extensionsRequired", [])):
        raise ValueError(f"it is compressed by {min(codecs)}. Save it again without compression")

"""A mesh as a binary glTF file that is small enough for a browser."""

import json
import struct

import numpy as np

from surfel.mesh.mesh import Mesh

MAX_FACES = 200_000
_CELLS_ACROSS = 1 << 20  # at most, so that a cell's three indices fit one integer
_FLOAT, _UINT32 = 5126, 5125  # glTF's component types


def coarsened(mesh: Mesh, max_faces: int = MAX_FACES) -> Mesh:
    """Merges the vertices in each cell of a grid, whose cells grow until few enough faces are left."""
    if len(mesh.faces) <= max_faces:
        return mesh
    corners = mesh.vertices[mesh.faces[:: len(mesh.faces) // max_faces]]
    edge = np.median(np.linalg.norm(corners[:, 0] - corners[:, 1], axis=1))
    cell = max(edge, np.ptp(mesh.vertices) / _CELLS_ACROSS)
    coarse = mesh
    while len(coarse.faces) > max_faces:
        cell *= 1.05 * np.sqrt(len(coarse.faces) / max_faces)
        coarse = _merged(mesh, cell)
    return coarse


def _merged(mesh: Mesh, cell: float) -> Mesh:
    cells = ((mesh.vertices - mesh.vertices.min(axis=0)) / cell).astype(np.int64)
    keys = np.ravel_multi_index(tuple(cells.T), tuple(cells.max(axis=0) + 1))
    _, group, counts = np.unique(keys, return_inverse=True, return_counts=True)

    def means(values: np.ndarray) -> np.ndarray:
        return np.stack([np.bincount(group, column) / counts for column in values.T], axis=1)

    faces = group[mesh.faces]
    merged = Mesh(means(mesh.vertices), faces, means(mesh.colors).round().astype(np.uint8))
    return merged.with_faces((faces != np.roll(faces, 1, axis=1)).all(axis=1))


def as_glb(mesh: Mesh) -> bytes:
    """Centred on the origin, since glTF's positions are float32."""
    positions = (mesh.vertices - mesh.vertices.mean(axis=0)).astype("<f4")
    linear_colors = ((mesh.colors / 255) ** 2.2).astype("<f4")
    parts = [positions.tobytes(), linear_colors.tobytes(), mesh.faces.astype("<u4").tobytes()]
    data, offsets = b"".join(parts), [0, len(parts[0]), len(parts[0]) + len(parts[1])]
    per_vertex = {"componentType": _FLOAT, "type": "VEC3", "count": len(positions)}
    layout = {
        "asset": {"version": "2.0"},
        "scene": 0,
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0, "COLOR_0": 1}, "indices": 2, "material": 0}]}],
        "materials": [{"doubleSided": True, "pbrMetallicRoughness": {"metallicFactor": 0}}],
        "accessors": [
            {"bufferView": 0, **per_vertex, "min": positions.min(0).tolist(), "max": positions.max(0).tolist()},
            {"bufferView": 1, **per_vertex},
            {"bufferView": 2, "componentType": _UINT32, "type": "SCALAR", "count": mesh.faces.size},
        ],
        "bufferViews": [
            {"buffer": 0, "byteOffset": offset, "byteLength": len(part)}
            for offset, part in zip(offsets, parts, strict=True)
        ],
        "buffers": [{"byteLength": len(data)}],
    }
    text = json.dumps(layout).encode()
    text += b" " * (-len(text) % 4)
    chunks = struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", len(data), b"BIN\0") + data
    return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks

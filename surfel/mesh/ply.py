"""The face table of a PLY file. Open3D's reader takes seconds to import, and returns half of a truncated mesh."""

from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from surfel.errors import SurfelError
from surfel.files import replacing
from surfel.ply import NUMPY_TYPE

CHANNELS = ["red", "green", "blue"]


def write_mesh(path: Path, vertices: np.ndarray, faces: np.ndarray, colors: np.ndarray) -> None:
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(vertices)}"]
    header += [f"property double {axis}" for axis in "xyz"] + [f"property uchar {name}" for name in CHANNELS]
    header += [f"element face {len(faces)}", "property list uchar int vertex_indices", "end_header", ""]
    vertex_table = np.empty(len(vertices), [("position", "<f8", 3), ("color", "u1", 3)])
    vertex_table["position"], vertex_table["color"] = vertices, colors
    face_table = np.empty(len(faces), [("sides", "u1"), ("corners", "<i4", 3)])
    face_table["sides"], face_table["corners"] = 3, faces
    with replacing(path) as temporary, temporary.open("wb") as file:
        file.writelines(["\n".join(header).encode(), vertex_table.tobytes(), face_table.tobytes()])


def read_faces(path: Path, vertices: np.ndarray) -> np.ndarray:
    """(F, 3), F > 0. `vertices` is what `read_vertices` gave for this file, which also vouches for its header."""
    try:
        with path.open("rb") as file:
            encoding, count, row = _read_face_header(file)
            if encoding == "ascii":
                lines = list(islice(filter(bytes.strip, file), len(vertices), len(vertices) + count))
                table = np.loadtxt(lines, row, ndmin=1) if lines else np.empty(0, row)
            else:
                body = memoryview(file.read())[vertices.nbytes :]
                table = np.frombuffer(body, row, min(count, len(body) // row.itemsize))
        if (table["sides"] != 3).any():
            raise ValueError("some faces are not triangles")
        if len(table) < count:
            raise ValueError(f"it holds {len(table)} of its {count} faces")
    except (ValueError, TypeError) as error:
        raise SurfelError(f"{path} is not a valid triangle mesh: {error}.") from error
    return table["corners"]


def _read_face_header(file: BinaryIO) -> tuple[str, int, np.dtype]:
    encoding = ""
    elements: list[tuple[str, int]] = []
    fields: list[tuple[Any, ...]] = []
    while (words := file.readline().decode("latin-1").split()) != ["end_header"]:
        match words:
            case ["format", name, _]:
                encoding = name
            case ["element", name, count]:
                elements.append((name, int(count)))
            case ["property", "list", length, index, "vertex_indices" | "vertex_index"] if len(elements) == 2:
                fields += [("sides", NUMPY_TYPE.get(length, length)), ("corners", NUMPY_TYPE.get(index, index), 3)]
            case ["property", "list", *_, name] if len(elements) == 2:
                raise ValueError(f"its faces carry the list {name}, which is not supported")
            case ["property", kind, name] if len(elements) == 2:
                fields.append((name, NUMPY_TYPE.get(kind, kind)))
    row = np.dtype(fields).newbyteorder(">" if encoding == "binary_big_endian" else "<")
    if "corners" not in (row.names or ()) or elements[1][0] != "face" or elements[1][1] <= 0:
        raise ValueError("it has no faces after its vertices")
    if row["corners"].base.kind not in "iu":
        raise ValueError("its vertex indices are not integers")
    return encoding, elements[1][1], row

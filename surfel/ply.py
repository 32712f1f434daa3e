"""The vertex table of a PLY file, as a structured array. The usual packages are GPL or drop unknown properties."""

from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from surfel.errors import SurfelError
from surfel.files import replacing

MAX_HEADER_BYTES = 1 << 16
_BYTE_ORDER = {"binary_little_endian": "<", "binary_big_endian": ">", "ascii": "="}
NUMPY_TYPE = {
    "char": "int8", "uchar": "uint8", "short": "int16", "ushort": "uint16",
    "int": "int32", "uint": "uint32", "float": "float32", "double": "float64",
}  # fmt: skip


def read_vertices(path: Path) -> np.ndarray:
    try:
        with path.open("rb") as file:
            encoding, count, row = _read_header(file)
            least_row_bytes = len(row.names or ()) if encoding == "ascii" else row.itemsize
            if not 0 <= count * least_row_bytes <= path.stat().st_size - file.tell():
                raise ValueError(f"it is too short for the {count} vertices that its header claims")
            if encoding != "ascii" or count == 0:
                return np.fromfile(file, row, count)
            vertices = np.loadtxt(file, row, max_rows=count, ndmin=1)
            if len(vertices) < count:
                raise ValueError(f"it holds {len(vertices)} of its {count} vertices")
            return vertices
    except OSError as error:
        raise SurfelError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, TypeError) as error:
        raise SurfelError(f"{path} is not a valid PLY file: {error}.") from error


def read_columns(path: Path, vertices: np.ndarray, names: list[str]) -> np.ndarray:
    """(N, len(names)). `path` only names the file in an error."""
    missing = [name for name in names if name not in (vertices.dtype.names or ())]
    if missing:
        raise SurfelError(f"{path} lacks the vertex property {missing[0]}.")
    return structured_to_unstructured(vertices[names], copy=True)


def write_vertices(path: Path, names: list[str], table: np.ndarray, comment: str = "") -> None:
    """Writes `table`, (N, len(names)), as little-endian float32."""
    header = ["ply", "format binary_little_endian 1.0", *([f"comment {comment}"] if comment else [])]
    header += [f"element vertex {len(table)}", *(f"property float {name}" for name in names), "end_header", ""]
    with replacing(path) as temporary, temporary.open("wb") as file:
        file.write("\n".join(header).encode())
        file.write(np.ascontiguousarray(table, "<f4").data)


def _read_header(file: BinaryIO) -> tuple[str, int, np.dtype]:
    if file.readline(8).strip() != b"ply":
        raise ValueError("it does not start with 'ply'")
    encoding = ""
    elements: list[tuple[str, int]] = []
    fields = []
    while file.tell() < MAX_HEADER_BYTES and (line := file.readline(MAX_HEADER_BYTES)):
        match line.decode("latin-1").split():
            case ["format", name, _]:
                encoding = name
            case ["element", name, count]:
                elements.append((name, int(count)))
            case ["property", *kind, name] if len(elements) == 1:
                number = NUMPY_TYPE.get(" ".join(kind), " ".join(kind))
                if number not in NUMPY_TYPE.values():
                    raise ValueError(f"the vertex property {name} is not a number")
                fields.append((name, np.dtype(number).str[1:]))
            case ["end_header"]:
                if encoding not in _BYTE_ORDER or not fields or elements[0][0] != "vertex":
                    raise ValueError("its header needs a format, and vertices as the first element")
                row = np.dtype([(name, _BYTE_ORDER[encoding] + code) for name, code in fields])
                return encoding, elements[0][1], row
    raise ValueError("its header does not end")

"""PLY files as structured arrays. The usual packages are GPL, drop unknown properties, or accept truncated files."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from surfel.errors import SurfelError
from surfel.files import replacing

AXES = ["x", "y", "z"]
CHANNELS = ["red", "green", "blue"]
MAX_HEADER_BYTES = 1 << 16
ROWS_PER_WRITE = 1 << 13  # few enough to stay in the cache while they are put together
_BYTE_ORDER = {"binary_little_endian": "<", "binary_big_endian": ">", "ascii": "="}
_NUMPY_TYPE = {
    "char": "int8", "uchar": "uint8", "short": "int16", "ushort": "uint16",
    "int": "int32", "uint": "uint32", "float": "float32", "double": "float64",
}  # fmt: skip
_PLY_TYPE = {numpy_name: name for name, numpy_name in _NUMPY_TYPE.items()}


@dataclass(frozen=True)
class _Element:
    name: str
    count: int
    properties: list[list[str]] = field(default_factory=list)  # the words after "property"


def read_vertices(path: Path) -> np.ndarray:
    with _opened(path, "PLY file") as file:
        encoding, elements = _read_header(file)
        return _read_table(file, encoding, elements[0])


def read_triangles(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """The vertex table, and the faces: (F, 3) with F > 0."""
    with _opened(path, "PLY file of triangles") as file:
        encoding, elements = _read_header(file)
        if len(elements) < 2 or elements[1].name != "face" or elements[1].count <= 0:
            raise ValueError("it has no faces after its vertices")
        vertices, faces = (_read_table(file, encoding, element) for element in elements[:2])
        if "corners" not in (faces.dtype.names or ()) or faces["corners"].dtype.kind not in "iu":
            raise ValueError("its vertex indices are missing, or not integers")
        if (faces["sides"] != 3).any():
            raise ValueError("some faces are not triangles")
        return vertices, faces["corners"]


def read_columns(path: Path, vertices: np.ndarray, names: list[str]) -> np.ndarray:
    """(N, len(names)). `path` only names the file in an error."""
    missing = [name for name in names if name not in (vertices.dtype.names or ())]
    if missing:
        raise SurfelError(f"{path} lacks the vertex property {missing[0]}.")
    return structured_to_unstructured(vertices[names], copy=True)


def read_comments(path: Path) -> list[str]:
    with _opened(path, "PLY file") as file:
        _read_header(file)
        length = file.tell()
        file.seek(0)
        lines = file.read(length).decode("latin-1").splitlines()
    return [line.removeprefix("comment ") for line in lines if line.startswith("comment ")]


def write_vertices(
    path: Path, names: list[str], table: np.ndarray, comment: str = "", doubles: Collection[str] = ()
) -> None:
    """Writes `table`, (N, len(names)), as little-endian float32, but for the columns named in `doubles`."""
    row = np.dtype([(name, "<f8" if name in doubles else "<f4") for name in names])
    _write(path, row, list(table.T), None, comment)


def write_colored(
    path: Path, points: np.ndarray, colors: np.ndarray, faces: np.ndarray | None = None, comment: str = ""
) -> None:
    """Writes a cloud, or with `faces` a mesh, with float64 positions and 8-bit colours."""
    row = np.dtype([(axis, "<f8") for axis in AXES] + [(channel, "u1") for channel in CHANNELS])
    _write(path, row, [*points.T, *colors.T], faces, comment)


def _write(path: Path, row: np.dtype, columns: list[np.ndarray], faces: np.ndarray | None, comment: str) -> None:
    header = ["ply", "format binary_little_endian 1.0", *(f"comment {line}" for line in comment.splitlines())]
    header += [f"element vertex {len(columns[0])}"]
    header += [f"property {_PLY_TYPE[row[name].name]} {name}" for name in row.names or ()]
    tables = [(row, columns)]
    if faces is not None:
        header += [f"element face {len(faces)}", "property list uchar int vertex_indices"]
        tables.append((np.dtype("u1, <i4, <i4, <i4"), [np.broadcast_to(3, len(faces)), *faces.T]))
    with replacing(path) as temporary, temporary.open("wb") as file:
        file.write("\n".join([*header, "end_header", ""]).encode())
        for kind, table in tables:
            for start in range(0, len(table[0]), ROWS_PER_WRITE):
                file.write(np.rec.fromarrays([column[start : start + ROWS_PER_WRITE] for column in table], kind))


@contextmanager
def _opened(path: Path, kind: str) -> Iterator[BinaryIO]:
    try:
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise SurfelError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, TypeError) as error:
        raise SurfelError(f"{path} is not a valid {kind}: {error}.") from error


def _read_header(file: BinaryIO) -> tuple[str, list[_Element]]:
    if file.readline(8).strip() != b"ply":
        raise ValueError("it does not start with 'ply'")
    encoding = ""
    elements: list[_Element] = []
    while file.tell() < MAX_HEADER_BYTES and (line := file.readline(MAX_HEADER_BYTES)):
        match line.decode("latin-1").split():
            case ["format", name, _]:
                encoding = name
            case ["element", name, count]:
                elements.append(_Element(name, int(count)))
            case ["property", *words] if elements and words:
                elements[-1].properties.append(words)
            case ["end_header"]:
                if encoding not in _BYTE_ORDER or not elements or elements[0].name != "vertex":
                    raise ValueError("its header needs a format, and vertices as the first element")
                return encoding, elements
    raise ValueError("its header does not end")


def _read_table(file: BinaryIO, encoding: str, element: _Element) -> np.ndarray:
    """Reads no more than the file holds, whatever its header claims."""
    row = _row_type(element).newbyteorder(_BYTE_ORDER[encoding])  # type: ignore[arg-type]
    start = file.tell()
    remaining = file.seek(0, 2) - start
    file.seek(start)
    count = max(0, min(element.count, remaining // (1 if encoding == "ascii" else row.itemsize)))
    if encoding == "ascii":
        lines = list(islice(filter(bytes.strip, file), count))
        table = np.loadtxt(lines, row, ndmin=1) if lines else np.empty(0, row)
    else:
        table = np.fromfile(file, row, count)
    if len(table) != element.count:
        things = "vertices" if element.name == "vertex" else "faces"
        raise ValueError(
            f"it is too short for the {element.count} {things} that its header claims, and holds {len(table)}"
        )
    return table


def _row_type(element: _Element) -> np.dtype:
    """A face's list of vertices becomes the fields `sides` and `corners`, of which there are taken to be three."""
    fields: list[tuple[Any, ...]] = []
    for *kind, name in element.properties:
        match [_NUMPY_TYPE.get(word, word) for word in kind]:
            case [number] if number in _PLY_TYPE:
                fields.append((name, number))
            case ["list", length, index] if (
                element.name == "face"
                and name in ("vertex_indices", "vertex_index")
                and {length, index} <= {*_PLY_TYPE}
            ):
                fields += [("sides", length), ("corners", index, 3)]
            case _:
                raise ValueError(f"the {element.name} property {name} is not a number")
    if not fields:
        raise ValueError(f"its {element.name} element has no properties")
    return np.dtype(fields)

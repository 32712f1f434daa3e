"""PLY files as structured arrays. The usual packages are GPL, drop unknown properties, or accept truncated files."""

import struct
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import islice, pairwise
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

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
_PLURALS = {"vertex": "vertices", "face": "faces"}
_PLY_TYPE = {numpy_name: name for name, numpy_name in _NUMPY_TYPE.items()}


class _Property(NamedTuple):
    name: str
    kind: str  # as NumPy names it
    length_kind: str | None = None  # of a list


@dataclass(frozen=True)
class _Element:
    name: str
    count: int
    properties: list[_Property] = field(default_factory=list)


def read_vertices(path: Path) -> np.ndarray:
    with _opened(path, "PLY file") as file:
        encoding, elements = _read_header(file)
        return _read_table(file, encoding, _skip_to("vertex", file, encoding, iter(elements)))


def read_triangles(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """The vertex table, and the faces: (F, 3) with F > 0. A polygon becomes a fan about its first corner."""
    with _opened(path, "PLY mesh") as file:
        encoding, elements = _read_header(file)
        rest = iter(elements)
        vertices = _read_table(file, encoding, _skip_to("vertex", file, encoding, rest))
        faces = _read_faces(file, encoding, _skip_to("face", file, encoding, rest))
        if not len(faces):
            raise ValueError("it has no faces")
        return vertices, faces


def read_property_names(path: Path) -> list[str]:
    """Those of all its elements."""
    with _opened(path, "PLY file") as file:
        return [each.name for element in _read_header(file)[1] for each in element.properties]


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
            case ["property", *words, name] if elements:
                elements[-1].properties.append(_property(name, words))
            case ["end_header"]:
                if encoding not in _BYTE_ORDER:
                    raise ValueError("its header needs a format")
                return encoding, elements
    raise ValueError("its header does not end")


def _property(name: str, words: list[str]) -> _Property:
    match [_NUMPY_TYPE.get(word, word) for word in words]:
        case [kind] if kind in _PLY_TYPE:
            return _Property(name, kind)
        case ["list", length_kind, kind] if kind in _PLY_TYPE and length_kind in _PLY_TYPE:
            return _Property(name, kind, length_kind)
    raise ValueError(f"the property {name} is not a number")


def _skip_to(name: str, file: BinaryIO, encoding: str, elements: Iterator[_Element]) -> _Element:
    for element in elements:
        if element.name == name:
            return element
        if element.count:
            _read_table(file, encoding, element)
    raise ValueError(f"it has no {_PLURALS[name]}")


def _read_table(file: BinaryIO, encoding: str, element: _Element, lengths: Sequence[int] = ()) -> np.ndarray:
    """Reads no more than the file holds, whatever its header claims. Each property's lists must be of its length."""
    row = _row_type(element, lengths).newbyteorder(_BYTE_ORDER[encoding])  # type: ignore[arg-type]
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
        raise _too_short(element, len(table))
    return table


def _row_type(element: _Element, lengths: Sequence[int]) -> np.dtype:
    fields: list[tuple[Any, ...]] = []
    for index, (name, kind, length_kind) in enumerate(element.properties):
        if not length_kind:
            fields.append((name, kind))
        elif lengths:
            fields += [(f"{name} length", length_kind), (name, kind, (lengths[index],))]
        else:
            raise ValueError(f"the {element.name} property {name} is not a number")
    if not fields:
        raise ValueError(f"its {element.name} element has no properties")
    return np.dtype(fields)


def _read_faces(file: BinaryIO, encoding: str, element: _Element) -> np.ndarray:
    """(F, 3). Most files' rows are all as long as their first, and are read at once."""
    lists = {each.name: index for index, each in enumerate(element.properties) if each.length_kind}
    corners = next((name for name in ("vertex_indices", "vertex_index") if name in lists), None)
    if not corners or "int" not in element.properties[lists[corners]].kind:
        raise ValueError("its vertex indices are missing, or not integers")
    start = file.tell()
    with suppress(ValueError, StopIteration):
        lengths = list(map(len, next(_rows(file.read(MAX_HEADER_BYTES), encoding, element))))
        file.seek(start)
        table = _read_table(file, encoding, element, lengths)
        if all((table[f"{name} length"] == lengths[index]).all() for name, index in lists.items()):
            polygons = table[corners]
            return polygons if polygons.shape[1] == 3 else polygons[:, _fan(range(polygons.shape[1]))].reshape(-1, 3)
    file.seek(start)
    rows = _rows(file.read(), encoding, element)
    return np.array([triangle for row in rows for triangle in _fan(row[lists[corners]])], np.int64)


def _rows(data: bytes, encoding: str, element: _Element) -> Iterator[list[Sequence[Any]]]:
    """One at a time, with the values of each property."""
    words, offset = iter(data.split() if encoding == "ascii" else ()), 0

    def take(kind: str, count: int) -> Sequence[Any]:
        nonlocal offset
        if encoding == "ascii":
            return [(int if "int" in kind else float)(next(words)) for _ in range(count)]
        layout = f"{_BYTE_ORDER[encoding]}{count}{np.dtype(kind).char}"
        start, offset = offset, offset + struct.calcsize(layout)
        return struct.unpack_from(layout, data, start)

    for index in range(element.count):
        try:
            row = [take(kind, take(length, 1)[0] if length else 1) for _, kind, length in element.properties]
        except (StopIteration, struct.error):
            raise _too_short(element, index) from None
        yield row


def _fan(corners: Sequence[int]) -> list[tuple[int, int, int]]:
    return [(corners[0], *pair) for pair in pairwise(corners[1:])]


def _too_short(element: _Element, count: int) -> ValueError:
    things = _PLURALS.get(element.name, f"rows of {element.name}")
    return ValueError(f"it is too short for the {element.count} {things} that its header claims, and holds {count}")

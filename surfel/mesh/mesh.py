"""A coloured triangle mesh, and its PLY file."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np

from surfel.errors import SurfelError
from surfel.mesh import formats
from surfel.ply import AXES, CHANNELS, read_columns, read_triangles, write_colored

GREY = 128


@dataclass(frozen=True, eq=False)
class Mesh:
    vertices: np.ndarray  # (V, 3) float64, so that a scene far from the origin keeps its detail
    faces: np.ndarray  # (F, 3) integer, anticlockwise from outside
    colors: np.ndarray = None  # type: ignore[assignment]  # (V, 3) uint8; grey if they are not given

    def __post_init__(self) -> None:
        if self.colors is None:
            object.__setattr__(self, "colors", np.full(np.shape(self.vertices), GREY, np.uint8))

    def save(self, path: str | PathLike[str]) -> None:
        write_colored(Path(path), self.vertices, self.colors, self.faces)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Mesh":
        """Reads a PLY, OBJ, GLB or STL file. One without 8-bit vertex colours comes back grey."""
        path = Path(path)
        vertices, faces, colors = (
            formats.read_mesh(path) if path.suffix.lower() in formats.SUFFIXES else _read_ply(path)
        )
        if not np.isfinite(vertices).all():
            raise SurfelError(f"{path} has vertices that are not finite.")
        if faces.min() < 0 or faces.max() >= len(vertices):
            raise SurfelError(f"{path} has faces that point outside its {len(vertices)} vertices.")
        return cls(vertices, faces.astype(np.int32), *([] if colors is None else [colors]))

    def with_faces(self, keep: np.ndarray) -> "Mesh":
        """The faces where `keep`, (F,) bool, is true, and the vertices that they use, both in their present order."""
        faces = self.faces.compress(keep, axis=0)
        used = np.zeros(len(self.vertices), bool)
        used[faces] = True
        new_index = np.cumsum(used, dtype=np.int32) - 1
        return Mesh(self.vertices.compress(used, axis=0), new_index[faces], self.colors.compress(used, axis=0))


def _read_ply(path: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    if path.suffix.lower() in formats.UNREAD_SUFFIXES:
        raise SurfelError(f"{path} is in a format that is not read. Save the mesh as PLY, OBJ, GLB or STL.")
    table, faces = read_triangles(path)
    colored = all((name, "|u1") in table.dtype.descr for name in CHANNELS)
    colors = read_columns(path, table, CHANNELS) if colored else None
    return read_columns(path, table, AXES).astype(np.float64), faces, colors

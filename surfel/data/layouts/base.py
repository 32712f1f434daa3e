"""What a layout tells the loader."""

from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import ClassVar, Protocol

import numpy as np

from surfel.data.points import Points


@dataclass(frozen=True, eq=False)
class Shot:
    """A posed photo that is not decoded yet, in the conventions of `surfel.Camera`."""

    name: str
    photo: Path
    intrinsics: np.ndarray  # (3, 3)
    size: tuple[int, int]  # the width and height that the intrinsics are for
    world_to_camera: np.ndarray  # (4, 4)
    source: str  # the file and the entry that gave the camera, for messages
    mask: Path | None = None
    held_out: bool = False


class Layout(Protocol):
    name: ClassVar[str]
    markers: ClassVar[tuple[str, ...]]  # a folder that holds any of these is in this layout
    has_split: ClassVar[bool]  # whether its files say which views are held out
    composites: ClassVar[bool]  # whether alpha lets the background through, instead of being a mask

    def __init__(self, folder: Path) -> None: ...

    def files(self) -> list[Path]:
        """All that loading reads, be it there or not. A folder stands for files whose names are unknown."""

    def shots(self) -> list[Shot]:
        """In the order of the scene's views."""

    def points(self) -> Points: ...


def portable(name: str) -> str:
    """A listed path with forward slashes and no `./`, whichever system wrote it."""
    return str(PurePosixPath(name.replace("\\", "/")))


def locate(path: Path) -> Path:
    """`path`, or else the file whose extension differs from it only in case, as copying between systems leaves it."""
    if path.exists():
        return path
    return first_existing([path, path.with_suffix(path.suffix.lower()), path.with_suffix(path.suffix.upper())])


def first_existing(candidates: list[Path]) -> Path:
    """If none exists, the first: the one to report as missing."""
    return next((path for path in candidates if path.exists()), candidates[0])

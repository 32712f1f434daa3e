"""What a layout tells the loader."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np

from surfel.data.lens import Lens, Pinhole, undistorted
from surfel.data.points import Points, read_points
from surfel.errors import SurfelError


@dataclass(frozen=True, eq=False)
class Shot:
    """A posed photo that is not decoded yet, in the conventions of `surfel.Camera`."""

    name: str
    photo: Path
    intrinsics: np.ndarray  # (3, 3), before the lens is undone
    size: tuple[int, int]  # the width and height that the intrinsics are for
    world_to_camera: np.ndarray  # (4, 4)
    source: str  # the file and the entry that gave the camera, for messages
    mask: Path | None = None
    held_out: bool = False
    lens: Lens | None = None
    upright: bool = False  # whether the pose is that of the photo as its EXIF tag turns it, and not as it is stored

    @property
    def pinhole(self) -> Pinhole:
        (fx, _, cx), (_, fy, cy), _ = self.intrinsics.tolist()
        return fx, fy, cx, cy

    def undistorted_pinhole(self) -> Pinhole:
        try:
            if min(*self.pinhole[:2], *self.size) <= 0:
                raise SurfelError("its focal lengths and its size must be positive.")
            return undistorted(self.lens, self.pinhole, self.size) if self.lens else self.pinhole
        except SurfelError as error:
            raise SurfelError(f"{self.source}: {error}") from error


def intrinsics_of(fx: float, fy: float, cx: float, cy: float) -> np.ndarray:
    return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]], np.float64)


class Layout(ABC):
    name: ClassVar[str]
    composites: ClassVar[bool] = False  # whether, in a benchmark, alpha lets the background through
    masks_show_object: ClassVar[bool] = False  # or else its mask files only mark pixels to ignore
    has_split = False  # whether its files say which views are held out
    points_file: Path | None = None

    @abstractmethod
    def camera_files(self) -> list[Path]:
        """Be they there or not."""

    @abstractmethod
    def image_files(self) -> list[Path]:
        """The photos and masks that it lists, be they there or not. A folder stands for files of unknown names."""

    @abstractmethod
    def shots(self) -> list[Shot]:
        """Those whose files are there, in the order of the scene's views."""

    def files(self) -> list[Path]:
        """All that a benchmark needs."""
        return [*self.camera_files(), *filter(None, [self.points_file]), *self.image_files()]

    def points(self) -> Points:
        """Those of its file, which may be none."""
        return read_points(self.points_file) if self.points_file and self.points_file.exists() else Points.none()

    def benchmark_points(self) -> Points:
        if not len((points := self.points()).positions):
            raise SurfelError(f"{self.points_file} holds no points to start from. Run `colmap point_triangulator`.")
        return points

    def typical_depth(self) -> float | None:
        """From a camera to the surface, if the files tell."""
        return None

"""NeRF-Synthetic: renders with alpha, posed by one transforms file for training and one for testing."""

import math
from pathlib import Path
from typing import Annotated, ClassVar

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from surfel.data.images import image_size
from surfel.data.layouts.base import Shot, locate, portable
from surfel.data.points import Points, random_in_cube, read_points
from surfel.errors import SurfelError

START_HALF_SIDE = 1.3
_FLIP_Y_AND_Z = np.array([1, -1, -1, 1])  # Blender's cameras have y up and look along −z

_Row = tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]


class _Frame(BaseModel):
    file_path: str
    transform_matrix: tuple[_Row, _Row, _Row, _Row]  # camera to world

    @property
    def name(self) -> str:
        return portable(self.file_path + ".png")


class _Transforms(BaseModel):
    camera_angle_x: Annotated[FiniteFloat, Field(gt=0, lt=math.pi)]
    frames: Annotated[list[_Frame], Field(min_length=1)]


class BlenderLayout:
    name: ClassVar[str] = "NeRF-Synthetic"
    markers: ClassVar[tuple[str, ...]] = ("transforms_train.json", "transforms_test.json")
    has_split: ClassVar[bool] = True
    composites: ClassVar[bool] = True

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.train_file, self.test_file = (locate(folder / name) for name in self.markers)
        self.points_file = locate(folder / "points3d.ply")

    def files(self) -> list[Path]:
        lists = [self.train_file, self.test_file]
        photos = [self._photo(frame) for path in lists if path.exists() for frame in _read(path).frames]
        return lists + photos + ([self.points_file] if self.points_file.exists() else [])

    def shots(self) -> list[Shot]:
        return self._shots(self.train_file, held_out=False) + self._shots(self.test_file, held_out=True)

    def points(self) -> Points:
        return read_points(self.points_file) if self.points_file.exists() else random_in_cube(START_HALF_SIDE)

    def _photo(self, frame: _Frame) -> Path:
        return locate(self.folder / frame.name)

    def _shots(self, path: Path, held_out: bool) -> list[Shot]:
        transforms, shots = _read(path), []
        for frame in transforms.frames:
            photo, source = self._photo(frame), f"{path}, frame {frame.file_path}"
            width, height = size = image_size(photo)
            focal = width / 2 / math.tan(transforms.camera_angle_x / 2)
            intrinsics = np.array([[focal, 0, width / 2], [0, focal, height / 2], [0, 0, 1]])
            try:
                world_to_camera = np.linalg.inv(np.array(frame.transform_matrix) * _FLIP_Y_AND_Z)
            except np.linalg.LinAlgError as error:
                raise SurfelError(f"{source}: its transform_matrix is singular.") from error
            shots.append(Shot(frame.name, photo, intrinsics, size, world_to_camera, source, held_out=held_out))
        return shots


def _read(path: Path) -> _Transforms:
    try:
        return _Transforms.model_validate_json(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise SurfelError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except ValidationError as error:
        fault = error.errors()[0]
        place = f", at {'.'.join(map(str, fault['loc']))}" if fault["loc"] else ""
        raise SurfelError(f"{path}{place}: {fault['msg']}.") from error

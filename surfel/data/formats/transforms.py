"""The transforms files of Blender, instant-ngp and nerfstudio."""

import math
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Annotated

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from surfel.data.capture import Capture
from surfel.data.formats.colmap import model_files
from surfel.data.images import read_header
from surfel.data.lens import Lens, Pinhole, Size
from surfel.data.paths import IMAGE_SUFFIXES, first_existing, locate, locate_image, portable, some_names
from surfel.data.photo import PosedPhoto
from surfel.data.points import Points, random_in_cube
from surfel.errors import SurfelError

START_HALF_SIDE = 1.3  # of NeRF-Synthetic's cube of random points
_FLIP_Y_AND_Z = np.array([1, -1, -1, 1])  # these cameras have y up and look along −z
_PERSPECTIVE = ("OPENCV", "PINHOLE", "SIMPLE_PINHOLE", "SIMPLE_RADIAL", "RADIAL")

_Six = tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
_Matrix = Annotated[list[tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]], Field(min_length=3, max_length=4)]
_Angle = Annotated[FiniteFloat, Field(gt=0, lt=math.pi)]
_Length = Annotated[FiniteFloat, Field(gt=0)]


class _Camera(BaseModel):
    """A frame's own keys beat the file's."""

    camera_model: str = "OPENCV"
    is_fisheye: bool = False
    camera_angle_x: _Angle | None = None
    camera_angle_y: _Angle | None = None
    fl_x: _Length | None = None
    fl_y: _Length | None = None
    cx: FiniteFloat | None = None
    cy: FiniteFloat | None = None
    w: _Length | None = None
    h: _Length | None = None
    k1: FiniteFloat = 0
    k2: FiniteFloat = 0
    k3: FiniteFloat = 0
    k4: FiniteFloat = 0
    p1: FiniteFloat = 0
    p2: FiniteFloat = 0
    distortion_params: _Six | None = None  # the same six, as a list


class _Frame(_Camera):
    file_path: str
    mask_path: str | None = None
    transform_matrix: _Matrix  # camera to world


class _Transforms(_Camera):
    frames: Annotated[list[_Frame], Field(min_length=1)]
    ply_file_path: str | None = None
    applied_transform: _Matrix | None = None  # from COLMAP's world to that of the frames and the PLY
    train_filenames: list[str] | None = None
    val_filenames: list[str] | None = None
    test_filenames: list[str] | None = None


class TransformsCapture(Capture):
    format = "transforms.json"
    composites = True

    def __init__(self, train_file: Path, test_file: Path | None, strict: bool) -> None:
        super().__init__(train_file.parent, strict)
        self.train_file, self.test_file = train_file, test_file
        self._points_to_world = np.eye(4)[:3]
        own = self._lists.get(train_file)
        if own and own.ply_file_path:
            self.points_file = self._file(own.ply_file_path)
        elif (beside := locate(self.path, "points3d.ply")).exists():
            self.points_file = beside
        elif own and own.applied_transform and (kept := model_files([self.path / "colmap/sparse/0"])[2]).exists():
            self.points_file, self._points_to_world = kept, np.array(own.applied_transform)[:3]

    def camera_files(self) -> list[Path]:
        return list(filter(None, [self.train_file, self.test_file]))

    def image_files(self) -> list[Path]:
        names = [name for _, frame, _ in self._frames for name in (_photo_name(frame.file_path), frame.mask_path)]
        return [self._file(name) for name in names if name]

    def read_photos(self) -> list[PosedPhoto]:
        return list(filter(None, (self._posed(*entry) for entry in self._frames)))

    def read_points(self) -> Points:
        if self.strict and self.test_file and not self.points_file:
            return random_in_cube(START_HALF_SIDE)
        positions, colors = super().read_points()
        return Points(positions @ self._points_to_world[:, :3].T + self._points_to_world[:, 3], colors)

    @cached_property
    def _lists(self) -> dict[Path, _Transforms]:
        return {path: _read(path) for path in self.camera_files() if path.exists()}

    @cached_property
    def _frames(self) -> list[tuple[Path, _Frame, bool]]:
        """Each frame that is used, with its file and whether it is held out."""
        frames = []
        for path, listed in self._lists.items():
            files = [self._file(_photo_name(frame.file_path)) for frame in listed.frames]
            train, val, test = (
                {self._file(_photo_name(name)) for name in names or ()}
                for names in (listed.train_filenames, listed.val_filenames, listed.test_filenames)
            )
            if unknown := sorted((train | val | test) - {*files}):
                raise SurfelError(f"{path} splits photos that are not among its frames: {some_names(unknown)}.")
            train = train or {*files} - val - test
            test = {*files} if path == self.test_file else test or val or {*files} - train
            pairs = zip(listed.frames, files, strict=True)
            frames += [(path, frame, file in test) for frame, file in pairs if file in train or file in test]
        return frames

    def _file(self, name: str) -> Path:
        """A path from the root of another machine is taken to end in one inside this folder."""
        find = locate_image if name.lower().endswith(IMAGE_SUFFIXES) else locate
        parts = PurePosixPath(portable(name)).parts
        starts = range(1, len(parts)) if parts and parts[0].endswith(("/", ":")) else ()
        return first_existing([find(self.path, name), *(find(self.path, "/".join(parts[n:])) for n in starts)])

    def _posed(self, path: Path, frame: _Frame, held_out: bool) -> PosedPhoto | None:
        name = _photo_name(frame.file_path)
        file, mask = self._file(name), self._file(frame.mask_path) if frame.mask_path else None
        if not file.exists() or (mask and not mask.exists()):
            return None
        source = f"{path}, frame {frame.file_path}"
        camera = self._lists[path].model_copy(update=frame.model_dump(exclude_unset=True, exclude_none=True))
        size = (round(camera.w), round(camera.h)) if camera.w and camera.h else read_header(file).size
        try:
            to_world = np.array([*frame.transform_matrix, (0, 0, 0, 1)][:4]) * _FLIP_Y_AND_Z
            world_to_camera = np.linalg.inv(to_world)
        except np.linalg.LinAlgError as error:
            raise SurfelError(f"{source}: its transform_matrix is singular.") from error
        return PosedPhoto(
            name, file, mask, pinhole=_pinhole(camera, size, source), camera_size=size,
            world_to_camera=world_to_camera, source=source, lens=_lens(camera, source), held_out=held_out,
        )  # fmt: skip


def _photo_name(listed: str) -> str:
    name = portable(listed)
    return name if name.lower().endswith(IMAGE_SUFFIXES) else f"{name}.png"


def _pinhole(camera: _Camera, size: Size, source: str) -> Pinhole:
    width, height = size
    fx = camera.fl_x or (camera.camera_angle_x and width / 2 / math.tan(camera.camera_angle_x / 2))
    fy = camera.fl_y or (camera.camera_angle_y and height / 2 / math.tan(camera.camera_angle_y / 2))
    if not (either := fx or fy):
        raise SurfelError(f"{source}: it needs fl_x or camera_angle_x, as a number.")
    cx, cy = width / 2 if camera.cx is None else camera.cx, height / 2 if camera.cy is None else camera.cy
    return either, fy or either, cx, cy


def _lens(camera: _Camera, source: str) -> Lens | None:
    coefficients = camera.distortion_params or (camera.k1, camera.k2, camera.k3, camera.k4, camera.p1, camera.p2)
    if camera.is_fisheye or camera.camera_model == "OPENCV_FISHEYE":
        return Lens("OPENCV_FISHEYE", coefficients[:4])
    if camera.camera_model not in _PERSPECTIVE:
        raise SurfelError(f"{source}: the camera model {camera.camera_model} is not supported.")
    return Lens.of("NERFSTUDIO", coefficients)


def _read(path: Path) -> _Transforms:
    try:
        return _Transforms.model_validate_json(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise SurfelError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except ValidationError as error:
        fault = error.errors()[0]
        place = f", at {'.'.join(map(str, fault['loc']))}" if fault["loc"] else ""
        raise SurfelError(f"{path}{place}: {fault['msg']}.") from error

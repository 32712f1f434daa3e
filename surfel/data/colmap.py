"""COLMAP's sparse models, binary and text. Keypoints and tracks are skipped: nothing here needs them.

So are the files of rigs and frames, since the images' file holds each photo's whole pose beside them.
"""

import re
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
from scipy.spatial.transform import Rotation

from surfel.data.lens import Lens, Pinhole
from surfel.errors import SurfelError

# Each model's number of parameters, in the order of the binary format's model ids.
_PARAMETER_COUNT = {
    "SIMPLE_PINHOLE": 3, "PINHOLE": 4, "SIMPLE_RADIAL": 4, "RADIAL": 5, "OPENCV": 8, "OPENCV_FISHEYE": 8,
    "FULL_OPENCV": 12, "FOV": 5, "SIMPLE_RADIAL_FISHEYE": 4, "RADIAL_FISHEYE": 5, "THIN_PRISM_FISHEYE": 12,
    "RAD_TAN_THIN_PRISM_FISHEYE": 16, "SIMPLE_DIVISION": 4, "DIVISION": 5, "SIMPLE_FISHEYE": 3, "FISHEYE": 4, "EUCM": 6,
    "EQUIRECTANGULAR": 2,
}  # fmt: skip
_MODEL_OF_ID = dict(enumerate(_PARAMETER_COUNT))
_ONE_FOCAL_LENGTH = {model for model in _PARAMETER_COUNT if model.startswith(("SIMPLE_", "RADIAL"))}

_COUNT = struct.Struct("<Q")
_CAMERA = struct.Struct("<IiQQ")  # id, model, width, height; then the parameters
_IMAGE = struct.Struct("<I7dI")  # id, quaternion, translation, camera; then the name and the keypoints
_KEYPOINT_BYTES = 24
_POINT = np.dtype([("id", "<u8"), ("position", "<f8", 3), ("color", "u1", 3), ("error", "<f8")])  # then the track
_OBSERVATION_BYTES = 8

T = TypeVar("T")


@dataclass(frozen=True)
class ColmapCamera:
    id: int
    model: str
    width: int
    height: int
    parameters: tuple[float, ...]

    @property
    def pinhole(self) -> Pinhole:
        fx, fy, cx, cy = self._with_two_focal_lengths[:4]
        return fx, fy, cx, cy

    @property
    def lens(self) -> Lens | None:
        return Lens.of(self.model, self._with_two_focal_lengths[4:])

    @property
    def _with_two_focal_lengths(self) -> tuple[float, ...]:
        return (self.parameters[0], *self.parameters) if self.model in _ONE_FOCAL_LENGTH else self.parameters


@dataclass(frozen=True, eq=False)
class ColmapImage:
    name: str  # the photo's path under images/
    camera_id: int
    world_to_camera: np.ndarray  # (4, 4)


def read_cameras(path: Path) -> dict[int, ColmapCamera]:
    cameras: dict[int, ColmapCamera] = {}
    for camera in _read(path, _binary_cameras, _text_cameras):
        if cameras.setdefault(camera.id, camera) != camera:
            raise SurfelError(f"{path} has two different cameras with the id {camera.id}.")
    return cameras


def read_images(path: Path) -> list[ColmapImage]:
    images: dict[str, ColmapImage] = {}
    for image in _read(path, _binary_images, _text_images):
        if images.setdefault(image.name, image) is not image:
            raise SurfelError(f"{path} lists the photo {image.name} twice.")
    return list(images.values())


def read_points(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Positions, (P, 3) float64, and colours, (P, 3) uint8."""
    points = _read(path, _binary_points, _text_points)
    return points["position"].copy(), points["color"].copy()


def write_text_model(
    folder: Path, camera: ColmapCamera, images: list[ColmapImage], points: np.ndarray, colors: np.ndarray
) -> None:
    def line(*fields: object) -> str:
        return " ".join(map(str, fields)) + "\n"

    def pose(matrix: np.ndarray) -> list[float]:
        return [*Rotation.from_matrix(matrix[:3, :3]).as_quat()[[3, 0, 1, 2]], *matrix[:3, 3]]

    files = {
        "cameras.txt": [line(camera.id, camera.model, camera.width, camera.height, *camera.parameters)],
        "images.txt": [
            line(number, *pose(image.world_to_camera), image.camera_id, image.name) + "\n"
            for number, image in enumerate(images, 1)
        ],
        "points3D.txt": [line(index + 1, *points[index], *colors[index], 0) for index in range(len(points))],
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, lines in files.items():
        (folder / name).write_text("".join(lines), encoding="utf-8")


def _read(path: Path, binary: Callable[["_Bytes"], T], text: Callable[["_Lines"], T]) -> T:
    try:
        source = _Bytes(path) if path.suffix.lower() == ".bin" else _Lines(path)
    except OSError as error:
        raise SurfelError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise SurfelError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    try:
        return binary(source) if isinstance(source, _Bytes) else text(source)
    except (ValueError, struct.error) as error:
        raise SurfelError(f"{path} is not a valid COLMAP file: {source.explain(error)}.") from error


def _camera(camera_id: int, model: str, width: int, height: int, parameters: tuple[float, ...]) -> ColmapCamera:
    if model not in _PARAMETER_COUNT:
        raise ValueError(f"the camera model {model} is unknown")
    if len(parameters) != _PARAMETER_COUNT[model]:
        raise ValueError(f"{model} takes {_PARAMETER_COUNT[model]} parameters, not {len(parameters)}")
    if not np.isfinite(parameters).all():
        raise ValueError(f"camera {camera_id} has a parameter that is not finite")
    return ColmapCamera(camera_id, model, width, height, parameters)


def _image(name: str, camera_id: int, pose: list[float]) -> ColmapImage:
    w, x, y, z, *translation = pose
    if not np.isfinite(pose).all() or not any((w, x, y, z)):
        raise ValueError(f"the pose of {name} is not a rotation and a translation")
    world_to_camera = np.eye(4)
    world_to_camera[:3] = np.column_stack([Rotation.from_quat([x, y, z, w]).as_matrix(), translation])
    return ColmapImage(name, camera_id, world_to_camera)


class _Bytes:
    """A cursor over a binary file. Reading past the end raises struct.error."""

    def __init__(self, path: Path) -> None:
        self.data = path.read_bytes()
        self.offset = 0

    def take(self, layout: struct.Struct) -> tuple:
        values = layout.unpack_from(self.data, self.offset)
        self.offset += layout.size
        return values

    def take_name(self) -> str:
        end = self.data.find(b"\0", self.offset)
        if end < 0:
            raise struct.error
        name, self.offset = self.data[self.offset : end], end + 1
        return name.decode()

    def skip_list(self, item_bytes: int) -> None:
        self.offset += _COUNT.size + item_bytes * _COUNT.unpack_from(self.data, self.offset)[0]
        if self.offset > len(self.data):
            raise struct.error

    def records(self, least_bytes: int) -> Iterator[int]:
        """One step per record that the file announces. They must fill it exactly."""
        (count,) = self.take(_COUNT)
        if count * least_bytes > len(self.data):
            raise ValueError(f"it is too short for the {count} records that it announces")
        yield from range(count)
        if self.offset != len(self.data):
            raise ValueError(f"it goes on after the {count} records that it announces")

    def explain(self, error: Exception) -> str:
        return "it is cut short" if isinstance(error, struct.error) else str(error)


def _binary_cameras(file: _Bytes) -> list[ColmapCamera]:
    cameras = []
    for _ in file.records(_CAMERA.size):
        camera_id, model_id, width, height = file.take(_CAMERA)
        model = _MODEL_OF_ID.get(model_id, f"number {model_id}")
        parameters = file.take(struct.Struct(f"<{_PARAMETER_COUNT.get(model, 0)}d"))
        cameras.append(_camera(camera_id, model, width, height, parameters))
    return cameras


def _binary_images(file: _Bytes) -> list[ColmapImage]:
    images = []
    for _ in file.records(_IMAGE.size):
        _, *pose, camera_id = file.take(_IMAGE)
        images.append(_image(file.take_name(), camera_id, pose))
        file.skip_list(_KEYPOINT_BYTES)
    return images


def _binary_points(file: _Bytes) -> np.ndarray:
    packed, size = bytearray(), _POINT.itemsize
    for _ in file.records(size):
        packed += file.data[file.offset : file.offset + size]
        file.offset += size
        file.skip_list(_OBSERVATION_BYTES)
    return np.frombuffer(packed, _POINT)


class _Lines:
    """The lines of a text file that hold data. It remembers the current one, to name it in an error."""

    def __init__(self, path: Path) -> None:
        self.lines = path.read_text(encoding="utf-8-sig").split("\n")
        self.number: int | None = None
        self.announced = 0

    def __iter__(self) -> Iterator[str]:
        for number, raw in enumerate(self.lines, 1):
            self.number, line = number, raw.strip()
            if line and line[0] != "#":
                yield line
            elif header := re.match(r"# Number of \w+: (\d+)", line):
                self.announced = int(header[1])
        self.number = None

    def check_count(self, count: int) -> None:
        """COLMAP's header comment is the only sign that a text file has lost its last lines."""
        if count < self.announced:
            raise ValueError(f"it holds {count} of the {self.announced} records that its header announces")

    def explain(self, error: Exception) -> str:
        return str(error) if self.number is None else f"in line {self.number}, {error}"


def _text_cameras(file: _Lines) -> list[ColmapCamera]:
    cameras = []
    for line in file:
        if len(fields := line.split()) < 4:
            raise ValueError("expected CAMERA_ID MODEL WIDTH HEIGHT PARAMS")
        camera_id, model, width, height, *parameters = fields
        cameras.append(_camera(int(camera_id), model, int(width), int(height), tuple(map(float, parameters))))
    file.check_count(len(cameras))
    return cameras


def _text_images(file: _Lines) -> list[ColmapImage]:
    images = []
    after_image = False
    for line in file:
        # Editors drop empty keypoint lines, so position alone would take every second image for keypoints.
        if after_image and _is_keypoints(line.split()):
            after_image = False
            continue
        if len(fields := line.split(maxsplit=9)) < 10 or not fields[0].isdecimal():
            raise ValueError("expected IMAGE_ID QW QX QY QZ TX TY TZ CAMERA_ID NAME, or keypoints in threes")
        images.append(_image(fields[9], int(fields[8]), [float(field) for field in fields[1:8]]))
        after_image = True
    file.check_count(len(images))
    return images


def _is_keypoints(fields: list[str]) -> bool:
    return len(fields) % 3 == 0 and fields[-1].removeprefix("-").isdecimal()


def _text_points(file: _Lines) -> np.ndarray:
    if next(iter(file), None) is None:  # NumPy warns of an empty table.
        points = np.empty(0, _POINT)
    else:
        try:
            points = np.loadtxt(iter(file), _POINT, usecols=range(8), ndmin=1)
        except ValueError as error:
            raise ValueError("expected POINT3D_ID X Y Z R G B ERROR, with colours from 0 to 255") from error
    file.check_count(len(points))
    return points

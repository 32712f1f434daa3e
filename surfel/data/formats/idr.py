"""The format of IDR and NeuS: photos and masks that pair, in name order, with numbered projection matrices."""

import re
import zipfile
import zlib
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.lib.npyio import NpzFile
from scipy.linalg import rq

from surfel.data.capture import Capture
from surfel.data.images import read_header
from surfel.data.paths import files_in, first_existing, locate
from surfel.data.photo import PosedPhoto
from surfel.data.points import Points, random_in_unit_ball
from surfel.errors import SurfelError

MAX_SKEW_PIXELS = 0.1  # DTU's skew moves a pixel by about 0.0001


def cameras_file(folder: Path) -> Path:
    """IDR's, or else NeuS's. They normalise a scene differently, so it must be scored by the one that posed it."""
    return first_existing([locate(folder, "cameras.npz"), locate(folder, "cameras_sphere.npz")])


class IdrCapture(Capture):
    format = "IDR"
    masks_show_object = True

    def __init__(self, folder: Path, strict: bool) -> None:
        super().__init__(folder, strict)
        self.photo_folder, self.mask_folder = folder / "image", folder / "mask"
        self.cameras_file = cameras_file(folder)

    def camera_files(self) -> list[Path]:
        return [self.cameras_file]

    def image_files(self) -> list[Path]:
        return [*self._one_per_camera(self.photo_folder), *self._masks()] if self.cameras_file.exists() else []

    def read_photos(self) -> list[PosedPhoto]:
        photos, masks = self._one_per_camera(self.photo_folder), self._masks()
        return [
            self._posed(index, photo, masks[index] if masks else None)
            for index, photo in enumerate(photos)
            if photo.exists() and (not masks or masks[index].exists())
        ]

    def read_points(self) -> Points:
        return random_in_unit_ball() if self.strict else Points.none()

    @cached_property
    def _projections(self) -> list[np.ndarray]:
        """(3, 4) each, from the normalised frame to pixels."""
        try:
            with self.cameras_file.open("rb") as file, NpzFile(file, allow_pickle=False) as arrays:
                count = sum(bool(re.fullmatch(r"world_mat_\d+", key)) for key in arrays)
                return [self._projection(arrays, index) for index in range(max(count, 1))]
        except (OSError, ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
            raise SurfelError(f"{self.cameras_file} is not a valid .npz file: {str(error).rstrip('.')}.") from error

    def _projection(self, arrays: NpzFile, index: int) -> np.ndarray:
        def matrix(key: str, shapes: list[tuple[int, int]]) -> np.ndarray:
            if key not in arrays:
                raise SurfelError(f"{self.cameras_file} lacks {key}.")
            values = np.asarray(arrays[key], np.float64)
            if values.shape not in shapes or not np.isfinite(values).all():
                raise SurfelError(f"{self.cameras_file}: {key} must be a finite 4x4 matrix.")
            return values

        return matrix(f"world_mat_{index}", [(4, 4), (3, 4)])[:3] @ matrix(f"scale_mat_{index}", [(4, 4)])

    def _masks(self) -> list[Path]:
        return self._one_per_camera(self.mask_folder) if self.mask_folder.is_dir() else []

    def _one_per_camera(self, folder: Path) -> list[Path]:
        """The folder's images. Where they are numbered from 0, the list includes those that are missing."""
        count = len(self._projections)
        found = files_in(folder)
        if len(found) == count:
            return found
        if 0 < len(found) < count:
            by_stem = {path.stem: path for path in found}
            stems = [str(index).zfill(len(found[0].stem)) for index in range(count)]
            if by_stem.keys() <= set(stems):
                return [by_stem.get(stem, found[0].with_stem(stem)) for stem in stems]
        raise SurfelError(f"{folder} holds {len(found)} images, but {self.cameras_file.name} has {count} cameras.")

    def _posed(self, index: int, file: Path, mask: Path | None) -> PosedPhoto:
        source, size = f"{self.cameras_file}, camera {index}", read_header(file).size
        if np.linalg.matrix_rank(self._projections[index][:, :3]) < 3:
            raise SurfelError(f"{source}: its projection matrix is singular.")
        intrinsics, pose = _decompose(self._projections[index])
        (fx, skew, cx), (_, fy, cy), _ = intrinsics.tolist()
        if abs(skew) * size[1] / fy > MAX_SKEW_PIXELS:
            raise SurfelError(f"{source}: it has a skew of {skew:.3g}, and only cameras without skew are supported.")
        pinhole = fx, fy, cx + 0.5, cy + 0.5  # IDR has the first pixel's centre at (0, 0).
        return PosedPhoto(file.name, file, mask, pinhole=pinhole, camera_size=size, world_to_camera=pose, source=source)


def _decompose(projection: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """K, (3, 3), and the rigid pose, (4, 4), of a projection s K [R | t], whose factor s may have either sign."""
    projection = projection * np.sign(np.linalg.det(projection[:, :3]))
    upper, _ = rq(projection[:, :3])
    upper = upper * np.sign(np.diag(upper))  # RQ leaves the sign of each column open
    return upper / upper[2, 2], np.vstack([np.linalg.solve(upper, projection), [0, 0, 0, 1]])

"""LLFF: one row of poses_bounds.npy for each photo, in name order."""

from functools import cached_property
from pathlib import Path

import numpy as np

from surfel.data.capture import Capture
from surfel.data.paths import locate, locate_image
from surfel.data.photo import PosedPhoto
from surfel.data.pictures import photo_folder, photos_in
from surfel.errors import SurfelError

FILE = "poses_bounds.npy"


class LlffCapture(Capture):
    format = "LLFF"

    def __init__(self, folder: Path, photos: str | None, strict: bool) -> None:
        super().__init__(folder, strict)
        self.file = locate(folder, FILE)
        self.photo_folder, self.fullest_folder = photo_folder(folder, photos), photo_folder(folder, None)

    def camera_files(self) -> list[Path]:
        return [self.file]

    def image_files(self) -> list[Path]:
        """The rows have no names, so a folder with gaps pairs with them only through a full one."""
        if len(photos := photos_in(self.photo_folder)) == len(self._rows):
            return photos
        if len(full := photos_in(self.fullest_folder)) == len(self._rows):
            return [locate_image(self.photo_folder, photo.name) for photo in full]
        raise SurfelError(f"{self.photo_folder} holds {len(photos)} images, but {FILE} has {len(self._rows)} cameras.")

    def read_photos(self) -> list[PosedPhoto]:
        return [self._posed(index, photo) for index, photo in enumerate(self.image_files()) if photo.exists()]

    def typical_depth(self) -> float | None:
        """Half way between the bounds in inverse depth, since the far one is often the horizon."""
        near, far = np.median(self._rows[:, 15:], axis=0)
        return float(2 * near * far / (near + far)) if 0 < near <= far else None

    @cached_property
    def _rows(self) -> np.ndarray:
        try:
            rows = np.array(np.lib.format.open_memmap(self.file, "r"), np.float64)  # whatever size its header claims
        except (ValueError, TypeError) as error:
            raise SurfelError(f"{self.file} is not a valid .npy file: {str(error).rstrip('.')}.") from error
        if rows.shape[1:] != (17,) or not len(rows) or not np.isfinite(rows).all():
            raise SurfelError(f"{self.file} must hold 17 finite numbers for each photo.")
        return rows

    def _posed(self, index: int, file: Path) -> PosedPhoto:
        down, right, back, centre, (height, width, focal) = self._rows[index, :15].reshape(3, 5).T
        pose = np.eye(4)
        pose[:3, :3] = right, down, -back
        pose[:3, 3] = -pose[:3, :3] @ centre
        return PosedPhoto(
            file.name, file, pinhole=(focal, focal, width / 2, height / 2), camera_size=(round(width), round(height)),
            world_to_camera=pose, source=f"{self.file}, row {index}",
        )  # fmt: skip

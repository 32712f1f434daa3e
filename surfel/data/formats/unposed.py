"""Captures that come with no poses: bare photos, and videos. Structure from motion finds them, once."""

import logging
from abc import abstractmethod
from functools import cached_property
from pathlib import Path

from surfel.data.capture import Capture, cache_entry, small_copy
from surfel.data.lens import Lens, Size
from surfel.data.paths import files_in, mask_for, portable, some_names
from surfel.data.photo import Photo, PosedPhoto
from surfel.data.points import Points
from surfel.errors import SurfelError
from surfel.files import create_folder
from surfel.sfm import tasks, video

LEAST_PHOTOS = 3

logger = logging.getLogger(__name__)


class UnposedCapture(Capture):
    @abstractmethod
    def _unposed(self, entry: Path) -> list[Photo]:
        """The photos to pose, given its folder in the cache."""

    def camera_files(self) -> list[Path]:
        return []

    def files(self) -> list[Path]:
        return [*self.image_files(), *sorted(self._entry.rglob("*.*"))]

    def prepare(self, dry_run: bool = False) -> bool:
        if dry_run and tasks.is_available() and not self._entry.exists():
            logger.info("%s has no poses: a run first finds them.", self.path)
            return False
        posed, photos = {photo.file for photo in self.photos}, self._unposed(self._entry)
        lost = [photo.file for photo in photos if photo.file not in posed]
        level, left_out = (logging.WARNING, f" Left out: {some_names(lost)}.") if lost else (logging.INFO, "")
        logger.log(level, "%d of %d photos of %s registered.%s", len(posed), len(photos), self.path, left_out)
        return True

    def read_photos(self) -> list[PosedPhoto]:
        found, unposed = self._found, self._unposed(self._entry)
        photos = [unposed[index] for index in found.photos]
        return [
            PosedPhoto(
                photo.name, photo.file, photo.mask, upright=True, pinhole=(fx, fy, cx, cy), camera_size=photo.size,
                world_to_camera=pose, source=f"The camera found for {photo.file}", lens=Lens.of("SIMPLE_RADIAL", (k,)),
            )
            for photo, pose, (fx, fy, cx, cy, k) in zip(photos, found.poses, found.lenses.tolist(), strict=True)
        ]  # fmt: skip

    def points(self) -> Points:
        return Points(self._found.positions, self._found.colors)

    def poses_digest(self) -> str:
        return self._found.digest()

    def _usable(self) -> list[PosedPhoto]:
        return self.read_photos()

    @cached_property
    def _entry(self) -> Path:
        return cache_entry("poses", self.image_files())

    @cached_property
    def _found(self) -> tasks.Reconstruction:
        if not self._entry.exists() and not tasks.is_available():
            raise SurfelError(f"{self.path} has no poses. {tasks.INSTALL}")
        return tasks.Reconstruction.load(create_folder(self._entry, self._pose))

    def _pose(self, draft: Path) -> None:
        photos = self._unposed(draft)
        devices = [(photo.header.device, photo.header.focal_35mm) for photo in photos]
        count = tasks.pose([small_copy(photo) for photo in photos], [photo.size for photo in photos], devices, draft)
        if count < LEAST_PHOTOS:
            raise SurfelError(
                f"Only {count} of the {len(photos)} photos of {self.path} could be posed. They must be sharp, show "
                "texture, overlap by two thirds or more, and be taken from different places."
            )


class BarePhotos(UnposedCapture):
    def __init__(self, folder: Path, photo_folder: Path, files: list[Path]) -> None:
        super().__init__(folder)
        names = {file: portable(str(file.relative_to(photo_folder))) for file in files}
        self._listed = [Photo(name, file, mask_for(folder, name), upright=True) for file, name in names.items()]

    def image_files(self) -> list[Path]:
        return [path for photo in self._listed for path in (photo.file, photo.mask) if path]

    def sizes(self) -> list[Size]:
        return [photo.size for photo in self._listed]

    def _unposed(self, entry: Path) -> list[Photo]:
        return self._listed


class Video(UnposedCapture):
    def image_files(self) -> list[Path]:
        return [self.path]

    def sizes(self) -> list[Size]:
        return video.picked_sizes(self.path)

    def _unposed(self, entry: Path) -> list[Photo]:
        return [Photo(file.name, file, upright=True) for file in files_in(entry / "frames")]

    def _pose(self, draft: Path) -> None:
        video.pick_frames(self.path, draft / "frames")
        super()._pose(draft)

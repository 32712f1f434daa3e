"""Captures that come with no poses: bare photos, and videos. Structure from motion finds them, once."""

import logging
import shlex
from abc import abstractmethod
from functools import cached_property
from pathlib import Path

from surfel.data.capture import Capture, cache_entry, small_copy
from surfel.data.lens import Lens, Size
from surfel.data.paths import MAX_LEFT_OUT, files_in, portable, some_names
from surfel.data.photo import Photo, PosedPhoto
from surfel.data.pictures import masks_of
from surfel.data.points import Points
from surfel.errors import SurfelError
from surfel.files import create_folder
from surfel.sfm import tasks, turntable, video

LEAST_PHOTOS = 3
TURNTABLE = (
    "If the subject turns before a still background, as on a turntable, masks mend it: put one for each photo in "
    "masks/, white on the subject, and set data.object=true."
)
ADVICE = f"Photos must be sharp, show texture, overlap by two thirds, and be taken from different places. {TURNTABLE}"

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
        self._report(self.image_files())
        if dry_run and tasks.is_available() and not self._entry.exists():
            logger.info("%s has no poses: a run first finds them.", self.path)
            return False
        posed, photos = {photo.file for photo in self.photos}, self._unposed(self._entry)
        lost = [photo.file for photo in photos if photo.file not in posed]
        level = logging.WARNING if lost else logging.INFO
        left_out = f" Left out: {some_names(lost, MAX_LEFT_OUT)}." if lost else ""
        logger.log(level, "%d of %d photos of %s registered.%s", len(posed), len(photos), self.path, left_out)
        if len(lost) >= len(posed):
            logger.warning("%s", ADVICE)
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
        copies = [small_copy(photo) for photo in photos]
        poses = tasks.pose(copies, [photo.size for photo in photos], devices, draft).poses
        if len(poses) < LEAST_PHOTOS:
            raise SurfelError(f"Only {len(poses)} of the {len(photos)} photos of {self.path} could be posed. {ADVICE}")
        if turntable.has_still_background(copies):
            fault = f"The background stays still in the photos of {self.path}"
            if not turntable.goes_round(poses):
                raise SurfelError(f"{fault}, and the poses that were found follow it. {TURNTABLE}")
            logger.warning("%s, and will spoil the model. %s", fault, TURNTABLE)


class BarePhotos(UnposedCapture):
    def __init__(self, folder: Path, photo_folder: Path, files: list[Path]) -> None:
        super().__init__(folder)
        self.photo_folder, self._files = photo_folder, files
        self.subfolders = sorted({file.parent for file in files} - {photo_folder})

    @cached_property
    def _listed(self) -> list[Photo]:
        photos = [
            Photo(portable(str(file.relative_to(self.photo_folder))), file, mask, upright=True)
            for file, mask in zip(self._files, masks_of(self._files, self.path), strict=True)
        ]
        if len(self.subfolders) > 1:
            folders = some_names(self.subfolders)
            self.notes.append(f"The photos in {folders} are taken as one capture. data.scene names one of several.")
        if panoramas := [photo.file for photo in photos if photo.header.is_panorama]:
            fault = f"{len(panoramas)} of the {len(photos)} photos are 360° panoramas: {some_names(panoramas)}."
            if len(photos) - len(panoramas) < max(LEAST_PHOTOS, len(panoramas)):
                raise _panorama_error(fault, "images", self.photo_folder)
            self.notes.append(f"{fault} They are left out.")
        elif all(photo.size[0] == 2 * photo.size[1] for photo in photos):
            self.notes.append("The photos are 2:1. If they are 360° panoramas, cut them into ordinary views first.")
        return [photo for photo in photos if not photo.header.is_panorama]

    def image_files(self) -> list[Path]:
        return [path for photo in self._listed for path in (photo.file, photo.mask) if path]

    def sizes(self) -> list[Size]:
        return [photo.size for photo in self._listed]

    def _unposed(self, entry: Path) -> list[Photo]:
        return self._listed


class Video(UnposedCapture):
    def __init__(self, file: Path, folder: Path | None = None) -> None:
        super().__init__(file)
        self.root = folder or file

    def prepare(self, dry_run: bool = False) -> bool:
        if not self._entry.exists() and video.is_panorama(self.path):
            raise _panorama_error(f"{self.path} is a video of 360° panoramas.", "video", self.path)
        return super().prepare(dry_run)

    def image_files(self) -> list[Path]:
        return [self.path]

    def sizes(self) -> list[Size]:
        return video.picked_sizes(self.path)

    def _unposed(self, entry: Path) -> list[Photo]:
        return [Photo(file.name, file, upright=True) for file in files_in(entry / "frames")]

    def _pose(self, draft: Path) -> None:
        video.pick_frames(self.path, draft / "frames")
        super()._pose(draft)


def _panorama_error(fault: str, kind: str, path: Path) -> SurfelError:
    command = f"ns-process-data {kind} --camera-type equirectangular --data {shlex.quote(str(path))} --output-dir OUT"
    return SurfelError(
        f"{fault} They cannot be posed whole. nerfstudio cuts them into views, and poses those:\n  {command}"
    )

"""A capture is a scene as it lies on disk: photos, their cameras, and points. Nothing here imports torch."""

import hashlib
import logging
from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from surfel.data.images import reduced_size
from surfel.data.lens import Size
from surfel.data.paths import MAX_LEFT_OUT, reading, some_names
from surfel.data.photo import Photo, PosedPhoto, load_pixels
from surfel.data.pictures import masks_of
from surfel.data.points import LEAST_POINTS, Points, read_points
from surfel.data.unused import unused_note
from surfel.data.warp import same_aspect
from surfel.digest import data_digest, file_digest, remembered
from surfel.errors import SurfelError
from surfel.files import cache_folder, create_folder
from surfel.sfm import tasks

LEAST_VIEWS = 2
MOST_TRIANGULATED = 150  # photos
ONE_PLACE = (
    "The photos of {} are all taken from one place, so they show no depth. "
    "Check their poses, or move the camera between photos: turning it is not enough."
)

logger = logging.getLogger(__name__)


class Capture(ABC):
    """The photos, cameras and points in one folder. Each file format is a subclass.

    A strict capture is a benchmark's: it must be complete and undistorted, and is taken as it is. Of any other,
    whatever is usable is used, and missing points are triangulated.
    """

    format: str  # its name in messages
    composites = False  # whether, if strict, alpha lets the background through
    masks_show_object = False  # or else its mask files only mark pixels to ignore
    points_file: Path | None = None

    def __init__(self, path: Path, strict: bool = False) -> None:
        self.path, self.strict = path, strict
        self.root = path  # what the user named, which may hold more than the capture
        self.notes: list[str] = []  # about what is left out

    @abstractmethod
    def camera_files(self) -> list[Path]:
        """The files that give the cameras, including any that are missing."""

    @abstractmethod
    def image_files(self) -> list[Path]:
        """The photos and masks that it lists, including any that are missing. A folder stands for unknown names."""

    @abstractmethod
    def read_photos(self) -> list[PosedPhoto]:
        """The listed photos whose files exist, in the order of the scene's views."""

    def read_points(self) -> Points:
        """The points of its own file, which may be none."""
        return read_points(self.points_file) if self.points_file and self.points_file.exists() else Points.none()

    def typical_depth(self) -> float | None:
        """The distance from a camera to the surface, if the files tell."""
        return None

    def poses_digest(self) -> str | None:
        """A fingerprint of the poses if we found them, since they then set the coordinates."""
        return None

    def listed_files(self) -> list[Path]:
        return list(dict.fromkeys([*self.camera_files(), *filter(None, [self.points_file]), *self.image_files()]))

    def files(self) -> list[Path]:
        """Every file that the loaded scene depends on, with what has been cached so far."""
        if self.strict:
            return sorted(self.listed_files())
        return [*self._own_files, *(self._entry.glob(tasks.RESULT) if self._lacks_points else [])]

    def sizes(self) -> list[Size]:
        """Each photo's width and height, without decoding or posing. Posing may yet leave some out."""
        return [photo.size for photo in self.photos]

    def prepare(self, dry_run: bool = False) -> bool:
        """Finds the poses or points that it lacks, and says what is left out. False if a dry run put that off."""
        self._report(self._own_files)
        if self._lacks_points and not self._entry.exists():
            self._check_baseline()
            if not tasks.is_available():
                logger.warning("%s has no points, so training starts at random. %s", self.path, tasks.INSTALL)
            elif dry_run:
                logger.info("%s has no points: a run first triangulates some.", self.path)
                return False
            self.points()
        return True

    def points(self) -> Points:
        """Its own points or, if it lacks them, triangulated ones. There may be none."""
        if self._lacks_points:
            self._check_baseline()
            if self._entry.exists() or tasks.is_available():
                found = tasks.Reconstruction.load(create_folder(self._entry, self._triangulate))
                return Points(found.positions, found.colors)
        return self._own_points

    @cached_property
    def photos(self) -> list[PosedPhoto]:
        """The photos that become views, held-out ones too."""
        with reading():
            photos = [_checked(photo) for photo in self.read_photos()] if self.strict else self._usable()
        for photo in photos:
            photo.undistorted_pinhole()  # a senseless lens fails now, and not in a job
        return photos

    def _report(self, used: list[Path]) -> None:
        unused = unused_note(self.root, [*used, *self.listed_files()]) if self.root.is_dir() else None
        for note in filter(None, [*self.notes, unused]):
            logger.warning("%s", note)

    def _usable(self) -> list[PosedPhoto]:
        faults = []
        if missing := [path for path in self.image_files() if not path.exists()]:
            faults.append(f"{len(missing)} listed files are missing from {missing[0].parent}: {some_names(missing)}.")
        photos = _turned(self.read_photos())
        if misfits := [photo.file for photo in photos if not same_aspect(photo.size, photo.camera_size)]:
            faults.append(
                f"{len(misfits)} photos have another shape than their cameras, as if cropped after posing: "
                f"{some_names(misfits, MAX_LEFT_OUT)}."
            )
        photos = [photo for photo in photos if same_aspect(photo.size, photo.camera_size)]
        if (training := sum(not photo.held_out for photo in photos)) < LEAST_VIEWS:
            heading = f"{self.path} has {training} usable photos to train on, and needs {LEAST_VIEWS}."
            raise SurfelError(" ".join([heading, *faults]))
        if faults:
            self.notes.append(" ".join([*faults, f"Using the other {len(photos)} photos."]))
        if self.points_file and not self.points_file.exists():
            self.notes.append(f"{self.points_file} is missing.")
        masks = masks_of([photo.file for photo in photos], self.path)
        return [replace(photo, mask=photo.mask or mask) for photo, mask in zip(photos, masks, strict=True)]

    @cached_property
    def _own_points(self) -> Points:
        return self.read_points()

    @property
    def _lacks_points(self) -> bool:
        return not self.strict and len(self._own_points.positions) < LEAST_POINTS

    @cached_property
    def _own_files(self) -> list[Path]:
        images = [path for photo in self.photos for path in (photo.file, photo.mask)]
        listed = [*self.camera_files(), self.points_file, *images]
        return [path for path in dict.fromkeys(listed) if path and path.exists()]

    @cached_property
    def _entry(self) -> Path:
        return cache_entry("points", self._own_files)

    def _check_baseline(self) -> None:
        """With no points there is no depth to compare the baseline with, so it must exceed the poses' rounding."""
        centres = np.array([photo.centre for photo in self.photos if not photo.held_out])
        if np.ptp(centres, axis=0).max() < np.clip(1e-3 * abs(centres).max(), 1e-6, 1e-2):
            raise SurfelError(ONE_PLACE.format(self.path))

    def _triangulate(self, folder: Path) -> None:
        photos = [photo for photo in self.photos if not photo.held_out]
        photos = photos[:: -(-len(photos) // MOST_TRIANGULATED)]
        pinholes = [(photo.undistorted_pinhole(), photo.camera_size) for photo in photos]
        poses = np.stack([photo.world_to_camera[:3] for photo in photos])
        tasks.triangulate([small_copy(photo) for photo in photos], pinholes, poses, folder)


def cache_entry(kind: str, files: list[Path]) -> Path:
    """The folder in the user's cache for what is made from these files. Their contents and order give its name."""

    def name() -> str:
        return hashlib.sha256(bytes.fromhex("".join(map(file_digest, files)))).hexdigest()[:24]

    with reading():
        return cache_folder() / "captures" / f"{kind}-{tasks.VERSION}-{remembered(['entry', data_digest(files)], name)}"


def small_copy(photo: Photo) -> tasks.SmallCopy:
    size = reduced_size(photo.size, None, tasks.PIXELS)
    return tasks.SmallCopy(size, lambda: load_pixels(photo, size, (0, 0, 0)).color)


def _checked(photo: PosedPhoto) -> PosedPhoto:
    if photo.lens:
        raise SurfelError(
            f"{photo.source} is {photo.lens.model}, with lens distortion, which no benchmark has. "
            "Use data=folder, or the output of `colmap image_undistorter`."
        )
    if not same_aspect(photo.size, photo.camera_size):
        size, posed = ("{}x{}".format(*each) for each in (photo.size, photo.camera_size))
        raise SurfelError(f"{photo.file} is {size}, but its camera is {posed}. Was it cropped or rotated after posing?")
    return photo


def _turned(photos: list[PosedPhoto]) -> list[PosedPhoto]:
    """COLMAP and nerfstudio pose the pixels as they are stored. Other tools first turn them by their EXIF tag.

    Only a quarter turn shows in a camera's size, so those photos also decide for the ones tagged with a half turn.
    """
    sideways = {}
    for photo in photos:
        stored, upright = (same_aspect(photo.header.size_when(turned), photo.camera_size) for turned in (False, True))
        if stored != upright:
            sideways[photo] = upright
    usual = 2 * sum(sideways.values()) > len(sideways)
    return [replace(photo, upright=sideways.get(photo, usual)) for photo in photos]

"""Captures that come with no poses: bare photos, and videos."""

import logging
from abc import abstractmethod
from functools import cached_property
from pathlib import Path

from surfel.data import cache
from surfel.data.capture import Capture
from surfel.data.images import read_header
from surfel.data.layouts.base import Shot, intrinsics_of
from surfel.data.lens import Lens
from surfel.data.paths import files_in, mask_for, portable, some_names
from surfel.data.points import Points
from surfel.data.sfm import tasks, video
from surfel.errors import SurfelError

LEAST_PHOTOS = 3

logger = logging.getLogger(__name__)


class _Unposed(Capture):
    @abstractmethod
    def _own_files(self) -> list[Path]: ...

    @abstractmethod
    def _photos(self, entry: Path) -> list[tasks.Unposed]:
        """Given its folder in the cache."""

    def _fill(self, draft: Path) -> None:
        photos = self._photos(draft)
        if (count := tasks.pose(photos, draft)) < LEAST_PHOTOS:
            raise SurfelError(
                f"Only {count} of the {len(photos)} photos of {self.path} could be posed. They must be sharp, show "
                "texture, overlap by two thirds or more, and be taken from different places."
            )

    def files(self) -> list[Path]:
        return [*self._own_files(), *sorted(self._entry.rglob("*.*"))]

    def prepare(self, dry_run: bool = False) -> None:
        if dry_run and not self._entry.exists():
            self._require_tool()
            logger.info("%s has no poses: a run first finds them.", self.path)
            return
        posed = set(self._answer.photos.tolist())
        photos = self._photos(self._entry)
        lost = [photo.file for index, photo in enumerate(photos) if index not in posed]
        left_out = f" Left out: {some_names(lost)}." if lost else ""
        level = logging.WARNING if lost else logging.INFO
        logger.log(level, "%d of %d photos of %s registered.%s", len(posed), len(photos), self.path, left_out)

    def shots(self) -> list[Shot]:
        answer, photos, shots = self._answer, self._photos(self._entry), []
        for index, pose, (fx, fy, cx, cy, k) in zip(answer.photos, answer.poses, answer.lenses.tolist(), strict=True):
            name, file, mask = photos[index]
            size, source = read_header(file).size_when(upright=True), f"The camera found for {file}"
            lens = Lens.of("SIMPLE_RADIAL", (k,))
            shots.append(
                Shot(name, file, intrinsics_of(fx, fy, cx, cy), size, pose, source, mask, lens=lens, upright=True)
            )
        return shots

    def points(self) -> Points:
        return self._answer.points

    def poses_digest(self) -> str:
        return self._answer.digest()

    @cached_property
    def _entry(self) -> Path:
        return cache.entry(f"poses-{tasks.VERSION}", self._own_files())

    @cached_property
    def _answer(self) -> tasks.Answer:
        if not self._entry.exists():
            self._require_tool()
            cache.create(self._entry, self._fill)
        return tasks.Answer.load(self._entry)

    def _require_tool(self) -> None:
        if not tasks.is_available():
            raise SurfelError(f"{self.path} has no poses. {tasks.INSTALL}")


class BarePhotos(_Unposed):
    def __init__(self, folder: Path, photo_folder: Path, files: list[Path]) -> None:
        self.path = folder
        names = [portable(str(file.relative_to(photo_folder))) for file in files]
        self._listed = [
            tasks.Unposed(name, file, mask_for(folder, name)) for name, file in zip(names, files, strict=True)
        ]

    def sizes(self) -> list[tuple[int, int]]:
        return [read_header(photo.file).size_when(upright=True) for photo in self._listed]

    def _own_files(self) -> list[Path]:
        return [path for photo in self._listed for path in (photo.file, photo.mask) if path]

    def _photos(self, entry: Path) -> list[tasks.Unposed]:
        return self._listed


class Video(_Unposed):
    def __init__(self, file: Path) -> None:
        self.path = file

    def sizes(self) -> list[tuple[int, int]]:
        return video.picked_sizes(self.path)

    def _own_files(self) -> list[Path]:
        return [self.path]

    def _photos(self, entry: Path) -> list[tasks.Unposed]:
        return [tasks.Unposed(file.name, file, None) for file in files_in(entry / "frames")]

    def _fill(self, draft: Path) -> None:
        video.pick_frames(self.path, draft / "frames")
        super()._fill(draft)

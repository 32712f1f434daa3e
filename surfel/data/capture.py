"""A user's own scene, of which whatever is usable is used. Nothing here imports torch."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from surfel.data import cache
from surfel.data.images import Header, read_header, same_aspect
from surfel.data.layout import reading
from surfel.data.layouts.base import Layout, Shot
from surfel.data.paths import mask_for, some_names
from surfel.data.points import Points
from surfel.data.sfm import tasks
from surfel.errors import SurfelError

LEAST_VIEWS = 2

logger = logging.getLogger(__name__)


class Capture(ABC):
    path: Path
    has_split = False  # whether its files say which views are held out
    masks_show_object = False  # or else its mask files only mark pixels to ignore

    @abstractmethod
    def files(self) -> list[Path]:
        """All that its scene depends on, with what `prepare` has cached so far."""

    @abstractmethod
    def sizes(self) -> list[tuple[int, int]]:
        """Each photo's width and height, without decoding or posing. Posing may yet leave some out."""

    @abstractmethod
    def prepare(self, dry_run: bool = False) -> None:
        """Finds the poses or points that it lacks, unless they are cached, and says what is left out."""

    @abstractmethod
    def shots(self) -> list[Shot]: ...

    @abstractmethod
    def points(self) -> Points:
        """There may be none."""

    def typical_depth(self) -> float | None:
        return None

    def poses_digest(self) -> str | None:
        """Tells one posing from another, where the coordinates are not the user's own."""
        return None


class PosedCapture(Capture):
    def __init__(self, folder: Path, layout: Layout, notes: Sequence[str] = ()) -> None:
        self.path, self.layout, self._notes = folder, layout, list(notes)
        self.has_split, self.masks_show_object = layout.has_split, layout.masks_show_object
        with reading():
            self._listed = layout.shots()
            self._headers = {shot.photo: read_header(shot.photo) for shot in self._listed}
            self._shots = self._usable()

    def files(self) -> list[Path]:
        triangulated = [] if len(self._own_points.positions) >= tasks.LEAST_POINTS else [self._entry / tasks.ANSWER]
        return self._own_files + [path for path in triangulated if path.exists()]

    def sizes(self) -> list[tuple[int, int]]:
        return [self._size(shot) for shot in self._shots]

    def prepare(self, dry_run: bool = False) -> None:
        for note in self._notes:
            logger.warning("%s", note)
        if len(self._own_points.positions) >= tasks.LEAST_POINTS or self._entry.exists():
            return
        if not tasks.is_available():
            logger.warning("%s has no points, so training starts at random. %s", self.path, tasks.INSTALL)
        elif dry_run:
            logger.info("%s has no points: a run first triangulates some.", self.path)
        else:
            training = [shot for shot in self._shots if not shot.held_out]
            cache.create(self._entry, lambda draft: tasks.triangulate(training, draft))

    def shots(self) -> list[Shot]:
        return self._shots

    def points(self) -> Points:
        if len(self._own_points.positions) < tasks.LEAST_POINTS and self._entry.exists():
            return tasks.Answer.load(self._entry).points
        return self._own_points

    def typical_depth(self) -> float | None:
        return self.layout.typical_depth()

    @cached_property
    def _own_points(self) -> Points:
        return self.layout.points()

    @cached_property
    def _own_files(self) -> list[Path]:
        images = [path for shot in self._shots for path in (shot.photo, shot.mask)]
        listed = [*self.layout.camera_files(), self.layout.points_file, *images]
        return [path for path in dict.fromkeys(listed) if path and path.exists()]

    @cached_property
    def _entry(self) -> Path:
        return cache.entry(f"points-{tasks.VERSION}", self._own_files)

    def _size(self, shot: Shot) -> tuple[int, int]:
        return self._headers[shot.photo].size_when(shot.upright)

    def _usable(self) -> list[Shot]:
        faults = []
        if missing := [path for path in self.layout.image_files() if not path.exists()]:
            faults.append(f"{len(missing)} listed files are missing from {missing[0].parent}: {some_names(missing)}.")
        shots = _turned(self._listed, self._headers)
        misfits = [shot for shot in shots if not same_aspect(self._size(shot), shot.size)]
        if misfits:
            faults.append(
                f"{len(misfits)} photos have another shape than their cameras, as if cropped after posing: "
                f"{some_names([shot.photo for shot in misfits])}."
            )
        shots = [
            replace(shot, mask=shot.mask or mask_for(self.path, shot.name)) for shot in shots if shot not in misfits
        ]
        if (training := sum(not shot.held_out for shot in shots)) < LEAST_VIEWS:
            heading = f"{self.path} has {training} usable photos to train on, and needs {LEAST_VIEWS}."
            raise SurfelError(" ".join([heading, *faults]))
        if faults:
            self._notes.append(" ".join([*faults, f"Using the other {len(shots)} photos."]))
        if self.layout.points_file and not self.layout.points_file.exists():
            self._notes.append(f"{self.layout.points_file} is missing.")
        for shot in shots:
            shot.undistorted_pinhole()  # a senseless lens fails now, and not in a job
        return shots


def _turned(shots: list[Shot], headers: dict[Path, Header]) -> list[Shot]:
    """COLMAP and nerfstudio pose the pixels as they are stored. Other tools first turn them by their EXIF tag.

    Only a quarter turn shows in a camera's size, so those photos also decide for the ones tagged with a half turn.
    """
    sideways = {}
    for shot in shots:
        stored, upright = (same_aspect(headers[shot.photo].size_when(turned), shot.size) for turned in (False, True))
        if stored != upright:
            sideways[shot] = upright
    usual = 2 * sum(sideways.values()) > len(sideways)
    return [replace(shot, upright=sideways.get(shot, usual)) for shot in shots]

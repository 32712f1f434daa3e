"""The class that a `data` part subclasses. Only loading and scoring import torch."""

from functools import cached_property
from pathlib import Path
from statistics import mode
from typing import TYPE_CHECKING

import numpy as np

from surfel.data.capture import Capture
from surfel.data.images import Color, reduced_size
from surfel.data.layout import open_capture
from surfel.data.paths import files_under
from surfel.errors import SurfelError
from surfel.settings import Data

if TYPE_CHECKING:
    from surfel.mesh.mesh import Mesh
    from surfel.metrics.scores import Scores
    from surfel.scene import Scene


class Benchmark:
    """One scene of a data set: its files, how it is loaded, and how a mesh of it is scored.

    As it stands it reads a complete, undistorted capture in its own coordinates, and scores no mesh.
    """

    keys: tuple[str, ...] = ("truth", "f1_distance", "tau", "sampling")  # the optional ones of `data` that it uses
    strict = True  # False reads the folder as data=folder does
    download = ""  # a sentence that says where to get the scenes, for when files are missing
    unit: str | None = None  # of its distances; None is the scene's own

    def __init__(self, data: Data) -> None:
        self.data, self.folder = data, data.folder

    @property
    def protocol(self) -> str | None:
        """The name of the way that it scores a mesh, or None if it scores none."""
        return None if type(self).score is Benchmark.score else self.data.kind

    @property
    def threshold(self) -> float | None:
        """The distance within which a point counts for F1."""
        return self.data.tau or self.data.f1_distance

    @cached_property
    def capture(self) -> Capture:
        """The photos, cameras and points that `load` reads."""
        try:
            return open_capture(self.folder, self.data.photos, self.strict)
        except SurfelError as error:
            raise SurfelError(f"{error}\n{self.download}".strip()) from error

    def scenes(self) -> list[str]:
        """Lists the scenes that data.scene=all stands for."""
        return list(self.data.scenes)

    def check(self) -> None:
        """Refuses the keys that are set and that it would ignore. It touches no disk."""
        for key in (*Benchmark.keys, "object"):
            if getattr(self.data, key) is not None and key not in self.keys:
                raise SurfelError(f"data={self.data.kind} does not use data.{key}.")

    def prepare(self, dry_run: bool) -> bool:
        """Generates, poses or triangulates the scene. Returns False if a dry run left that to be done."""
        return self.strict or self.capture.prepare(dry_run)

    def files(self) -> list[Path]:
        """Lists all that `load` reads, and names what is missing. By default it is every file in the folder."""
        return sorted({*(self.capture.files() if self._reads_capture else []), *_files_under(self.folder)})

    def load(self, background: Color = (0, 0, 0)) -> "Scene":
        """Returns the scene. Its photos are decoded when they are first read."""
        from surfel.data.geometry import check_geometry
        from surfel.data.load import scene_of

        data = self.data
        scene = scene_of(self.capture, data.downscale, data.max_pixels, data.holdout, background, data.object)
        return check_geometry(scene, self.folder)

    def photo_size(self) -> tuple[int, int]:
        """Returns the most common width and height that photos are trained at. It poses nothing."""
        if not self._reads_capture:
            return mode((view.camera.width, view.camera.height) for view in self.load((0, 0, 0)).views)
        return reduced_size(mode(self.capture.sizes()), self.data.downscale, self.data.max_pixels)

    def poses(self) -> np.ndarray:
        """Returns the cameras' (N, 4, 4) world_to_camera, in the input's coordinates."""
        if self._reads_capture:
            return np.stack([photo.world_to_camera for photo in self.capture.photos])
        scene = self.load((0, 0, 0))
        return np.stack([scene.frame.camera_to_input(view.camera).world_to_camera.numpy() for view in scene.views])

    def up(self, points: np.ndarray) -> np.ndarray:
        """Returns which way is up, (3,), given (P, 3) points of the scene. Both are in the input's coordinates."""
        from surfel.data.tags import gps_up, held_poses
        from surfel.data.up import up_direction

        if not self._reads_capture:
            return up_direction(self.poses(), points)
        measured = gps_up(self.capture.photos)
        return up_direction(held_poses(self.capture.photos), points) if measured is None else measured

    def truth_files(self) -> list[Path]:
        """Lists all that `score` reads, and checks it. By default it is every file in the folder and in data.truth."""
        if not self.protocol:
            raise self._no_truth()
        return sorted({*_files_under(self.folder), *(_files_under(self.data.truth) if self.data.truth else [])})

    def check_truth(self) -> None:
        """Makes the checks of the truth that are too slow for `truth_files`. A job calls it before it trains."""

    def score(self, mesh: "Mesh") -> "Scores | dict[str, float]":
        """Scores a mesh that is in the input's coordinates."""
        raise self._no_truth()

    def distances(self, points: np.ndarray) -> np.ndarray:
        """Measures how far (N, 3) points in the input's coordinates are from the truth: NaN where it is unobserved."""
        raise SurfelError(f"data={self.data.kind} gives no distances to a ground-truth surface.")

    def true_surface(self) -> "Mesh | np.ndarray":
        """Returns the truth for the report's page to draw: a mesh or (N, 3) points, in the input's coordinates."""
        raise SurfelError(f"data={self.data.kind} gives no ground-truth surface to draw.")

    @property
    def _reads_capture(self) -> bool:
        return type(self).load is Benchmark.load

    def _no_truth(self) -> SurfelError:
        return SurfelError(f"data={self.data.kind} has no ground-truth surface to score a mesh against.")


def _files_under(path: Path) -> list[Path]:
    if not path.exists():
        raise SurfelError(f"There is no file or folder {path}.")
    return [file for file in (path, *files_under(path)) if file.is_file()]

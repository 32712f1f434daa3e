"""A user's own captures. One that comes with a measured mesh is scored against it."""

import math
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import yaml

from surfel.data import benchmark
from surfel.data.formats.unposed import BarePhotos, UnposedCapture
from surfel.data.layout import NoCaptureError, open_capture
from surfel.data.paths import first_existing, locate
from surfel.data.pictures import MAP_FOLDER
from surfel.errors import SurfelError
from surfel.mesh.mesh import Mesh
from surfel.metrics.scores import Scores

if TYPE_CHECKING:
    from surfel.metrics.measured import Reference


class Benchmark(benchmark.Benchmark):
    keys = ("truth", "tau", "object")
    strict = False

    @property
    def protocol(self) -> str | None:
        """Any sign that a score is wanted counts, so that what is missing is named and not passed over."""
        wanted = self.data.truth or self.data.tau or self._mesh_file.exists() or self._protocol_file.exists()
        return "measured" if wanted else None

    @cached_property
    def threshold(self) -> float | None:
        return self.data.tau or (_read_tau(self._protocol_file) if self._protocol_file.exists() else None)

    def scenes(self) -> list[str]:
        root, photos = self.data.root, self.data.photos
        if (own := _kind(root, photos)) in ("posed", "faulty"):
            return []
        truths = {path.resolve() for path in (root / "truth", self.data.truth) if path}
        paths = [path for path in sorted(root.glob("[!.]*")) if path.resolve() not in truths]
        kinds = {path.name: _kind(path, photos) for path in paths if path.is_dir() or path.suffix.lower() != ".json"}
        # A few pictures or a video beside posed scenes are no capture.
        if own == "unposed" and "posed" not in kinds.values():
            return []
        return [name for name, kind in kinds.items() if kind]

    def files(self) -> list[Path]:
        return self.capture.files()

    def truth_files(self) -> list[Path]:
        _ = self._measured
        protocol = [] if self.data.tau else [self._protocol_file]
        # The photos count because the cameras that observe the reference are theirs, at their sizes.
        return [self._mesh_file, *protocol, *self.capture.camera_files(), *(p.file for p in self.capture.photos)]

    def check_truth(self) -> None:
        _ = self._reference

    def score(self, mesh: Mesh) -> Scores:
        return self._reference.score(mesh)

    def distances(self, points: np.ndarray) -> np.ndarray:
        return self._reference.distances(points)

    def true_surface(self) -> Mesh:
        return self._measured[0]

    @property
    def _home(self) -> Path:
        return self.folder.parent if self.folder.suffix.lower() == ".json" else self.folder

    @cached_property
    def _mesh_file(self) -> Path:
        truth, name = self.data.truth, self._home.name
        if truth is None:
            return locate(self._home, "truth/mesh.ply")
        places = [f"{name}/mesh.ply", f"{name}/truth/mesh.ply", f"{name}.ply", "mesh.ply"]
        return first_existing([locate(truth, place) for place in places]) if truth.is_dir() else truth

    @cached_property
    def _protocol_file(self) -> Path:
        folders = self._mesh_file.parent, self._home / "truth"
        return first_existing([locate(folder, "protocol.yaml") for folder in folders])

    @cached_property
    def _measured(self) -> tuple[Mesh, float]:
        if isinstance(self.capture, UnposedCapture) and self.protocol:
            raise SurfelError(
                f"{self.folder} has no poses, and those that we find are not in the coordinates of a reference mesh. "
                "Give it poses in those coordinates, or set until=mesh."
            )
        if not self._mesh_file.is_file():
            raise SurfelError(f"There is no reference mesh {self._mesh_file} to score against. data.truth names one.")
        if self.threshold is None:
            raise SurfelError(f"Scoring needs F1's distance: set data.tau, or `tau` in {self._protocol_file}.")
        return Mesh.load(self._mesh_file), self.threshold

    @cached_property
    def _reference(self) -> "Reference":
        from surfel.metrics.measured import Reference  # torch and Open3D

        mesh, tau = self._measured
        return Reference(mesh, [photo.camera.resized(*photo.size) for photo in self.capture.photos], tau)


def _kind(path: Path, photos: str | None) -> str | None:
    try:
        capture = open_capture(path, photos)
    except NoCaptureError:
        return None
    except SurfelError:
        return "faulty"  # It is listed, so that its fault is named and no mean silently lacks it.
    if isinstance(capture, BarePhotos) and capture.photo_folder == path and capture.subfolders:
        # Those may be scenes themselves, or the scenes' priors.
        return None if MAP_FOLDER.fullmatch(path.name) else "in subfolders"
    return "unposed" if isinstance(capture, UnposedCapture) else "posed"


def _read_tau(path: Path) -> float:
    try:
        # Composing leaves values as text, so 5e-3 is a number too, and keeps a key that stands twice.
        pairs = yaml.compose(path.read_bytes(), yaml.SafeLoader).value
        (tau,) = (float(value.value) for key, value in pairs if key.value == "tau")
    except (OSError, yaml.YAMLError, AttributeError, TypeError, ValueError):
        tau = math.nan
    if not 0 < tau < math.inf:
        raise SurfelError(f"{path} must give F1's distance once, as a positive number with no unit: `tau: 0.005`.")
    return tau

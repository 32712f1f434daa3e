"""Where a scene's ground truth is, and how to read it from the formats of Tanks and Temples."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from surfel.data import colmap
from surfel.errors import SurfelError
from surfel.metrics.reading import RELEASE_PAGE, finite, read_cloud, reading, require_files
from surfel.metrics.registration import RANSAC_PAIRS, batches, fit_by_ransac, rms_radius, transformed
from surfel.metrics.tnt_logs import are_cameras_of, lie_on_scan, model_file

TNT_PAGE = "https://www.tanksandtemples.org"
LOG_NUMBERS = 3 + 16  # for each camera: three integers, then its camera-to-world matrix
MIN_CAMERAS = 3
CAMERA_INLIER_DISTANCE = 0.2
MAX_INLIER_DISTANCE_IN_RADII = 0.1  # where the cameras are close together, any would otherwise fit by chance
MIN_INLIER_SHARE = 0.2  # with fewer, RANSAC may make no draw that has only inliers


@dataclass(frozen=True, eq=False)
class Crop:
    """A prism: a polygon, extended along one axis."""

    axis: int
    least: float
    most: float
    polygon: np.ndarray  # (K, 2), on the other two axes

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """The points inside, by the even-odd rule."""
        return np.concatenate([self._inside(batch) for batch in batches(points)])

    def _inside(self, points: np.ndarray) -> np.ndarray:
        points = points[(points[:, self.axis] >= self.least) & (points[:, self.axis] <= self.most)]
        u, v = np.delete(points.T, self.axis, axis=0)
        inside = np.zeros(len(points), bool)
        for (u0, v0), (u1, v1) in zip(self.polygon, np.roll(self.polygon, 1, axis=0), strict=True):
            level = np.flatnonzero((v0 < v) != (v1 < v))
            inside[level] ^= u0 + (v[level] - v0) / (v1 - v0) * (u1 - u0) < u[level]
        return points[inside]


@dataclass(frozen=True)
class TntFiles:
    points: Path
    crop: Path
    to_scan: Path  # from the coordinates of `reference_log` to those of `points`
    reference_log: Path
    scene_log: Path  # the same cameras, in the mesh's coordinates

    @classmethod
    def find(cls, scene_folder: Path, truth_folder: Path) -> "TntFiles":
        """The files are named after `truth_folder`, which is that of one scene."""
        name = truth_folder.name
        return cls(
            points=truth_folder / f"{name}.ply",
            crop=truth_folder / f"{name}.json",
            to_scan=truth_folder / f"{name}_trans.txt",
            reference_log=truth_folder / f"{name}_COLMAP_SfM.log",
            scene_log=scene_folder / f"{name}_COLMAP_SfM.log",
        )

    def files(self) -> list[Path]:
        """Everything that a score depends on."""
        return [self.points, self.crop, self.to_scan, self.reference_log, self.scene_log]

    def check(self) -> None:
        """Raises now what would otherwise be found after training: missing files, and logs that do not fit."""
        official = [self.points, self.crop, self.to_scan, self.reference_log]
        sources = dict.fromkeys(official, f"the training data of Tanks and Temples, {TNT_PAGE}")
        if self.points.parent.resolve() == self.scene_log.parent.resolve():
            # Naming these paths would have users unpack one log over the other.
            missing = [path.name for path in official if not path.exists()]
            if missing:
                raise SurfelError(
                    f"Scoring needs {', '.join(missing)} (in {sources[self.points]}); until=mesh runs without them. "
                    + self._keep_apart
                )
        require_files(
            sources | {self.scene_log: f"the preprocessed scenes linked from {RELEASE_PAGE}"}, self._keep_apart
        )
        self.read_crop()
        self.read_camera_pairs()
        self._check_logs()
        self.fit_cameras(seed=0, best=False)

    @property
    def _keep_apart(self) -> str:
        return (
            f"Put the benchmark's files in DIR/{self.points.stem}, apart from the scene, and set data.truth=DIR: the "
            f"benchmark and the scene each have a {self.scene_log.name}, and neither may replace the other."
        )

    def _check_logs(self) -> None:
        ours, images = _read_log(self.scene_log), model_file(self.scene_log.parent, "images")
        if images and not are_cameras_of(ours, images):
            raise SurfelError(
                f"{self.scene_log} does not hold the cameras of {images}. Restore the scene's own. {self._keep_apart}"
            )
        if np.allclose(ours, _read_log(self.reference_log), atol=1e-4) and not self._is_in_reference_coordinates():
            which = f"and {self.reference_log} hold the same cameras"
            raise SurfelError(
                f"{self.scene_log} {'would serve as both logs' if self.scene_log == self.reference_log else which}, "
                f"but no COLMAP model shows the scene to be in the benchmark's coordinates. {self._keep_apart}"
            )

    def _is_in_reference_coordinates(self) -> bool:
        """True of a scene trained on the benchmark's own reconstruction, for which one log is rightly both."""
        if not (points := model_file(self.scene_log.parent, "points3D")):
            return False
        in_scan = transformed(colmap.read_points(points)[0], self._read_to_scan())
        return lie_on_scan(self.read_crop()(in_scan), self.read_scan())

    def fit_cameras(self, seed: int, best: bool = True) -> np.ndarray:
        """The similarity from the mesh's coordinates to the scan's. Unless `best`, any with enough inliers will do."""
        ours, reference = self.read_camera_pairs()
        needed = min(len(ours), max(RANSAC_PAIRS, round(MIN_INLIER_SHARE * len(ours))))
        within = min(CAMERA_INLIER_DISTANCE, MAX_INLIER_DISTANCE_IN_RADII * rms_radius(reference))
        transform, inliers = fit_by_ransac(ours, reference, within, seed, np.inf if best else needed)
        if inliers < needed:
            raise SurfelError(
                f"Alignment failed: only {inliers} of the {len(ours)} cameras in {self.scene_log} fit those in "
                f"{self.reference_log} within {within:.2g}, and it needs {needed}. "
                "Are they the same photos, in the same order?"
            )
        return transform

    def read_scan(self) -> np.ndarray:
        """(N, 3): its points inside the crop volume."""
        if not len(scan := self.read_crop()(read_cloud(self.points))):
            raise SurfelError(f"No point of {self.points} lies inside the crop volume in {self.crop}.")
        return scan

    def read_crop(self) -> Crop:
        with reading(self.crop):
            volume = json.loads(self.crop.read_bytes())
            if volume["orthogonal_axis"] not in [*"XYZxyz"]:
                raise ValueError("orthogonal_axis must be X, Y or Z")
            axis = "XYZ".index(volume["orthogonal_axis"].upper())
            least, most = finite(np.array([volume["axis_min"], volume["axis_max"]]), "the axis range", 2)
            polygon = finite(np.array(volume["bounding_polygon"]), "the polygon", -1, 3)
            return Crop(axis, least, most, np.delete(polygon, axis, axis=1))

    def read_camera_pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """(N, 3) twice: the centres of the cameras that both logs place, in the mesh's and the scan's coordinates."""
        ours, reference = _read_log(self.scene_log), _read_log(self.reference_log)
        if len(ours) != len(reference):
            raise SurfelError(
                f"Alignment failed: {self.scene_log} has {len(ours)} cameras, "
                f"but {self.reference_log} has {len(reference)}."
            )
        # An unregistered camera is logged with the identity as its pose.
        placed = ~np.isclose([ours, reference], np.eye(4)).all(axis=(2, 3)).any(axis=0)
        if placed.sum() < MIN_CAMERAS:
            raise SurfelError(
                f"Alignment failed: it needs {MIN_CAMERAS} cameras that are registered in both {self.scene_log} "
                f"and {self.reference_log}, and there are {placed.sum()}."
            )
        return ours[placed, :3, 3], (self._read_to_scan() @ reference[placed])[:, :3, 3]

    def _read_to_scan(self) -> np.ndarray:
        with reading(self.to_scan):
            return finite(np.array(self.to_scan.read_text().split()), "the matrix", 4, 4)


def _read_log(path: Path) -> np.ndarray:
    """(N, 4, 4), camera to world."""
    with reading(path):
        numbers = np.array(path.read_text().split())
        if len(numbers) % LOG_NUMBERS:
            raise ValueError("each camera needs a line of three integers and a 4x4 matrix")
        return finite(numbers, "a pose", -1, LOG_NUMBERS)[:, 3:].reshape(-1, 4, 4)

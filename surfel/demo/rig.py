"""The cameras: on a spiral around an object, or held by hand."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from surfel.demo.shapes import dot, unit

DISTANCE = 2.7
ELEVATIONS = (10, 70)  # degrees
FIRST_ELEVATION = 28
FRAME_FILL = 0.97
SHAKE = 1.5  # degrees about each axis
GOLDEN_RATIO = (1 + 5**0.5) / 2


@dataclass(frozen=True, eq=False)
class Rig:
    world_to_cameras: np.ndarray  # (N, 4, 4)
    focal: float  # pixels; the principal point is the image's centre
    width: int
    height: int

    @property
    def centres(self) -> np.ndarray:
        return np.linalg.inv(self.world_to_cameras)[:, :3, 3]

    def resized(self, width: int) -> "Rig":
        scale = width / self.width
        return replace(self, focal=self.focal * scale, width=width, height=round(self.height * scale))

    def directions(self, view: int, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """(..., 3), in the world and not of unit length: the rays through the centres of these pixels."""
        right, down, forward = self.world_to_cameras[view, :3, :3].astype(np.float32)
        x = ((columns + 0.5 - self.width / 2) / self.focal).astype(np.float32)
        y = ((rows + 0.5 - self.height / 2) / self.focal).astype(np.float32)
        return x[..., None] * right + (y[..., None] * down + forward)


def surround(points: np.ndarray, views: int, width: int, height: int) -> Rig:
    """Aims at the origin from DTU's distance, with the longest lens that keeps all `points` in every frame."""
    # Even in the sine, so even in area. The spiral is rolled to start at a three-quarter view.
    lowest, highest = np.sin(np.radians(ELEVATIONS))
    sines = np.linspace(lowest, highest, views)
    first = int(np.searchsorted(sines, np.sin(np.radians(FIRST_ELEVATION))))
    azimuths = 2 * np.pi / GOLDEN_RATIO * (np.arange(views) - first) + np.radians(20)
    cosines = np.sqrt(1 - sines**2)
    forward = -np.roll(np.column_stack([cosines * np.cos(azimuths), cosines * np.sin(azimuths), sines]), -first, axis=0)
    poses = np.tile(np.eye(4), (views, 1, 1))
    poses[:, :3, :3] = _upright(forward)
    poses[:, 2, 3] = DISTANCE

    def longest_focal(pose: np.ndarray) -> float:
        x, y, z = pose[:3, :3] @ points.T + pose[:3, 3:]
        return min(width / 2 / np.abs(x / z).max(), height / 2 / np.abs(y / z).max())

    return Rig(poses, round(FRAME_FILL * min(map(longest_focal, poses))), width, height)


def hand_held(eyes: np.ndarray, forward: np.ndarray, focal: float, width: int, height: int) -> Rig:
    """Cameras at `eyes`, (N, 3), that are roughly upright and look roughly along `forward`."""
    shakes = Rotation.from_rotvec(np.random.default_rng(0).normal(0, SHAKE, eyes.shape), degrees=True)
    poses = np.tile(np.eye(4), (len(eyes), 1, 1))
    poses[:, :3, :3] = shakes.as_matrix() @ _upright(unit(forward))
    poses[:, :3, 3] = -dot(poses[:, :3, :3], eyes[:, None])
    return Rig(poses, focal, width, height)


def _upright(forward: np.ndarray) -> np.ndarray:
    """(N, 3, 3): the rotations from the world of cameras that look along these unit vectors."""
    right = unit(np.cross(forward, [0, 0, 1]))
    return np.stack([right, np.cross(forward, right), forward], axis=1)

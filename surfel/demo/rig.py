"""The cameras: a spiral over the upper hemisphere, at DTU's distance, all aimed at the origin."""

from dataclasses import dataclass, replace

import numpy as np

from surfel.demo.shapes import unit

DISTANCE = 2.7
ELEVATIONS = (10, 70)  # degrees
FIRST_ELEVATION = 28
FRAME_FILL = 0.97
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
    """Takes the longest lens that keeps all `points` in every frame."""
    # Even in the sine, so even in area. The spiral is rolled to start at a three-quarter view.
    lowest, highest = np.sin(np.radians(ELEVATIONS))
    sines = np.linspace(lowest, highest, views)
    first = int(np.searchsorted(sines, np.sin(np.radians(FIRST_ELEVATION))))
    azimuths = 2 * np.pi / GOLDEN_RATIO * (np.arange(views) - first) + np.radians(20)
    cosines = np.sqrt(1 - sines**2)
    forward = -np.roll(np.column_stack([cosines * np.cos(azimuths), cosines * np.sin(azimuths), sines]), -first, axis=0)
    right = unit(np.cross(forward, [0, 0, 1]))
    poses = np.tile(np.eye(4), (views, 1, 1))
    poses[:, :3, :3] = np.stack([right, np.cross(forward, right), forward], axis=1)
    poses[:, 2, 3] = DISTANCE

    def longest_focal(pose: np.ndarray) -> float:
        x, y, z = pose[:3, :3] @ points.T + pose[:3, 3:]
        return min(width / 2 / np.abs(x / z).max(), height / 2 / np.abs(y / z).max())

    return Rig(poses, round(FRAME_FILL * min(map(longest_focal, poses))), width, height)

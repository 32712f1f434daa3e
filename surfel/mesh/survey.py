"""A first look at the depth maps, from which a mesher chooses its sizes."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from surfel.camera import Camera
from surfel.errors import SurfelError

MAX_POINTS = 1 << 18
PIXEL_STRIDE = 4  # the release finds the surface from every fourth row and column


@dataclass(frozen=True, eq=False)
class Survey:
    """A sample of the pixels that have a depth. Its size does not grow with the number of views."""

    points: np.ndarray  # (N, 3), world
    depths: np.ndarray  # (N,)
    footprints: np.ndarray  # (N,): a pixel's side at that depth

    @classmethod
    def of(cls, depth_maps: Iterable[tuple[Camera, np.ndarray]], views: int) -> "Survey":
        rng = np.random.default_rng(0)
        samples = []
        for camera, depth in depth_maps:
            pixels = np.argwhere(depth[::PIXEL_STRIDE, ::PIXEL_STRIDE]) * PIXEL_STRIDE
            rows, columns = rng.choice(pixels, min(len(pixels), MAX_POINTS // views + 1), replace=False).T
            depths = depth[rows, columns].astype(np.float64)
            footprints = depths / np.mean(camera.pinhole[:2])
            samples.append((back_project(camera, depth, rows, columns), depths, footprints))
        if not any(len(points) for points, _, _ in samples):
            raise SurfelError(f"There is nothing to mesh: none of the {views} views has a depth inside its mask.")
        return cls(*map(np.concatenate, zip(*samples, strict=True)))

    def nearer_than(self, depth: float) -> "Survey":
        near = self.depths < depth
        return Survey(self.points[near], self.depths[near], self.footprints[near])

    def describe(self) -> str:
        least, median, most = np.quantile(self.depths, [0, 0.5, 1])
        return f"the depths seen run from {least:.3g} to {most:.3g}, with median {median:.3g}"


def back_project(camera: Camera, depth: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """(N, 3) float64: the world points at these pixels' centres."""
    fx, fy, cx, cy = camera.pinhole
    local = np.stack([(columns + 0.5 - cx) / fx, (rows + 0.5 - cy) / fy, np.ones(len(rows))]) * depth[rows, columns]
    return np.einsum("in,ij->nj", local, camera.world_to_camera[:3, :3].numpy()) + camera.centre.numpy()

"""A first look at the depth maps, from which a mesher chooses its sizes."""

from dataclasses import dataclass

import numpy as np

from surfel.errors import SurfelError
from surfel.mesh.frames import Frames

MAX_POINTS = 1 << 18
PIXEL_STRIDE = 4  # the release finds the surface from every fourth row and column
MAX_DEPTH_IN_MEDIANS = 3


@dataclass(frozen=True, eq=False)
class Survey:
    """A sample of the pixels that have a depth. Its size does not grow with the number of views."""

    points: np.ndarray  # (N, 3), world
    depths: np.ndarray  # (N,)
    footprints: np.ndarray  # (N,): a pixel's side at that depth

    @classmethod
    def of(cls, frames: Frames) -> "Survey":
        rng, views = np.random.default_rng(0), len(frames.views)
        samples = []
        for frame in frames:
            pixels = np.argwhere(frame.depth[::PIXEL_STRIDE, ::PIXEL_STRIDE]) * PIXEL_STRIDE
            rows, columns = rng.choice(pixels, min(len(pixels), MAX_POINTS // views + 1), replace=False).T
            depths = frame.depth[rows, columns].astype(np.float64)
            samples.append((frame.points(rows, columns), depths, depths / np.mean(frame.camera.pinhole[:2])))
        if not any(len(points) for points, _, _ in samples):
            raise SurfelError(f"There is nothing to mesh: none of the {views} views has a depth inside its mask.")
        return cls(*map(np.concatenate, zip(*samples, strict=True)))

    @property
    def default_max_depth(self) -> float:
        """Where a bounded mesher takes the background to begin."""
        return MAX_DEPTH_IN_MEDIANS * float(np.median(self.depths))

    def nearer_than(self, max_depth: float) -> "Survey":
        near = self.depths < max_depth
        if not near.any():
            raise SurfelError(f"Nothing is nearer than mesh.max_depth={max_depth:g}: {self.describe()}.")
        return Survey(self.points[near], self.depths[near], self.footprints[near])

    def describe(self) -> str:
        least, median, most = np.quantile(self.depths, [0, 0.5, 1])
        return f"the depths seen run from {least:.3g} to {most:.3g}, with median {median:.3g}"

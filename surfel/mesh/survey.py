"""A first look at the depth maps, from which a mesher chooses its sizes."""

from dataclasses import dataclass

import numpy as np

from surfel.camera import Camera
from surfel.errors import SurfelError
from surfel.mesh.frames import Frames

MAX_POINTS = 1 << 18
PIXEL_STRIDE = 4  # the release finds the surface from every fourth row and column
MAX_DEPTH_IN_MEDIANS = 3
MOST_CAMERAS = 24


@dataclass(frozen=True, eq=False)
class Survey:
    """A sample of the pixels that have a depth. Its size does not grow with the number of views."""

    points: np.ndarray  # (N, 3), world
    depths: np.ndarray  # (N,)
    footprints: np.ndarray  # (N,): a pixel's side at that depth
    interest: np.ndarray  # (N,): how many views have it in their frame. People keep their subject there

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
        points, depths, footprints = map(np.concatenate, zip(*samples, strict=True))
        cameras = [view.camera for view in frames.views[:: -(-views // MOST_CAMERAS)]]
        return cls(points, depths, footprints, np.maximum(sum(_in_frame(each, points) for each in cameras), 1))

    def typical(self, values: np.ndarray) -> float:
        """The median of a value for each point, by which the subject outweighs a background that fills more pixels."""
        return float(np.quantile(values, 0.5, weights=self.interest, method="inverted_cdf"))

    @property
    def default_max_depth(self) -> float:
        """Where a bounded mesher takes the background to begin."""
        return MAX_DEPTH_IN_MEDIANS * self.typical(self.depths)

    def nearer_than(self, max_depth: float) -> "Survey":
        near = self.depths < max_depth
        if not near.any():
            raise SurfelError(f"Nothing is nearer than mesh.max_depth={max_depth:g}: {self.describe()}.")
        return Survey(self.points[near], self.depths[near], self.footprints[near], self.interest[near])

    def describe(self) -> str:
        least, median, most = np.quantile(self.depths, [0, 0.5, 1])
        return f"the depths seen run from {least:.3g} to {most:.3g}, with median {median:.3g}"


def _in_frame(camera: Camera, points: np.ndarray) -> np.ndarray:
    projection = (camera.intrinsics @ camera.world_to_camera[:3]).numpy()
    x, y, z = np.einsum("ij,nj->in", projection[:, :3], points) + projection[:, 3:]
    return ((x > 0) & (y > 0) & (x < z * camera.width) & (y < z * camera.height)).astype(int)

"""The rendered views that every mesher reads, one at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from surfel.camera import Camera
from surfel.mesh.spool import Spool
from surfel.scene import View

# Depth, (H, W) and 0 where empty, and unclamped colour, (H, W, 3).
Render = Callable[[View], tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True, eq=False)
class Frame:
    camera: Camera
    depth: np.ndarray  # (H, W) float32; 0 where it is empty, masked or too far
    color: np.ndarray  # (H, W, 3) uint8

    def points(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """(N, 3) float64: the world points at these pixels' centres."""
        fx, fy, cx, cy = self.camera.pinhole
        rays = np.stack([(columns + 0.5 - cx) / fx, (rows + 0.5 - cy) / fy, np.ones(len(rows))])
        rotation = self.camera.world_to_camera[:3, :3].numpy()
        return np.einsum("in,ij->nj", rays * self.depth[rows, columns], rotation) + self.camera.centre.numpy()

    def project(self, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Which of `offsets`, (3, N) from the camera's centre, land on a pixel with a depth; and their x, y and z."""
        camera = self.camera
        projection = (camera.intrinsics @ camera.world_to_camera[:3, :3]).numpy().astype(offsets.dtype)
        x, y, z = np.einsum("ij,jn->in", projection, offsets)
        inside = np.flatnonzero((x >= 0) & (x < z * camera.width) & (y >= 0) & (y < z * camera.height))
        z = z[inside]
        # The division can round up to the image's edge.
        x, y = np.minimum(x[inside] / z, camera.width - 0.01), np.minimum(y[inside] / z, camera.height - 0.01)
        hit = np.flatnonzero(self.depth.take(y.astype(np.intp) * camera.width + x.astype(np.intp)) > 0)
        return inside[hit], x[hit], y[hit], z[hit]


@dataclass(frozen=True, eq=False)
class Frames:
    """Only one is ever in memory. A view is rendered again for each pass unless `spool` has kept it."""

    views: Sequence[View]
    render: Render
    max_depth: float = np.inf
    spool: Spool | None = None

    def __iter__(self) -> Iterator[Frame]:
        return (self[index] for index in range(len(self.views)))

    def __getitem__(self, index: int) -> Frame:
        kept = self.spool.get(index) if self.spool else None
        depth, color = kept or self._rendered(index)
        np.copyto(depth, 0, where=depth >= self.max_depth)
        return Frame(self.views[index].camera, depth, color)

    def nearer_than(self, max_depth: float) -> "Frames":
        return replace(self, max_depth=max_depth)

    def _rendered(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        view = self.views[index]
        depth, color = (np.ascontiguousarray(image, np.float32) for image in self.render(view))
        valid = depth > 0
        if view.mask is not None:
            valid &= view.mask.cpu().numpy()
        depth, color = np.where(valid, depth, np.float32(0)), np.rint(color.clip(0, 1) * 255).astype(np.uint8)
        if self.spool:
            self.spool.put(index, depth, color)
        return depth, color

"""A sparse TSDF volume: Open3D's `VoxelBlockGrid`, with the voxels, blocks and faces of the release's legacy volume.

The legacy volume itself is not used, because in Open3D 0.20 it returns an empty mesh with no error.
"""

from typing import Any

import numpy as np

from surfel.mesh.bricks import OFFSETS, SIDE, pack, unpack
from surfel.mesh.frames import Frame
from surfel.mesh.grid import BLOCK_VOXELS, Grid
from surfel.mesh.mesh import Mesh
from surfel.mesh.open3d_check import require_open3d

o3d = require_open3d("Meshing")
Tensor = o3d.core.Tensor

MIN_BATCH = 1 << 10  # bricks, for which the cost of a call is small


def blocks_near(points: np.ndarray, grid: Grid) -> np.ndarray:
    """(N, 3) int32: the blocks within the truncation of these points."""
    if not len(points):
        return np.empty((0, 3), np.int32)
    cloud = o3d.t.geometry.PointCloud(Tensor((points - grid.origin).astype(np.float32, order="C")))
    finder = _voxels(grid, BLOCK_VOXELS, capacity=1)
    return finder.compute_unique_block_coordinates(cloud, grid.truncation / grid.voxel).numpy()


def _voxels(grid: Grid, side: int, capacity: int) -> Any:
    return o3d.t.geometry.VoxelBlockGrid(
        attr_names=("tsdf", "weight", "color"),
        attr_dtypes=(o3d.core.float32,) * 3,
        attr_channels=(1, 1, 3),
        voxel_size=grid.voxel,
        block_resolution=side,
        block_count=capacity,
    )


def _bordered(values: np.ndarray) -> Any:
    """An image of Open3D's, in float32, with a blank pixel on every side."""
    image = np.empty((len(values) + 2, values.shape[1] + 2, *values.shape[2:]), np.float32)
    image[[0, -1]] = image[:, [0, -1]] = 0
    image[1:-1, 1:-1] = values
    return o3d.t.geometry.Image(Tensor.from_numpy(image))


class Volume:
    """It holds bricks, which are named by their integer coordinates, as (N, 3) int32."""

    def __init__(self, grid: Grid, capacity: int) -> None:
        self.grid = grid
        # Open3D copies the volume to a larger one unless there is room for all the bricks of a call to be new.
        self._batch = max(capacity // 8, MIN_BATCH)
        self._bricks = _voxels(grid, SIDE, capacity + self._batch)

    def integrate(self, bricks: np.ndarray, frame: Frame) -> None:
        """Adds a view to these bricks, with distances along its optical axis. Colours stay from 0 to 255."""
        grid, camera = self.grid, frame.camera
        extrinsic = camera.world_to_camera.numpy().copy()
        extrinsic[:3, 3] += extrinsic[:3, :3] @ grid.first_voxel
        # Open3D drops depth at an image's far edges and colour at its near ones, so both get a blank border.
        intrinsics = camera.intrinsics.numpy().copy()
        intrinsics[:2, 2] += 1
        depth, color = _bordered(frame.depth), _bordered(frame.color)
        for start in range(0, len(bricks), self._batch):
            self._bricks.integrate(
                Tensor(bricks[start : start + self._batch]),
                depth,
                color,
                Tensor(intrinsics),
                Tensor(extrinsic),
                depth_scale=1.0,
                depth_max=grid.max_depth,
                trunc_voxel_multiplier=grid.truncation / grid.voxel,
            )

    def add(self, bricks: np.ndarray, voxels: np.ndarray, distances: np.ndarray, colors: np.ndarray) -> None:
        """Adds one measurement, in truncations, to each of `voxels`: indices into an array (brick, z, y, x)."""
        brick, within = np.divmod(voxels, len(OFFSETS))
        slots = self._slots(bricks)[brick] * len(OFFSETS) + within
        tsdf, weight, color = (self._values(name).ravel() for name in ("tsdf", "weight", "color"))
        weight[slots] = counts = weight[slots] + 1
        tsdf[slots] += (distances - tsdf[slots]) / counts
        for channel in range(3):  # Open3D keeps colours times 255, and divides them again when it extracts
            means = color[channel::3]
            means[slots] += (np.float32(255) * colors[:, channel] - means[slots]) / counts

    def signs(self, bricks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each brick, the set of its negative voxels, and that of the others that some view has updated."""
        slots = self._slots(bricks)
        negative, updated = pack(self._values("tsdf") < 0)[slots], pack(self._values("weight") > 0)[slots]
        return negative, updated & ~negative

    def keep(self, bricks: np.ndarray, voxels: np.ndarray) -> None:
        """Forgets all of these bricks but a set of voxels of each. Marching cubes is slow to pass over the rest."""
        slots = self._slots(bricks[voxels > 0])
        self._values("weight")[slots] *= unpack(voxels[voxels > 0])
        if not voxels.all():
            self._bricks.hashmap().erase(Tensor(bricks[voxels == 0]))

    def extract(self) -> Mesh:
        """The zero level, in float32 about the grid's first voxel. It may have no faces, and its order varies."""
        if not self._bricks.hashmap().size():
            return Mesh(np.empty((0, 3), np.float32), np.empty((0, 3), np.int32))
        surface = self._bricks.extract_triangle_mesh(weight_threshold=0.5)
        colors = np.rint(surface.vertex.colors.numpy().clip(0, 255)).astype(np.uint8)
        # The marching cubes table fixes each face's first vertex, and DTU's sampling depends on which it is.
        # The legacy volume starts at this one's last.
        faces = surface.triangle.indices.numpy().take([2, 0, 1], axis=1)
        return Mesh(surface.vertex.positions.numpy().copy(), faces, colors)

    def _slots(self, bricks: np.ndarray) -> np.ndarray:
        """Where each brick is in `_values`. One that the volume lacks is added, blank."""
        if not len(bricks):
            return np.empty(0, np.intp)
        table = self._bricks.hashmap()
        slots, found = (each.numpy() for each in table.find(Tensor(bricks)))
        if not found.all():
            table.activate(Tensor(bricks[~found]))
            slots = table.find(Tensor(bricks))[0].numpy()
        return slots.astype(np.intp)

    def _values(self, name: str) -> np.ndarray:
        """A row for each slot."""
        values = self._bricks.attribute(name).numpy()
        return values.reshape(len(values), -1)

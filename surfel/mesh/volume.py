"""A sparse TSDF volume: Open3D's `VoxelBlockGrid`, with the voxels, blocks and faces of the release's legacy volume.

The legacy volume itself is not used, because in Open3D 0.20 it returns an empty mesh with no error.
"""

import numpy as np
import open3d as o3d
from open3d.core import Tensor

from surfel.mesh.frames import Frame
from surfel.mesh.grid import BLOCK_VOXELS, Grid
from surfel.mesh.mesh import Mesh


class Volume:
    """Blocks are named by their integer coordinates, as (N, 3) int32."""

    def __init__(self, grid: Grid, capacity: int) -> None:
        self.grid = grid
        self._blocks = o3d.t.geometry.VoxelBlockGrid(
            attr_names=("tsdf", "weight", "color"),
            attr_dtypes=(o3d.core.float32,) * 3,
            attr_channels=(1, 1, 3),
            voxel_size=grid.voxel,
            block_resolution=BLOCK_VOXELS,
            block_count=capacity,
        )

    def blocks_near(self, points: np.ndarray) -> np.ndarray:
        """The blocks within the truncation of these points. It does not add them to the volume."""
        if not len(points):
            return np.empty((0, 3), np.int32)
        cloud = o3d.t.geometry.PointCloud(Tensor((points - self.grid.origin).astype(np.float32, order="C")))
        return self._blocks.compute_unique_block_coordinates(cloud, self.grid.truncation / self.grid.voxel).numpy()

    def integrate(self, blocks: np.ndarray, frame: Frame) -> None:
        """Adds a view to these blocks, with distances along its optical axis."""
        grid, camera = self.grid, frame.camera
        extrinsic = camera.world_to_camera.numpy().copy()
        extrinsic[:3, 3] += extrinsic[:3, :3] @ grid.first_voxel
        # Open3D drops depth at an image's far edges and colour at its near ones, so both get a blank border.
        intrinsics = camera.intrinsics.numpy().copy()
        intrinsics[:2, 2] += 1
        self._blocks.integrate(
            Tensor(blocks),
            o3d.t.geometry.Image(Tensor.from_numpy(np.pad(frame.depth, 1))),
            o3d.t.geometry.Image(Tensor.from_numpy(np.pad(frame.color.clip(0, 1), ((1, 1), (1, 1), (0, 0))))),
            Tensor(intrinsics),
            Tensor(extrinsic),
            depth_scale=1.0,
            depth_max=grid.max_depth,
            trunc_voxel_multiplier=grid.truncation / grid.voxel,
        )

    def add(self, blocks: np.ndarray, voxels: np.ndarray, distances: np.ndarray, colors: np.ndarray) -> None:
        """Adds one measurement, in truncations, to each of `voxels`: indices into an array (block, z, y, x)."""
        keys, table = Tensor(blocks), self._blocks.hashmap()
        table.activate(keys)
        block, within = np.divmod(voxels, BLOCK_VOXELS**3)
        slots = table.find(keys)[0].numpy().astype(np.intp)[block] * BLOCK_VOXELS**3 + within
        tsdf, weight, color = (self._blocks.attribute(name).numpy().ravel() for name in ("tsdf", "weight", "color"))
        weight[slots] = counts = weight[slots] + 1
        tsdf[slots] += (distances - tsdf[slots]) / counts
        for channel in range(3):  # Open3D keeps colours from 0 to 255
            means = color[channel::3]
            means[slots] += (255 * colors[:, channel] - means[slots]) / counts

    def extract(self) -> Mesh:
        """The zero level, which may have no faces. The order of its arrays depends on how the threads ran."""
        surface = self._blocks.extract_triangle_mesh(weight_threshold=0.5)
        vertices = surface.vertex.positions.numpy() + self.grid.first_voxel
        colors = np.rint(surface.vertex.colors.numpy().clip(0, 1) * 255).astype(np.uint8)
        # The marching cubes table fixes each face's first vertex, and DTU's sampling depends on which it is.
        # The legacy volume starts at this one's last.
        return Mesh(vertices, np.roll(surface.triangle.indices.numpy(), 1, axis=1), colors)

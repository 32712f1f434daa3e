"""Open3D's `VoxelBlockGrid`, driven so that it has the voxels, blocks and faces of the release's legacy volume.

The legacy volume itself is not used, because in Open3D 0.20 it returns an empty mesh with no error.
"""

import numpy as np
import open3d as o3d
from open3d.core import Tensor

from surfel.camera import Camera
from surfel.errors import SurfelError
from surfel.mesh.grid import BLOCK_VOXELS, HEADROOM, MAX_BLOCKS, Grid
from surfel.mesh.mesh import Mesh
from surfel.mesh.survey import back_project


class Volume:
    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        # This volume samples at voxels' corners, the legacy one at their centres.
        self._first_voxel = grid.origin + grid.voxel / 2
        self._blocks = o3d.t.geometry.VoxelBlockGrid(
            attr_names=("tsdf", "weight", "color"),
            attr_dtypes=(o3d.core.float32,) * 3,
            attr_channels=(1, 1, 3),
            voxel_size=grid.voxel,
            block_resolution=BLOCK_VOXELS,
            block_count=HEADROOM * grid.blocks,
        )

    def integrate(self, camera: Camera, depth: np.ndarray, color: np.ndarray) -> None:
        """`depth` is (H, W) float32 and 0 where there is none; `color` is (H, W, 3) float32."""
        grid = self._grid
        depth = np.where(depth < grid.max_depth, depth, np.float32(0))
        rows, columns = np.nonzero(depth[:: grid.stride, :: grid.stride])
        if not len(rows):
            return
        points = back_project(camera, depth, rows * grid.stride, columns * grid.stride) - grid.origin
        cloud = o3d.t.geometry.PointCloud(Tensor(points.astype(np.float32, order="C")))
        touched = self._blocks.compute_unique_block_coordinates(cloud, grid.truncation / grid.voxel)

        extrinsic = camera.world_to_camera.numpy().copy()
        extrinsic[:3, 3] += extrinsic[:3, :3] @ self._first_voxel
        # Open3D drops depth at an image's far edges and colour at its near ones, so both get a blank border.
        intrinsics = camera.intrinsics.numpy().copy()
        intrinsics[:2, 2] += 1
        self._blocks.integrate(
            touched,
            o3d.t.geometry.Image(Tensor.from_numpy(np.pad(depth, 1))),
            o3d.t.geometry.Image(Tensor.from_numpy(np.pad(color.clip(0, 1), ((1, 1), (1, 1), (0, 0))))),
            Tensor(intrinsics),
            Tensor(extrinsic),
            depth_scale=1.0,
            depth_max=grid.max_depth,
            trunc_voxel_multiplier=grid.truncation / grid.voxel,
        )
        if self._blocks.hashmap().size() > MAX_BLOCKS:
            raise SurfelError(
                f"The volume outgrew its limit of {MAX_BLOCKS} blocks, from an estimate of {grid.blocks}. "
                f"Raise mesh.voxel from {grid.voxel:.3g}, or lower mesh.max_depth from {grid.max_depth:.3g}."
            )

    def extract(self) -> Mesh:
        """The zero level, which may have no faces. Its arrays do not depend on how the threads ran."""
        if not self._blocks.hashmap().size():
            return Mesh(np.empty((0, 3)), np.empty((0, 3), np.int32), np.empty((0, 3), np.uint8))
        surface = self._blocks.extract_triangle_mesh(weight_threshold=0.5)
        vertices = surface.vertex.positions.numpy() + self._first_voxel
        colors = np.rint(surface.vertex.colors.numpy().clip(0, 1) * 255).astype(np.uint8)
        # The marching cubes table fixes each face's first vertex, and DTU's sampling depends on which it is.
        # The legacy volume starts at this one's last.
        faces = np.roll(surface.triangle.indices.numpy(), 1, axis=1)
        return _in_canonical_order(Mesh(vertices, faces, colors))


def _in_canonical_order(mesh: Mesh) -> Mesh:
    """Sorts vertices and faces. Coincident vertices have no order, so they merge, and faces that collapse go."""
    order = np.lexsort((*mesh.colors.T, *mesh.vertices.T))
    distinct = np.diff(mesh.vertices[order], axis=0, prepend=np.nan).any(axis=1)
    new_index = np.empty(len(order), np.int32)
    new_index[order] = np.cumsum(distinct) - 1
    faces = new_index[mesh.faces]
    faces = faces[np.lexsort(faces.T)]
    merged = Mesh(mesh.vertices[order[distinct]], faces, mesh.colors[order[distinct]])
    return merged.with_faces((faces != np.roll(faces, 1, axis=1)).all(axis=1))

"""Fusion leaves out most voxels, and that must change no bit of the mesh."""

from itertools import product

import numpy as np
import open3d as o3d
import pytest
from scipy.ndimage import maximum_filter
from scipy.spatial.transform import Rotation

from surfel.camera import Camera
from surfel.mesh import bricks
from surfel.mesh.coverage import Coverage
from surfel.mesh.frames import Frames
from surfel.mesh.grid import Grid
from surfel.mesh.signs import with_signs
from surfel.mesh.survey import Survey
from surfel.mesh.tsdf import fuse
from tests.mesh.shapes import renderer, ring, settings, sphere_depth, view_of


def rough_scene(seed, distance):
    """Views of a ball that disagree, with holes and spikes, from cameras that are turned every way."""
    random, maps = np.random.default_rng(seed), {}
    for turn in Rotation.from_rotvec(random.normal(size=3)) * Rotation.from_rotvec(random.normal(0, 0.5, (5, 3))):
        pose = np.eye(4)
        pose[:3, :3], pose[:3, 3] = turn.as_matrix(), [*random.normal(0, 0.2, 2), distance]
        (fx, fy), (cx, cy) = random.uniform(25, 50, 2), random.uniform(10, 30, 2)
        camera = Camera([[fx, 0, cx], [0, fy, cy], [0, 0, 1]], pose, 47, 38)
        depth = sphere_depth(camera, radius=random.uniform(0.95, 1.05))
        depth *= random.choice([1, 0, 0.9, 1.1], depth.shape, p=[0.985, 0.005, 0.005, 0.005])
        maps[view_of(camera)] = depth.astype(np.float32), random.integers(256, size=(38, 47, 3)) / 255
    return [*maps], maps.get


def plain_fusion(frames, grid):
    """Open3D alone, on every voxel of every block."""
    kinds = (o3d.core.float32,) * 3
    volume = o3d.t.geometry.VoxelBlockGrid(("tsdf", "weight", "color"), kinds, (1, 1, 3), grid.voxel, 16, 100)
    coverage = Coverage.of(frames, grid)
    for frame, seen in zip(frames, coverage.seen, strict=True):
        pose, intrinsics = frame.camera.world_to_camera.numpy().copy(), frame.camera.intrinsics.numpy().copy()
        pose[:3, 3] += pose[:3, :3] @ grid.first_voxel
        intrinsics[:2, 2] += 1
        images = np.pad(frame.depth, 1), np.pad(frame.color / np.float32(255), ((1, 1), (1, 1), (0, 0)))
        blocks, *images, intrinsics, pose = map(o3d.core.Tensor, (coverage.blocks[seen], *images, intrinsics, pose))
        images = map(o3d.t.geometry.Image, images)
        volume.integrate(blocks, *images, intrinsics, pose, 1.0, 1e9, grid.truncation / grid.voxel)
    return volume.extract_triangle_mesh(0.5)


@pytest.mark.parametrize(
    ("seed", "distance", "voxel", "truncation"),
    [(0, 3, 0.06, 5), (1, 3, 0.02, 4), (2, 2, 0.025, 1), (3, 2, 0.04, 12), (4, 1.3, 0.015, 8), (5, 1.3, 0.01, 2.5)],
)
def test_the_mesh_is_that_of_fusing_every_voxel(monkeypatch, seed, distance, voxel, truncation):
    monkeypatch.setattr("surfel.mesh.clusters.MIN_CLUSTER_FACES", 1)
    monkeypatch.setattr("surfel.mesh.fusion.MAX_PART_BLOCKS", 100)
    monkeypatch.setattr("surfel.mesh.fusion.ROOM", 1 + seed % 2)  # with no room, the volume has to grow
    monkeypatch.setattr("surfel.mesh.volume.MIN_BATCH", 16)
    views, render = rough_scene(seed, distance)
    sizes = settings(voxel, truncation * voxel, 10, clusters=10**6)
    frames = Frames(views, render)
    grid = Grid.plan(sizes, Survey.of(frames))
    plain, mesh = plain_fusion(frames, grid), fuse(views, render, sizes)

    corners = np.roll(plain.triangle.indices.numpy(), 1, axis=1)
    expected = plain.vertex.positions.numpy()[corners] + grid.first_voxel
    proper = (expected != np.roll(expected, 1, axis=1)).any(axis=2).all(axis=1)
    expected, their_faces = np.unique(expected[proper].reshape(-1, 9), axis=0, return_index=True)
    faces = mesh.faces[np.lexsort(mesh.vertices[mesh.faces].reshape(-1, 9).T[::-1])]
    assert len(faces) > 2000
    np.testing.assert_array_equal(mesh.vertices[faces].reshape(-1, 9), expected)
    their_colors = 255 * plain.vertex.colors.numpy()[corners[proper][their_faces]]
    np.testing.assert_allclose(mesh.colors[faces], their_colors, atol=0.501)


def test_the_signs_of_most_bricks_around_a_smooth_surface_are_known():
    frames = Frames([view_of(camera.resized(240, 180)) for camera in ring(4)], renderer(sphere_depth))
    grid = Grid.plan(settings(), Survey.of(frames))
    coverage = with_signs(Coverage.of(frames, grid), frames, grid)
    assert bricks.unpack(coverage.negative & coverage.positive).mean() < 0.4


def test_the_voxels_beside_the_opposite_sign_are_found_across_bricks_and_blocks():
    random = np.random.default_rng(0)
    negative, positive = random.random((2, 32, 48, 32)) < 0.02
    blocks = random.permutation([*product(range(2), range(3), range(2))])
    x, y, z = np.moveaxis(16 * blocks[:, None, None] + 4 * bricks.OFFSETS[:, None] + bricks.OFFSETS, -1, 0)
    sets = (bricks.pack(signs[x, y, z]).reshape(-1, 64) for signs in (negative, positive))
    expected = negative & maximum_filter(positive, 3) | positive & maximum_filter(negative, 3)
    found = bricks.unpack(bricks.beside_opposite(blocks - 1, *sets).ravel())
    np.testing.assert_array_equal(found.reshape(x.shape), expected[x, y, z])

from itertools import cycle

import numpy as np
import open3d as o3d
import pytest
import torch
from scipy.spatial import KDTree

from surfel.camera import Camera
from surfel.errors import SurfelError
from surfel.mesh.tsdf import fuse
from tests.mesh.shapes import (
    area_vectors,
    camera_at,
    plane_depth,
    rays,
    renderer,
    ring,
    settings,
    sphere_depth,
    view_of,
    wall,
)

OFF_CENTRE = Camera([[90, 0, 30.5], [0, 110, 50.5], [0, 0, 1]], np.eye(4), 101, 75)


def fused(cameras, depth_of, **sizes):
    return fuse([view_of(camera) for camera in cameras], renderer(depth_of), settings(**sizes))


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (0.01, 0), (100, 0), (1, 1e6)])
def test_an_object_at_depth_10_needs_no_setting_in_any_units(scale, offset):
    centre, radius = np.full(3, offset), 2.5 * scale
    mesh = fused(ring(12 * scale, centre), lambda camera: sphere_depth(camera, centre, radius))
    errors = np.linalg.norm(mesh.vertices - centre, axis=1) - radius
    footprint = 0.1 * scale
    assert np.median(np.abs(errors)) < 0.5 * footprint
    radial = mesh.vertices[mesh.faces].mean(axis=1) - centre
    radial /= np.linalg.norm(radial, axis=1, keepdims=True)
    band = np.abs(radial[:, 1]) < 0.8  # the cameras do not see the poles
    assert (area_vectors(mesh) * radial)[band].sum() == pytest.approx(0.8 * 4 * np.pi * radius**2, rel=0.03)


def test_a_max_depth_short_of_the_object_gives_the_depths_seen():
    with pytest.raises(SurfelError, match=r"max_depth=3: the depths seen run from 10 to 1[01]"):
        fused(ring(11), sphere_depth, max_depth=3)


@pytest.mark.parametrize(("clusters", "kept"), [(50, [-2, 0, 2]), (2, [0, 2])])
def test_three_components(clusters, kept):
    def depth_of(camera):
        return sum(sphere_depth(camera, np.array([x, 0, 0]), 0.6 + 0.05 * x) for x in (-2, 0, 2))

    mesh = fused([camera_at((0, 0, -8))], depth_of, clusters=clusters, voxel=0.04)
    assert np.unique(2 * np.rint(mesh.vertices[:, 0] / 2)).tolist() == kept


@pytest.mark.parametrize("camera", [camera_at(), OFF_CENTRE, OFF_CENTRE.resized(50, 37)])
@pytest.mark.parametrize("tilt", [(1, 0), (-1, 0), (0, 1), (0, -1)])
def test_a_45_degree_plane_and_its_mirror_have_no_bias(camera, tilt):
    normal, voxel = np.array([*tilt, 1]) / np.sqrt(2), 0.02
    mesh = fused([camera], lambda camera: plane_depth(camera, normal, 1.4), voxel=voxel, max_depth=2.5)
    assert abs(np.mean(mesh.vertices @ normal - 1.4)) < 0.1 * voxel
    facing = area_vectors(mesh).sum(axis=0)
    assert facing @ -normal / np.linalg.norm(facing) > np.cos(np.radians(1))


@pytest.mark.parametrize("voxel", [0.02, 0.002])
def test_a_wall_is_covered_to_the_image_edges_even_by_voxels_far_smaller_than_pixels(voxel):
    mesh = fused([camera_at(width=20, height=16)], wall, voxel=voxel)
    assert -area_vectors(mesh)[:, 2].sum() == pytest.approx((0.4 - voxel) * (0.32 - voxel), rel=1e-3)


def test_masked_far_and_invalid_pixels_are_left_out():
    def depth_of(camera):
        depth = wall(camera)
        depth[:10], depth[10:20], depth[20:30] = np.nan, -1, 3
        return depth

    camera = camera_at()
    view = view_of(camera, torch.from_numpy(rays(camera)[..., 0] > 0))
    mesh = fuse([view], renderer(depth_of), settings(max_depth=3))
    np.testing.assert_allclose(mesh.vertices.min(axis=0), [0, 0, 2], atol=0.02)
    np.testing.assert_allclose(mesh.vertices.max(axis=0), [0.8, 0.6, 2], atol=0.02)


def test_colours_are_clamped_before_they_are_averaged():
    colors = cycle([(-1, 0.2, 3), (0.4, 0.2, 0.2)])
    mesh = fuse([view_of(camera_at())] * 2, lambda view: renderer(wall, next(colors))(view), settings())
    assert np.unique(mesh.colors, axis=0).tolist() == [[51, 51, 153]]


def test_a_blank_view_is_skipped():
    looking_away = camera_at(yaw=np.pi)
    np.testing.assert_equal(vars(fused([looking_away, camera_at()], wall)), vars(fused([camera_at()], wall)))
    with pytest.raises(SurfelError, match="none of the 2 views has a depth"):
        fused([looking_away] * 2, wall)


@pytest.mark.parametrize("voxel", [0.5, 50])
def test_an_empty_mesh_gives_the_depths_seen(voxel):
    with pytest.raises(SurfelError, match=r"mesh is empty.*depths seen run from 2 to 2"):
        fused([camera_at()], wall, voxel=voxel)


@pytest.mark.parametrize(
    ("sizes", "cause"),
    [
        ({"voxel": 1e-4}, r"about (9|10)\d\.\d GB, and this job has 2\.1 GB"),  # 1000 x 750 x 1.6 blocks of 80 kB
        ({"voxel": 1e-9, "truncation": 0.016}, "GB"),
        ({"truncation": 100}, "GB"),
        ({"voxel": 0.02, "truncation": 0.002}, "must be at least"),
    ],
)
def test_impossible_sizes_are_refused_before_a_volume_is_made(monkeypatch, sizes, cause):
    monkeypatch.setattr("surfel.mesh.fusion.Volume", None)
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "2000")
    with pytest.raises(SurfelError, match=cause):
        fused([camera_at()], wall, **sizes)


def test_a_low_estimate_is_caught_before_anything_is_fused(monkeypatch):
    monkeypatch.setattr("surfel.mesh.grid._estimate_blocks", lambda *sizes: 0)
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "1")
    monkeypatch.setattr("surfel.mesh.fusion.split", None)
    with pytest.raises(SurfelError, match="would need about"):
        fused([camera_at()], wall)


@pytest.mark.parametrize("depth", [sphere_depth, lambda camera: np.full((60, 80), 2.03125)])
def test_the_arrays_do_not_depend_on_the_order_of_the_blocks(monkeypatch, depth):
    """Threads change the order in which Open3D lists things. The flat depth passes exactly through voxels."""
    cameras = [camera_at((0, 0, -4))]
    expected = fused(cameras, depth, voxel=0.0625)
    grid = o3d.t.geometry.VoxelBlockGrid
    touch = grid.compute_unique_block_coordinates
    monkeypatch.setattr(
        grid, "compute_unique_block_coordinates", lambda *args: o3d.core.Tensor(touch(*args).numpy()[::-1].copy())
    )
    np.testing.assert_equal(vars(fused(cameras, depth, voxel=0.0625)), vars(expected))


@pytest.mark.skipif(not o3d.__version__.startswith("0.19"), reason="the legacy volume is broken from Open3D 0.20")
def test_faces_are_those_of_the_legacy_volume_down_to_their_first_vertex():
    voxel, cameras, render = 0.02, ring(5), renderer(sphere_depth)
    integration = o3d.pipelines.integration
    legacy = integration.ScalableTSDFVolume(voxel, 4 * voxel, integration.TSDFVolumeColorType.RGB8)
    for camera in cameras:
        depth, color = render(view_of(camera))
        images = o3d.geometry.Image(color.astype(np.uint8)), o3d.geometry.Image(depth)
        frame = o3d.geometry.RGBDImage.create_from_color_and_depth(*images, 1.0, 10.0, False)
        fx, fy, cx, cy = camera.pinhole
        pinhole = o3d.camera.PinholeCameraIntrinsic(camera.width, camera.height, fx, fy, cx - 0.5, cy - 0.5)
        legacy.integrate(frame, pinhole, camera.world_to_camera.numpy())
    theirs = legacy.extract_triangle_mesh()
    their_corners = np.asarray(theirs.vertices)[np.asarray(theirs.triangles)].reshape(-1, 9)

    mesh = fused(cameras, sphere_depth, voxel=voxel, truncation=4 * voxel)
    gaps = KDTree(their_corners).query(mesh.vertices[mesh.faces].reshape(-1, 9), p=np.inf)[0]
    assert len(mesh.faces) == pytest.approx(len(their_corners), rel=0.01)
    assert np.mean(gaps < 0.1 * voxel) > 0.95

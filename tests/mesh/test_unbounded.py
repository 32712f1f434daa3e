import numpy as np
import pytest
import torch

from surfel.mesh.contraction import Contraction
from surfel.mesh.unbounded import fuse_unbounded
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


def fused(cameras, depth_of, **sizes):
    return fuse_unbounded([view_of(camera) for camera in cameras], renderer(depth_of), settings(**sizes))


def test_contraction_keeps_the_inner_ball_and_can_be_undone():
    space, direction = Contraction(np.array([5.0, 0, 0]), 3.0), np.array([0.6, 0, 0.8])
    points = space.centre + np.outer([0, 2, 3, 6, 300], direction)
    np.testing.assert_allclose(space.contract(points), np.outer([0, 2, 3, 4.5, 5.97], direction))
    np.testing.assert_allclose(space.expand(space.contract(points)), points)


@pytest.mark.parametrize("tilt", [(0, 0), (1, 0), (-1, 0), (0, 1)])
def test_a_plane_seen_from_one_side_is_one_sheet(tilt):
    camera, normal = camera_at(), np.array([*tilt, 1]) / np.linalg.norm([*tilt, 1])
    mesh = fused([camera], lambda camera: plane_depth(camera, normal, 2))
    a, b, c, d = (2 * ray / (ray @ normal) for ray in np.array([[-4, -3, 10], [4, -3, 10], [4, 3, 10], [-4, 3, 10]]))
    area = np.linalg.norm(np.cross(c - a, d - b)) / 2
    assert np.linalg.norm(area_vectors(mesh), axis=1).sum() == pytest.approx(area, rel=0.05)
    assert area_vectors(mesh).sum(axis=0) @ -normal == pytest.approx(area, rel=0.05)
    assert abs(np.mean(mesh.vertices @ normal - 2)) < 0.1 * 4 * 2 / 1024


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (0.01, 0), (100, 1e6)])
def test_an_object_and_a_background_ten_times_as_far_are_both_meshed(scale, offset):
    centre = np.full(3, offset)

    def depth_of(camera):
        ball = sphere_depth(camera, centre, scale)
        return np.where(ball > 0, ball, plane_depth(camera, np.array([0, 0, 1]), offset + 20 * scale))

    vertices = (fused([camera_at(centre - [0, 0, 3 * scale])], depth_of).vertices - centre) / scale
    near, far = vertices[vertices[:, 2] < 2], vertices[vertices[:, 2] >= 2]
    assert np.median(np.abs(np.linalg.norm(near, axis=1) - 1)) < 0.002
    assert np.median(np.abs(far[:, 2] - 20)) < 0.1
    assert np.ptp(far[:, :2], axis=0) == pytest.approx([0.8 * 23, 0.6 * 23], rel=0.05)


def test_the_resolution_sets_the_voxel():
    coarse, fine = (len(fused(ring(4), sphere_depth, resolution=n).faces) for n in (128, 256))
    assert fine / coarse == pytest.approx(4, rel=0.15)


def test_masks_apply_and_colours_are_the_mean_of_the_clamped_views():
    camera = camera_at()
    views = [view_of(camera, torch.from_numpy(rays(camera)[..., 0] > 0)) for _ in range(2)]
    colors = dict(zip(views, [(-1, 0.2, 3), (0.4, 0.2, 0.2)], strict=True))
    mesh = fuse_unbounded(views, lambda view: renderer(wall, colors[view])(view), settings(resolution=256))
    assert np.unique(mesh.colors, axis=0).tolist() == [[51, 51, 153]]
    assert mesh.vertices[:, 0].min() == pytest.approx(0, abs=0.04)

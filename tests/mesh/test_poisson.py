import numpy as np
import pytest
import torch

from surfel.errors import SurfelError
from surfel.mesh.frames import Frames
from surfel.mesh.orientation import facing
from surfel.mesh.poisson import poisson
from tests.mesh.shapes import area_vectors, camera_at, rays, renderer, ring, settings, sphere_depth, view_of, wall


def meshed(points, normals, views, depth_of, opacities=1.0, **sizes):
    signs = np.random.default_rng(0).choice([-1, 1], (len(points), 1))
    normals, colors = signs * np.asarray(normals), np.tile([0.2, 0.4, 2], (len(points), 1))
    opacities = np.broadcast_to(opacities, len(points))
    return poisson(points, normals, colors, opacities, views, renderer(depth_of), settings(octree_depth=6, **sizes))


def patch(z=2.003, half_width=0.5):
    return np.random.default_rng(0).uniform([-half_width, -0.5, z], [half_width, 0.5, z], (2000, 3))


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (0.01, 1e6)])
def test_a_sphere_whose_normals_have_any_sign(scale, offset):
    normals = np.random.default_rng(0).normal(size=(3000, 3))
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    centre = np.full(3, offset)
    views = [view_of(camera) for camera in ring(5 * scale, centre)]
    mesh = meshed(centre + scale * normals, normals, views, lambda camera: sphere_depth(camera, centre, scale))
    radial = (mesh.vertices[mesh.faces].mean(axis=1) - centre) / scale
    band = np.abs(radial[:, 1]) < 0.8  # the cameras do not see the poles
    assert np.abs(np.linalg.norm(radial[band], axis=1) - 1).max() < 0.02
    assert (area_vectors(mesh) * radial)[band].sum() == pytest.approx(0.8 * 4 * np.pi * scale**2, rel=0.03)
    assert np.unique(mesh.colors, axis=0).tolist() == [[51, 102, 255]]


def test_an_open_patch_is_trimmed_to_its_points_and_repeats_exactly():
    points = np.concatenate([patch(half_width=0.15) + np.array([x, 0, 0]) for x in (-0.5, 0.5)])
    first, second = (meshed(points, [0, 0, 1], [view_of(camera_at())], wall) for _ in range(2))
    assert 0.6 < -area_vectors(first)[:, 2].sum() < 0.8
    assert np.abs(first.vertices[:, 0]).min() > 0.25
    np.testing.assert_equal(vars(first), vars(second))


def test_masked_far_hidden_and_faint_surfels_change_nothing():
    def depth_of(camera):
        return np.where(rays(camera)[..., 0] < -0.3, 100, wall(camera))

    camera = camera_at()
    views = [view_of(camera, torch.from_numpy(rays(camera)[..., 0] < 0.3))]
    beside = patch(half_width=0.05) + np.array([0.7, 0, 0])
    far = patch(z=100) - np.array([35, 0, 0])
    points = np.concatenate([patch(), beside, far, patch(z=2.5), patch(z=1.98)])
    cluttered = meshed(points, [0, 0, 1], views, depth_of, np.repeat([1, 1, 1, 1, 0.01], 2000))
    np.testing.assert_equal(vars(cluttered), vars(meshed(patch(), [0, 0, 1], views, depth_of)))


def test_each_side_of_a_thin_slab_faces_its_own_cameras():
    """Both sides are within the tolerance of every view, and the side with more cameras must not win for both."""
    views = [view_of(camera_at((0, 0, -2)))] * 3 + [view_of(camera_at((0, 0, 2), np.pi))] * 2
    frames = Frames(views, renderer(lambda camera: np.full((60, 80), 1.97)))
    points = np.array([[0, 0, -0.03], [0, 0, 0.03], [9, 0, 0]])
    assert facing(points, np.tile([0, 0, 1.0], (3, 1)), frames, 0.1).tolist() == [-1, 1, 0]


@pytest.mark.parametrize("points", [patch(z=5), patch()[:5], patch()[[0] * 100], patch()[:0]])
def test_too_few_surfels_in_sight_is_an_error(points):
    with pytest.raises(SurfelError, match=r"nothing to mesh.*depths seen"):
        meshed(points, [0, 0, 1], [view_of(camera_at())], wall)

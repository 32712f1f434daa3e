"""The files of one generated scene, with few views, must agree with each other."""

import numpy as np
import pytest
from PIL import Image
from scipy.io import loadmat
from scipy.ndimage import maximum_filter
from scipy.spatial import cKDTree

from surfel import ply
from surfel.data.load import load_scene
from surfel.demo import SCENES
from surfel.demo.generate import generate

REDUCED = {"name": SCENES[0], "views": 6, "truth_spacing_mm": 1.0}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("demo")
    generate(path, **REDUCED)
    return path


@pytest.fixture(scope="module")
def scene(folder):
    return load_scene(folder, 1)


@pytest.fixture(scope="module")
def truth_mm(folder):
    vertices = ply.read_vertices(folder / "truth/points.ply")
    return np.stack([vertices["x"], vertices["y"], vertices["z"], np.ones(len(vertices))])


@pytest.fixture(scope="module")
def truth(folder, truth_mm):
    return np.linalg.inv(np.load(folder / "cameras.npz")["scale_mat_0"]) @ truth_mm


def project(camera, points):
    x, y, z = camera.intrinsics.numpy() @ camera.world_to_camera.numpy()[:3] @ points
    return np.stack([x / z, y / z]), z


def test_both_sets_of_cameras_put_the_truth_inside_the_masks(folder, scene, truth, truth_mm):
    matrices = np.load(folder / "cameras.npz")
    for index, (view, path) in enumerate(zip(scene.views, sorted((folder / "mask").iterdir()), strict=True)):
        pixels, depths = project(view.camera, truth)
        large = matrices[f"world_mat_{index}"] @ truth_mm
        large = large[:2] / large[2]
        np.testing.assert_allclose(large, 5 * pixels - 0.5, atol=1e-3)
        assert depths.max() < 3.5

        mask = np.asarray(Image.open(path))
        assert mask.shape == (1200, 1600, 3)
        columns, rows = np.rint(large).astype(int)
        assert maximum_filter(mask[..., 2], 3)[rows, columns].all()
        columns, rows = pixels.astype(int)
        assert view.mask.numpy()[rows, columns].mean() > 0.97


def test_photos_and_masks_show_the_same_outline(folder, scene):
    for view, path in zip(scene.views, sorted((folder / "mask").iterdir()), strict=True):
        pixels = np.asarray(Image.open(folder / "images" / view.name))
        alpha = pixels[..., 3] / 255
        coverage = (np.asarray(Image.open(path))[..., 2] / 255).reshape(240, 5, 320, 5).mean(axis=(1, 3))
        outline = (alpha > 0) & (alpha < 1)
        assert np.abs(alpha - coverage)[outline].mean() < 0.12
        assert 0.15 < alpha.mean() < 0.6
        assert not alpha[[0, -1]].any() and not alpha[:, [0, -1]].any()
        assert not pixels[alpha == 0].any()


def test_starting_points_are_noisy_with_a_few_outliers(scene, truth):
    distances, _ = cKDTree(truth[:3].T).query(scene.points)
    assert 0.002 < np.median(distances) < 0.006
    assert 0.003 < (distances > 0.03).mean() < 0.02


def test_starting_points_avoid_plain_surfaces(scene, truth):
    def share_on_the_bare_shoulder(points):
        return ((points[:, 2] > 0.01) & (points[:, 2] < 0.2)).mean()

    assert share_on_the_bare_shoulder(scene.points.numpy()) < 0.5 * share_on_the_bare_shoulder(truth.T)


def test_generation_is_deterministic(folder, tmp_path):
    generate(tmp_path, **REDUCED)
    for path in folder.rglob("*.*"):
        again = tmp_path / path.relative_to(folder)
        if path.suffix == ".mat":  # Its header holds the time.
            first, second = loadmat(path), loadmat(again)
            assert all(np.array_equal(first[key], second[key]) for key in first if key[0] != "_")
        else:
            assert path.read_bytes() == again.read_bytes(), path.name

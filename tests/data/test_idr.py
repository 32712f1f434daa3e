import shutil

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.spatial.transform import Rotation

from surfel import SurfelError
from surfel.data.load import load_scene


def change(scan, **changes):
    with np.load(scan / "cameras.npz") as file:
        matrices = dict(file) | changes
    np.savez(scan / "cameras.npz", **{key: value for key, value in matrices.items() if value is not None})


def test_a_scan_loads_in_the_normalised_frame_with_its_masks(scan):
    views = load_scene(scan, 2).views
    assert [int(view.image[0, 0, 0]) for view in views] == [0, 1, 2]
    for index, view in enumerate(views):
        assert view.camera.centre.tolist() == pytest.approx([-index, 0, -3])
        assert view.camera.pinhole == pytest.approx((25, 30, 6.25, 9.25))
        assert view.mask.tolist() == [[True] * 10 + [False] * 10] * 15


@given(turn=st.tuples(*[st.floats(-3, 3)] * 3), factor=st.sampled_from([1, -1, 1e-4, -300]))
def test_any_multiple_of_a_projection_gives_its_camera_back(scan, turn, factor):
    pose = np.column_stack([Rotation.from_rotvec(turn).as_matrix(), [1, -2, 3]])
    change(scan, world_mat_0=factor * np.array([[50, 0.002, 12], [0, 60, 18], [0, 0, 1]]) @ pose, scale_mat_0=np.eye(4))
    camera = load_scene(scan, 1).views[0].camera
    assert camera.pinhole == pytest.approx((50, 60, 12.5, 18.5))
    np.testing.assert_allclose(camera.world_to_camera[:3], pose, atol=1e-9)


def test_the_start_fills_the_unit_ball_evenly_and_repeats(scan):
    points = load_scene(scan, 1).points
    radii = points.norm(dim=1)
    assert 0.999 < radii.max() <= 1 + 1e-6
    assert (radii < 0.5).float().mean() == pytest.approx(1 / 8, abs=0.005)
    assert points.mean(0).abs().max() < 0.01
    assert torch.equal(points, load_scene(scan, 1).points)


def test_neus_names_stray_files_and_no_masks_are_fine(scan):
    (scan / "cameras.npz").rename(scan / "cameras_sphere.npz")
    (scan / "image/000001.png").rename(scan / "image/000001.PNG")
    (scan / "image/._000000.png").touch()
    (scan / "image/Thumbs.db").touch()
    shutil.rmtree(scan / "mask")
    scene = load_scene(scan, 1, holdout=2)
    assert [(view.name, view.mask) for view in scene.views] == [("000001.PNG", None)]
    assert len(scene.test_views) == 2


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"scale_mat_1": None}, "lacks scale_mat_1"),
        ({"world_mat_1": None}, "lacks world_mat_1"),
        ({"world_mat_1": np.eye(3)}, "world_mat_1 must be a finite 4x4"),
        ({"world_mat_1": np.full((4, 4), np.nan)}, "world_mat_1 must be a finite 4x4"),
        ({"world_mat_1": np.zeros((4, 4))}, "camera 1.*singular"),
        ({"world_mat_1": np.array([[50, 2, 12, 0], [0, 60, 18, 0], [0, 0, 1, 0]])}, "camera 1.*skew of 2"),
        ({"world_mat_1": np.eye(4).astype(object)}, "not a valid .npz"),
    ],
)
def test_unusable_projections_are_refused(scan, changes, cause):
    change(scan, **changes)
    with pytest.raises(SurfelError, match=rf"cameras\.npz.*{cause}"):
        load_scene(scan, 1)


@pytest.mark.parametrize("length", [0, 500])
def test_a_cut_file_of_projections_is_named(scan, length):
    (scan / "cameras.npz").write_bytes((scan / "cameras.npz").read_bytes()[:length])
    with pytest.raises(SurfelError, match=r"cameras\.npz is not a valid"):
        load_scene(scan, 1)


def test_images_that_cannot_be_paired_are_refused(scan):
    Image.new("L", (20, 15)).save(scan / "mask/001.png")
    with pytest.raises(SurfelError, match=r"001\.png is 20x15, but its photo is 40x30"):
        load_scene(scan, 1)
    Image.new("RGB", (40, 30)).save(scan / "image/extra.png")
    with pytest.raises(SurfelError, match=r"image holds 4 images, but cameras\.npz has 3 cameras"):
        load_scene(scan, 1)


def test_a_real_scan_projects_as_its_matrices_do(shared):
    folder = shared / "data/captures/idr_scan24"
    scene, matrices = load_scene(folder, None), np.load(folder / "cameras.npz")
    points = np.column_stack([scene.points[:200], np.ones(200)]).T
    assert len(scene.views) == 35
    assert scene.views[0].camera.pinhole[2:] == pytest.approx((205.93, 154.89), abs=0.01)
    for index, view in enumerate(scene.views):
        ours = (view.camera.intrinsics @ view.camera.world_to_camera[:3]).numpy() @ points
        theirs = matrices[f"world_mat_{index}"] @ matrices[f"scale_mat_{index}"] @ points
        assert (ours[2] > 0).all()
        np.testing.assert_allclose(ours[:2] / ours[2], theirs[:2] / theirs[2] + 0.5, atol=1e-3)

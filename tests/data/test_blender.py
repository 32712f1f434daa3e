import json

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.spatial import KDTree

from surfel import SurfelError
from surfel.data.load import load_scene


def pixels(camera, points):
    projected = (
        points.double() @ camera.world_to_camera[:3, :3].T + camera.world_to_camera[:3, 3]
    ) @ camera.intrinsics.T
    return projected[:, :2] / projected[:, 2:]


def test_renders_load_in_file_order_and_their_folder_is_untouched(renders):
    before = sorted(renders.rglob("*"))
    scene = load_scene(renders, None, background=(1, 0, 1))
    assert [view.name for view in scene.views] == ["train/r_2.png", "train/r_10.png"]
    assert [view.name for view in scene.test_views] == ["test/r_0.png"]
    for view in scene.views + scene.test_views:
        assert (view.image == torch.tensor([255, 0, 255])).all()
        assert view.mask is None
    assert sorted(renders.rglob("*")) == before


def test_right_is_right_and_up_is_up(renders):
    camera = load_scene(renders, 1).views[0].camera
    assert camera.pinhole == pytest.approx((20, 20, 20, 15))
    assert camera.centre.tolist() == pytest.approx([0, -4, 1])
    np.testing.assert_allclose(pixels(camera, torch.tensor([[0, 0, 1], [2, 0, 2]])), [[20, 15], [30, 10]])


def test_the_start_is_a_grey_cube_unless_a_file_gives_it(renders):
    scene = load_scene(renders, 1)
    assert scene.points.shape == (100_000, 3)
    np.testing.assert_allclose([scene.points.amin(0), -scene.points.amax(0)], -1.3, atol=1e-3)
    assert (scene.point_colors == 127).all()
    assert torch.equal(scene.points, load_scene(renders, 1).points)
    properties = [f"property float {axis}" for axis in "xyz"] + [
        f"property uchar {c}" for c in ("red", "green", "blue")
    ]
    lines = ["ply", "format ascii 1.0", "element vertex 1", *properties, "end_header", "7 8 9 1 2 3"]
    (renders / "points3d.ply").write_text("\n".join(lines))
    assert load_scene(renders, 1).points.tolist() == [[7, 8, 9]]


def test_a_scene_saved_on_windows_reads_the_same(renders):
    expected = load_scene(renders, 1).views
    path = renders / "transforms_train.json"
    path.write_text(path.read_text().replace("/", "\\\\"), encoding="utf-8-sig", newline="\r\n")
    path.rename(path.with_suffix(".JSON"))
    (renders / "train/r_2.png").rename(renders / "train/r_2.PNG")
    for view, other in zip(load_scene(renders, 1).views, expected, strict=True):
        assert (view.name, view.camera.flat) == (other.name, other.camera.flat)


def test_a_holdout_is_refused(renders):
    with pytest.raises(SurfelError, match="its own test views"):
        load_scene(renders, 1, holdout=8)


def posed(matrix):
    return {"frames": [{"file_path": "test/r_0", "transform_matrix": matrix.tolist()}]}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"camera_angle_x": 40}, "camera_angle_x.*less than"),
        ({"camera_angle_x": None}, "camera_angle_x.*number"),
        ({"frames": []}, "frames.*at least 1"),
        ({"frames": [{"file_path": "test/r_0"}]}, "frames.0.transform_matrix.*required"),
        (posed(np.full((4, 4), np.nan)), "frames.0.transform_matrix.*finite"),
        (posed(np.zeros((4, 4))), "frame test/r_0.*singular"),
        (posed(np.diag([2, 2, 2, 1])), "frame test/r_0.*rotation"),
    ],
)
def test_unusable_transforms_are_refused(renders, changes, cause):
    path = renders / "transforms_test.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
    with pytest.raises(SurfelError, match=rf"transforms_test\.json.*{cause}"):
        load_scene(renders, 1)


@pytest.mark.parametrize(("content", "cause"), [(b'{"frames": [', "Invalid JSON"), ("{}".encode("utf-16"), "UTF-8")])
def test_a_file_that_is_not_json_is_named(renders, content, cause):
    (renders / "transforms_test.json").write_bytes(content)
    with pytest.raises(SurfelError, match=rf"transforms_test\.json.*{cause}"):
        load_scene(renders, 1)


def test_what_legos_training_silhouettes_carve_out_fills_its_test_silhouettes(shared):
    folder = shared / "data/captures/lego"
    scene = load_scene(folder, None, background=(1, 1, 1))
    assert (len(scene.views), len(scene.test_views)) == (50, 10)

    def silhouette(view):
        return torch.tensor(np.asarray(Image.open(folder / view.name))[..., 3] > 0).T

    hull = scene.points
    for view in scene.views:
        x, y = pixels(view.camera, hull).long().clamp(0, 399).T
        hull = hull[silhouette(view)[x, y]]
    for view in scene.test_views:
        gaps, _ = KDTree(pixels(view.camera, hull)).query(silhouette(view).nonzero())
        assert np.mean(gaps < 8) > 0.98

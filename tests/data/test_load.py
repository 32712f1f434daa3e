import shutil
import struct
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from surfel import SurfelError
from surfel.data.load import load_scene

PLY_HEADER = (
    "ply\nformat ascii 1.0\nelement vertex 1\nproperty float x\nproperty float y\nproperty float z\n"
    "property {0} red\nproperty {0} green\nproperty {0} blue\nend_header\n"
)


def rewrite(capture, name, text):
    (capture / "sparse/0" / name).write_text(text)


def list_photos(capture, names):
    rewrite(capture, "images.txt", "".join(f"{n} 1 0 0 0 0 0 3 7 {name}\n\n" for n, name in enumerate(names)))


def test_a_scene_loads_and_its_folder_is_untouched(capture):
    before = sorted(capture.rglob("*"))
    scene = load_scene(capture, 1)
    assert [view.name for view in scene.views] == ["a.png", "b.png"]
    assert [view.camera.centre.tolist() for view in scene.views] == [[-1, 0, -3], [0, 0, -3]]
    assert scene.views[0].camera.pinhole == (50, 60, 12, 18)
    assert scene.views[0].mask is None
    assert scene.points.tolist() == [[1, 2, 3], [4, 5, 6]]
    assert scene.point_colors.tolist() == [[10, 20, 30], [40, 50, 60]]
    assert sorted(capture.rglob("*")) == before


def test_intrinsics_follow_each_photos_loaded_size(capture):
    Image.new("RGB", (20, 15)).save(capture / "images/b.png")
    full, halved = load_scene(capture, 2).views
    assert full.camera.pinhole == pytest.approx((25, 30, 6, 9))
    assert halved.image.shape == (8, 10, 3)
    assert halved.camera.pinhole == pytest.approx((12.5, 16, 3, 4.8))


def test_views_sort_by_file_name_up_to_the_first_dot(capture):
    names = ["z/10.png", "2.png", "a.z.png", "left/a.png", "a-1.png"]
    for name in names:
        (capture / "images" / name).parent.mkdir(exist_ok=True)
        Image.new("RGB", (40, 30)).save(capture / "images" / name)
    list_photos(capture, names[::-1])
    assert [view.name for view in load_scene(capture, 1).views] == names


def test_the_model_may_lie_directly_in_sparse(capture):
    for path in (capture / "sparse/0").iterdir():
        path.rename(capture / "sparse" / path.name)
    assert len(load_scene(capture, 1).views) == 2


def test_binary_wins_over_text(capture):
    model = capture / "sparse/0"
    (model / "cameras.bin").write_bytes(struct.pack("<QIiQQ3d", 1, 1, 0, 40, 30, 77, 20, 15))
    (model / "images.bin").write_bytes(struct.pack("<QI7dI6sQ", 1, 1, 1, 0, 0, 0, 0, 0, 3, 1, b"a.png", 0))
    (model / "points3D.bin").write_bytes(struct.pack("<QQ3d3BdQ", 1, 1, 7, 8, 9, 1, 2, 3, 0, 0))
    scene = load_scene(capture, 1)
    assert [view.camera.pinhole for view in scene.views] == [(77, 77, 20, 15)]
    assert scene.points.tolist() == [[7, 8, 9]]


def test_a_ply_of_points_takes_precedence(capture):
    rewrite(capture, "points3D.ply", PLY_HEADER.format("uchar") + "7 8 9 1 2 3\n")
    scene = load_scene(capture, 1)
    assert (scene.points.tolist(), scene.point_colors.tolist()) == ([[7, 8, 9]], [[1, 2, 3]])


def test_points_that_are_not_finite_are_dropped_and_counted(capture, caplog):
    rewrite(capture, "points3D.txt", "1 nan 0 0 1 1 1 0\n2 1 2 3 4 5 6 0\n3 0 1e300 0 1 1 1 0\n")
    scene = load_scene(capture, 1)
    assert (scene.points.tolist(), scene.point_colors.tolist()) == ([[1, 2, 3]], [[4, 5, 6]])
    assert "Dropped 2 of the 3 points" in caplog.text


@pytest.mark.parametrize("lens", ["SIMPLE_RADIAL 40 30 50 12 18 0", "OPENCV 40 30 50 50 12 18 0 0 0 0"])
def test_zero_distortion_is_a_pinhole_and_unused_cameras_do_not_matter(capture, lens):
    rewrite(capture, "cameras.txt", f"7 {lens}\n8 SIMPLE_RADIAL 40 30 50 12 18 0.1\n")
    assert load_scene(capture, 1).views[0].camera.pinhole == (50, 50, 12, 18)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("cameras.txt", "7 RADIAL 40 30 50 12 18 0 0.01", "RADIAL.*colmap image_undistorter"),
        ("cameras.txt", "7 OPENCV_FISHEYE 40 30 50 50 12 18 0 0 0 0", "OPENCV_FISHEYE.*colmap image_undistorter"),
        ("cameras.txt", "1 PINHOLE 40 30 50 50 12 18", "lacks camera 7"),
        ("cameras.txt", "7 PINHOLE 40 30 -50 50 12 18", "camera 7.*positive"),
        ("images.txt", "# none", "no photos"),
        ("points3D.txt", "# none", "no points"),
        ("points3D.ply", PLY_HEADER.format("float") + "7 8 9 0.1 0.2 0.3\n", "uchar"),
    ],
)
def test_an_unusable_model_is_refused(capture, name, text, cause):
    rewrite(capture, name, text)
    with pytest.raises(SurfelError, match=f"{name}.*{cause}"):
        load_scene(capture, 1)


@pytest.mark.parametrize("size", [(30, 40), (40, 28)])
def test_a_rotated_or_cropped_photo_is_refused(capture, size):
    Image.new("RGB", size).save(capture / "images/b.png")
    with pytest.raises(SurfelError, match=rf"b\.png is {size[0]}x{size[1]}, but its camera is 40x30"):
        load_scene(capture, 1)


@pytest.mark.parametrize("downscale", [0, -1, float("nan"), float("inf")])
def test_a_senseless_downscale_is_refused(capture, downscale):
    with pytest.raises(SurfelError, match="downscale"):
        load_scene(capture, downscale)


def test_a_photo_that_a_downscale_leaves_nothing_of_is_named(capture):
    with pytest.raises(SurfelError, match=r"leaves nothing of .*a\.png"):
        load_scene(capture, 200)


def test_a_senseless_background_is_refused(capture):
    with pytest.raises(SurfelError, match="background"):
        load_scene(capture, 1, background=(255, 255, 255))


def test_every_eighth_view_is_held_out_and_does_not_count_for_the_extent(capture):
    lines = []
    for number in reversed(range(10)):
        Image.new("RGB", (40, 30)).save(capture / f"images/{number}.png")
        lines.append(f"{number} 1 0 0 0 {100 if number % 8 == 0 else number % 2} 0 3 7 {number}.png\n\n")
    rewrite(capture, "images.txt", "".join(lines))
    scene = load_scene(capture, 1, holdout=8)
    assert [view.name for view in scene.test_views] == ["0.png", "8.png"]
    assert [view.name[0] for view in scene.views] == list("12345679")
    assert scene.extent == pytest.approx(1.1 * 5 / 8)
    assert load_scene(capture, 1).test_views == ()


@pytest.mark.parametrize(("holdout", "names"), [(1, ["a.png", "b.png"]), (0, ["a.png", "b.png"]), (8, ["a.png"])])
def test_a_holdout_must_leave_views_to_train_on(capture, holdout, names):
    list_photos(capture, names)
    with pytest.raises(SurfelError, match="leaves no view"):
        load_scene(capture, 1, holdout=holdout)


def test_reduced_photos_of_rounded_size_stand_in_for_the_full_ones(capture):
    rewrite(capture, "cameras.txt", "7 PINHOLE 4946 3286 4649 4627 2473 1643")
    shutil.rmtree(capture / "images")
    (capture / "images_4").mkdir()
    for name in ("a.png", "b.png"):
        Image.new("RGB", (1237, 822)).save(capture / "images_4" / name)
    camera = load_scene(capture, None, photos="images_4").views[0].camera
    assert camera.pinhole == pytest.approx((4649 * 1237 / 4946, 4627 * 822 / 3286, 618.5, 411))


def test_backslashes_and_the_case_of_extensions_do_not_matter(capture):
    (capture / "images/left").mkdir()
    (capture / "images/a.png").rename(capture / "images/left/a.PNG")
    list_photos(capture, ["b.PNG", "left\\a.png"])
    assert [view.name for view in load_scene(capture, 1).views] == ["left/a.png", "b.PNG"]


def test_heavy_packages_are_imported_only_when_needed(capture, pytestconfig):
    script = (
        "import sys, pathlib, surfel.data.demo, surfel.data.layout\n"
        "surfel.data.layout.input_files(pathlib.Path(sys.argv[1]))\n"
        "assert not {'torch', 'open3d'} & set(sys.modules)\n"
        "from surfel.data.load import load_scene\n"
        "load_scene(pathlib.Path(sys.argv[1]), 1)\n"
        "assert 'open3d' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, capture], check=True, cwd=pytestconfig.rootpath)


@pytest.mark.parametrize(("scan", "size"), [("scan901", (150, 200)), ("scan65", (290, 388))])
def test_dtu_cameras_agree_with_its_own_projection_matrices(shared, scan, size):
    folder = shared / "data/dtu" / scan
    views = load_scene(folder, 2).views
    matrices = np.load(folder / "cameras.npz")
    assert len(views) == 49
    for index, view in enumerate(views):
        assert view.image.shape[:2] == view.mask.shape == size
        projection = (matrices[f"world_mat_{index}"] @ matrices[f"scale_mat_{index}"])[:3]
        np.testing.assert_allclose(view.camera.centre, -np.linalg.solve(projection[:, :3], projection[:, 3]), atol=1e-3)


def test_a_real_distorted_capture_is_refused(shared):
    with pytest.raises(SurfelError, match=r"SIMPLE_RADIAL.*image_undistorter"):
        load_scene(shared / "data/captures/can", 1)

import json
import shutil
import unicodedata

import numpy as np
import pytest
from PIL import Image

from surfel import SurfelError, ply
from surfel.data.layout import open_capture
from surfel.data.load import load_capture, load_scene
from tests.data.captures import Ball, input_points, input_poses

pytestmark = pytest.mark.usefixtures("without_pycolmap")


def check(folder, ball, **options):
    before = sorted(folder.rglob("*"))
    scene = load_capture(folder, **options)
    np.testing.assert_allclose(input_poses(scene), ball.poses, atol=1e-9)
    for view, photo in zip(scene.views, ball.photos, strict=True):
        assert view.camera.pinhole == pytest.approx(ball.pinhole)
        assert (view.image.numpy() == photo).all()
    assert sorted(folder.rglob("*")) == before
    return scene


@pytest.mark.parametrize("place", ["sparse", "sparse/0", "sparse/3", "colmap/sparse/0", "."])
def test_a_colmap_model_is_found(ball, tmp_path, place):
    names = [f"left side/my {name}" for name in ball.names]
    ball.save_photos(tmp_path / "images", names)
    ball.save_model(tmp_path / place, names)
    np.testing.assert_allclose(input_points(check(tmp_path, ball)), ball.points, atol=1e-6)


def test_pycolmaps_rigs_and_frames_give_its_cameras_as_text_and_binary(ask_pycolmap, tmp_path):
    script = (
        "options = pycolmap.SyntheticDatasetOptions(num_rigs=1, num_cameras_per_rig=2, num_frames_per_rig=3)\n"
        "model = pycolmap.synthesize_dataset(options)\n"
        "model.deregister_frame(2)\n"
        "model.write_text(sys.argv[1]); model.write_binary(sys.argv[2])\n"
        "images = map(model.image, model.reg_image_ids())\n"
        "print(json.dumps({image.name: image.cam_from_world().matrix().tolist() for image in images}))"
    )
    models = [tmp_path / form / "sparse" for form in ("text", "binary")]
    for model in models:
        model.mkdir(parents=True)
    poses = ask_pycolmap(script, *models)
    for model in models:
        assert list(model.glob("rigs.*")) and list(model.glob("frames.*"))
        for name in poses:
            Image.new("RGB", (64, 48)).save(model.parent / name)
        scene = load_capture(model.parent)
        assert len(scene.views) == 4
        np.testing.assert_allclose(input_poses(scene)[:, :3], [poses[view.name] for view in scene.views], atol=1e-9)


def test_the_largest_model_is_taken(tmp_path, caplog):
    ball = Ball.shot(40, width=16, step=0.1)
    ball.save_photos(tmp_path / "images")
    ball.save_model(tmp_path / "sparse/0", ball.names[38:])
    ball.save_model(tmp_path / "sparse/1", ball.names[:38])
    assert len(load_capture(tmp_path).views) == 38
    assert "sparse/1, the largest of 2 models, poses 38 of 40 photos" in caplog.text


def test_what_is_unusable_is_left_out_and_named_but_a_benchmark_refuses_it(ball, tmp_path, caplog):
    ball.as_colmap(tmp_path)
    (tmp_path / "images/01.png").unlink()
    Image.new("RGB", (64, 30)).save(tmp_path / "images/02.png")
    Image.new("RGB", (32, 24)).save(tmp_path / "images/03.png")
    scene = load_capture(tmp_path)
    assert [view.name for view in scene.views] == ["00.png", "03.png", "04.png", "05.png"]
    assert scene.views[1].camera.pinhole == pytest.approx(np.divide(ball.pinhole, 2))
    assert all(words in caplog.text for words in ["images: 01.png.", "posing: 02.png.", "the other 4 photos"])
    assert open_capture(tmp_path).sizes() == [(64, 48), (32, 24), (64, 48), (64, 48)]
    with pytest.raises(SurfelError, match=r"01\.png"):
        load_scene(tmp_path, 1)
    shutil.rmtree(tmp_path / "images")
    with pytest.raises(SurfelError, match=r"0 usable photos.*6 listed files are missing"):
        load_capture(tmp_path)


def test_llff_pairs_a_half_filled_folder_through_the_full_one(tmp_path, caplog):
    ball = Ball.shot()
    ball.save_photos(tmp_path / "images")
    rows = []
    for right, down, forward, centre in np.linalg.inv(ball.poses)[:, :3].transpose(0, 2, 1):
        rows.append([*np.column_stack([down, right, -forward, centre, (48, 64, ball.pinhole[0])]).flat, 2, 6])
    np.save(tmp_path / "poses_bounds.npy", rows)
    ball.save_photos(tmp_path / "images_8", ["01.jpg", "04.jpg"], [ball.photos[0][::8, ::8]] * 2)
    assert check(tmp_path, ball).frame.scale == pytest.approx(2.5 / 3)
    np.testing.assert_allclose(input_poses(load_capture(tmp_path, photos="images_8")), ball.poses[[1, 4]], atol=1e-9)
    assert "4 listed files are missing" in caplog.text
    (tmp_path / "images/00.png").unlink()
    with pytest.raises(SurfelError, match=r"holds 5 images, but poses_bounds\.npy has 6"):
        load_capture(tmp_path)
    file = tmp_path / "poses_bounds.npy"
    file.write_bytes(file.read_bytes().replace(b"(6, 17), }" + b" " * 9, b"(1000000000, 17), }"))
    with pytest.raises(SurfelError, match=r"poses_bounds\.npy is not a valid"):
        load_capture(tmp_path)


def test_a_frames_own_intrinsics_beat_the_files(ball, tmp_path):
    ball.as_transforms(tmp_path, each=lambda index: {"fl_x": ball.pinhole[0], "k1": 0}, fl_x=9, k1=0.2)
    check(tmp_path, ball)


def test_nerfstudios_points_come_in_the_frames_coordinates(ball, tmp_path):
    turn = np.array([[1, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0.5]])
    ball.as_transforms(tmp_path, applied_transform=turn.tolist())
    expected = ball.points @ turn[:, :3].T + turn[:, 3]
    ball.save_model(tmp_path / "colmap/sparse/0")
    np.testing.assert_allclose(input_points(check(tmp_path, ball)), expected, atol=1e-6)
    ball.as_transforms(tmp_path, applied_transform=turn.tolist(), ply_file_path="cloud.ply")
    ply.write_vertices(tmp_path / "cloud.ply", ply.AXES, ball.points)
    np.testing.assert_allclose(input_points(check(tmp_path, ball)), ball.points, atol=1e-6)


@pytest.mark.parametrize("save", [Ball.as_colmap, Ball.as_transforms])
@pytest.mark.parametrize(("listed", "on_disk"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_a_scene_from_another_system_reads_the_same(ball, tmp_path, save, listed, on_disk):
    save(ball, tmp_path, [unicodedata.normalize(on_disk, f"côté gauche/é {name}") for name in ball.names])
    for path in [*tmp_path.rglob("*.txt"), *tmp_path.glob("*.json")]:
        text = unicodedata.normalize(listed, path.read_text(encoding="utf-8"))
        path.write_text(text.replace("/", "\\" * (1 + (path.suffix == ".json"))), "utf-8-sig", newline="\r\n")
    for path in list(tmp_path.rglob("*.*")):
        path.rename(path.with_suffix(path.suffix.upper()))
    assert check(tmp_path, ball).views[0].name.endswith("côté gauche/é 00.png")


def test_another_machines_absolute_paths_are_found_by_their_ends(ball, tmp_path):
    ball.as_transforms(tmp_path, each=lambda index: {"file_path": f"C:\\Users\\me\\ball\\images\\{index:02}.png"})
    check(tmp_path, ball)


@pytest.mark.parametrize("name", ["images/02.png", "transforms.json", "cloud.ply"])
def test_a_cut_file_is_named(ball, tmp_path, name):
    ball.as_transforms(tmp_path, ply_file_path="cloud.ply")
    ply.write_vertices(tmp_path / "cloud.ply", ply.AXES, ball.points)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:600])
    with pytest.raises(SurfelError, match=name):
        load_capture(tmp_path)


def test_a_test_split_is_kept_and_is_optional(ball, tmp_path):
    file = ball.as_transforms(tmp_path) / "transforms.json"
    content = json.loads(file.rename(tmp_path / "transforms_train.json").read_text())
    assert not check(tmp_path, ball).test_views
    (tmp_path / "transforms_test.json").write_text(json.dumps(content | {"frames": content["frames"][:1]}))
    assert len(check(tmp_path, ball).test_views) == 1


@pytest.mark.parametrize(
    ("lists", "train", "test"),
    [
        ({"test": [1, 4]}, [0, 2, 3, 5], [1, 4]),
        ({"val": [1]}, [0, 2, 3, 4, 5], [1]),
        ({"train": [0, 1, 2, 5]}, [0, 1, 2, 5], [3, 4]),
        ({"train": [0, 1, 2], "val": [3], "test": [4]}, [0, 1, 2], [4]),
        ({"val": [3], "test": [4]}, [0, 1, 2, 5], [4]),
        ({"train": [0, 1, 2, 3], "test": [3]}, [0, 1, 2], [3]),
        ({"train": [0, 1, 2, 3, 4, 5], "test": []}, [0, 1, 2, 3, 4, 5], []),
    ],
)
@pytest.mark.parametrize("spelling", ["images/{:02}.png", ".\\images\\{:02}.PNG"])
def test_nerfstudios_lists_split_the_frames(ball, tmp_path, lists, train, test, spelling):
    keys = {f"{split}_filenames": [spelling.format(index) for index in indices] for split, indices in lists.items()}
    ball.as_transforms(tmp_path, ply_file_path="cloud.ply", **keys)
    ply.write_vertices(tmp_path / "cloud.ply", ply.AXES, ball.points)
    for scene in (load_capture(tmp_path), load_scene(tmp_path, 1)):
        assert [[int(view.name[-6:-4]) for view in views] for views in (scene.views, scene.test_views)] == [train, test]


def test_a_split_that_cannot_be_followed_is_refused(ball, tmp_path):
    with pytest.raises(SurfelError, match=r"not among its frames: 77\.png"):
        load_capture(ball.as_transforms(tmp_path, test_filenames=["images/01.png", "images/77.png"]))
    with pytest.raises(SurfelError, match="its own test views"):
        load_capture(ball.as_transforms(tmp_path, test_filenames=["images/01.png"]), holdout=8)


def test_a_folder_that_cannot_be_used_is_told_why(ball, tmp_path):
    with pytest.raises(SurfelError, match="not a scene"):
        load_capture(tmp_path)
    (tmp_path / "IMG_1.DNG").touch()
    with pytest.raises(SurfelError, match=r"IMG_1\.DNG. Save them as JPEG"):
        load_capture(tmp_path)
    with pytest.raises(SurfelError, match=r"has no poses.*pip install 'pycolmap"):
        load_capture(ball.save_photos(tmp_path))


@pytest.mark.parametrize(
    ("name", "photos", "count"),
    [("can", None, 71), ("can", "images_8", 29), ("fox", None, 50), ("lego", None, 60), ("idr_scan24", None, 35)],
)
def test_real_captures_are_recognised(shared, name, photos, count):
    assert len(open_capture(shared / "data/captures" / name, photos).sizes()) == count

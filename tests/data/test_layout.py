import shutil

import pytest

from surfel import SurfelError
from surfel.data.layout import check_scene, input_files


def names(folder, **options):
    return [path.relative_to(folder).as_posix() for path in input_files(folder, **options)]


def missing_without(folder, *removed):
    check_scene(folder)
    for path in (folder / name for name in removed):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    with pytest.raises(SurfelError) as caught:
        check_scene(folder)
    return [line.strip() for line in str(caught.value).replace(f"{folder}/", "").splitlines()[1:]]


def test_the_inputs_of_a_colmap_scene_are_the_files_in_use(capture):
    shutil.copytree(capture / "images", capture / "images_2")
    (capture / "images_2/unposed.png").touch()
    (capture / "sparse/0/points3D.ply").touch()
    model = ["sparse/0/cameras.txt", "sparse/0/images.txt", "sparse/0/points3D.ply"]
    assert names(capture, photos="images_2") == ["images_2/a.png", "images_2/b.png", *model]


def test_the_inputs_of_the_other_layouts(renders, scan):
    (renders / "transforms_val.json").touch()
    lists = ["transforms_test.json", "transforms_train.json"]
    assert names(renders) == ["test/r_0.png", "train/r_10.png", "train/r_2.png", *lists]
    (renders / "points3d.ply").touch()
    assert "points3d.ply" in names(renders)
    assert input_files(scan) == sorted(path for path in scan.rglob("*") if path.is_file())


def test_model_files_and_all_photos_are_named_together(capture):
    photos = [f"{number:02}.png" for number in range(30)]
    for name in photos:
        (capture / "images" / name).touch()  # the check decodes nothing
    (capture / "sparse/0/images.txt").write_text("".join(f"1 1 0 0 0 0 0 3 7 {name}\n\n" for name in photos))
    assert missing_without(capture, "sparse/0/cameras.txt", "sparse/0/points3D.txt", "images") == [
        "in sparse/0: cameras.txt, points3D.txt",
        f"in images: {', '.join(photos)}",
    ]


def test_without_a_list_of_photos_their_folder_is_named(capture):
    assert missing_without(capture, "sparse/0", "images") == [
        "in sparse/0: cameras.bin, images.bin, points3D.bin",
        f"in {capture}: images",
    ]


def test_a_missing_split_and_missing_renders_are_named_together(renders):
    assert missing_without(renders, "transforms_train.json", "test") == [
        f"in {renders}: transforms_train.json",
        "in test: r_0.png",
    ]


def test_gaps_in_numbered_photos_and_masks_are_named_together(scan):
    assert missing_without(scan, "image/000001.png", "mask/000.png", "mask/002.png") == [
        "in image: 000001.png",
        "in mask: 000.png, 002.png",
    ]


def test_missing_projections_are_named(scan):
    assert missing_without(scan, "cameras.npz") == [f"in {scan}: cameras.npz"]


def test_a_folder_that_is_no_scene_is_told_what_one_holds(tmp_path):
    with pytest.raises(SurfelError, match="no scene folder"):
        check_scene(tmp_path / "nowhere")
    with pytest.raises(SurfelError, match=r"sparse/.*transforms_train\.json.*image/"):
        check_scene(tmp_path)


def test_only_colmap_has_a_choice_of_photo_folder(renders):
    with pytest.raises(SurfelError, match="no choice of photo folder"):
        check_scene(renders, photos="images_4")

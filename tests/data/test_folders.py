"""Folders as people bring them: all in them is either used or named."""

import json
import shlex
import sys

import numpy as np
import pytest
from PIL import Image

from surfel import SurfelError
from surfel.data.layout import open_capture
from surfel.data.load import load_capture
from surfel.data.photo import Photo, load_pixels
from surfel.plugins.data.folder import Benchmark
from surfel.settings import Data
from surfel.sfm import tasks
from tests.data.captures import input_poses

NAMES = [f"{index:02}.jpg" for index in range(6)]
XMP = {
    "attribute": b'<x:xmpmeta><rdf:Description GPano:ProjectionType="equirectangular"/></x:xmpmeta>',
    "element": b"<x:xmpmeta><GPano:ProjectionType>equirectangular</GPano:ProjectionType></x:xmpmeta>",
}


@pytest.fixture(autouse=True)
def as_if_with_pycolmap(monkeypatch):
    """A dry run then says all that it has to say of a folder, and poses nothing."""
    monkeypatch.setattr(tasks, "is_available", lambda: True)


def listed(root, photos=None):
    """Each photo with its mask, by their paths in the folder."""
    (capture := open_capture(root, photos)).prepare(dry_run=True)
    found = capture._listed if hasattr(capture, "_listed") else capture.photos
    return {str(each.file.relative_to(root)): each.mask and str(each.mask.relative_to(root)) for each in found}


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


@pytest.mark.parametrize("layout", ["bare", "COLMAP", "transforms"])
@pytest.mark.parametrize(
    "form",
    [
        "masks/{}.jpg.png", "masks/{}.png", "masks/{}.PNG", "masks/{}_mask.jpg", "masks/{}.jpg.mask.png",
        "masks/mask_{}.png", "masks/images/{}.png", "Masks/{}-Mask.png", "mask/{}.png", "masks_2/{}.png",
        "images/{}.jpg.mask.png", "images/{}.mask.png", "images/{}_mask.png", "images/{}.jpg.png",
        "images/masks/{}.png",
    ],
)  # fmt: skip
def test_masks_are_found_as_tools_name_them(ball, tmp_path, caplog, layout, form):
    save = {
        "bare": lambda: ball.save_photos(tmp_path / "images", NAMES),
        "COLMAP": lambda: ball.as_colmap(tmp_path, NAMES),
    }
    save.get(layout, lambda: ball.as_transforms(tmp_path, NAMES))()
    masks = [form.format(name[:2]) for name in NAMES]
    ball.save_photos(tmp_path, masks[:5], ball.masks[:5])
    assert listed(tmp_path) == dict(zip([f"images/{name}" for name in NAMES], [*masks[:5], None], strict=True))
    assert all(record.levelname == "INFO" for record in caplog.records)


def test_masks_that_fit_no_photo_are_named_and_never_posed(ball, tmp_path, caplog):
    ball.save_photos(tmp_path, NAMES)
    ball.save_photos(tmp_path, ["masks/00.png", "masks/7.png", "01_mask.png", "8_mask.png", "9.mask.png", "mask.png"])
    assert listed(tmp_path) == dict.fromkeys(NAMES) | {"00.jpg": "masks/00.png", "01.jpg": "01_mask.png"}
    assert "in masks/, fitting no photo by name: 7.png\n" in caplog.text
    assert "in ./: 8_mask.png, 9.mask.png, mask.png\n" in caplog.text


@pytest.mark.parametrize("form", ["mask_{}.jpg", "{}_mask.jpg"])
def test_photos_of_a_mask_are_photos(ball, tmp_path, form):
    names = [form.format(index) for index in range(6)]
    assert listed(ball.save_photos(tmp_path, names)) == dict.fromkeys(names)


def test_a_mask_is_not_shared_by_photos_of_one_name(ball, tmp_path, caplog):
    names = ["left/0.jpg", "left/1.jpg", "left/2.jpg", "right/0.jpg", "right/1.jpg", "right/3.jpg"]
    ball.save_photos(tmp_path, names)
    ball.save_photos(tmp_path, ["masks/left/0.png", "right/masks/0.png", "masks/1.png", "masks/3.png"], ball.masks[:4])
    expected = {"left/0.jpg": "masks/left/0.png", "right/0.jpg": "right/masks/0.png", "right/3.jpg": "masks/3.png"}
    assert listed(tmp_path) == dict.fromkeys(names) | expected
    assert "fitting no photo by name: 1.png" in caplog.text


def test_heic_is_read_beside_jpeg_and_the_right_way_up(ball, tmp_path, caplog):
    pytest.importorskip("pillow_heif").register_heif_opener()
    ball.save_photos(tmp_path, ["0.jpg", "1.jpg"], ball.photos[:2])
    exif = Image.Exif()
    exif[0x0112] = 6
    for name in ("1.HEIC", "2.HEIC", "3.heif"):
        Image.fromarray(np.rot90(ball.photos[2])).save(tmp_path / name, exif=exif.tobytes(), quality=90)
    assert [*listed(tmp_path)] == ["0.jpg", "1.jpg", "2.HEIC", "3.heif"]
    assert "in ./: 1.HEIC\n" in caplog.text  # It was converted.
    photo = Photo("2", tmp_path / "2.HEIC", upright=True)
    assert photo.size == ball.size and np.abs(load_pixels(photo, ball.size).color - np.int16(ball.photos[2])).mean() < 3
    photo.file.write_bytes(photo.file.read_bytes()[:900])
    with pytest.raises(SurfelError, match=r"2\.HEIC"):
        load_pixels(photo, ball.size)


def test_heic_without_its_plug_in_stops_the_run(ball, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    (ball.save_photos(tmp_path) / "a.heic").touch()
    with pytest.raises(SurfelError, match=r"a\.heic.*pip install pillow-heif"):
        listed(tmp_path)


@pytest.mark.parametrize("layout", ["bare", "COLMAP", "transforms"])
def test_whatever_is_passed_over_is_named(ball, tmp_path, caplog, layout):
    save = {"bare": lambda: ball.save_photos(tmp_path / "images"), "COLMAP": lambda: ball.as_colmap(tmp_path)}
    save.get(layout, lambda: ball.as_transforms(tmp_path))()
    named = [
        "images/a.CR3",
        "more/b.jpg",
        "clip.mp4",
        "scene.nvm",
        "pose/0.txt",
        "transforms_val.json",
        "sky_masks/c.png",
    ]
    named += ["images/unposed.png"] * (layout != "bare")
    quiet = ["notes.txt", "images/._00.png", "images_4/00.png", "truth/x.png", "runs/a/sweep.json", "runs/a/e.png"]
    write(tmp_path, dict.fromkeys(named + quiet, ""))
    assert len(listed(tmp_path)) == 6
    assert [name for name in named + quiet if name.rpartition("/")[2] in caplog.text] == named


@pytest.mark.parametrize("place", ["dense/0", "dense"])
@pytest.mark.parametrize("has_sparse", [False, True])
def test_colmaps_workspace_is_read_from_its_undistorted_photos(ball, tmp_path, caplog, place, has_sparse):
    ball.save_photos(tmp_path / place / "images")
    ball.save_model(tmp_path / place / "sparse")
    ball.save_photos(tmp_path / "dense/1/images")
    ball.save_model(tmp_path / "dense/1/sparse", ball.names[:3])
    ball.save_photos(tmp_path / "masks", arrays=ball.masks)  # of the distorted photos
    if has_sparse:
        ball.moved(2, 1).save_model(tmp_path / "sparse/0")
    scene = load_capture(tmp_path)
    np.testing.assert_allclose(input_poses(scene), ball.poses, atol=1e-9)
    assert scene.views[0].mask is None and "in masks/" in caplog.text
    if has_sparse:
        ball.save_photos(tmp_path / "images")
        np.testing.assert_allclose(input_poses(load_capture(tmp_path)), ball.moved(2, 1).poses, atol=1e-9)


def test_photos_in_subfolders_are_found_with_or_without_poses(ball, tmp_path):
    root, names = tmp_path / "a", [f"{folder}/{index}.png" for folder in ("DCIM/100", "top") for index in range(3)]
    ball.save_photos(root, names)
    (root / "top").rename(tmp_path / "linked")
    (root / "top").symlink_to(tmp_path / "linked")
    (root / "DCIM/up").symlink_to(tmp_path)
    ball.save_photos(root / "depth_maps/top")
    (root / "images").mkdir()
    ball.save_photos(root / "runs/store/train/previews")
    (root / "runs/store/.lock").touch()
    assert [*listed(root)] == names
    assert Benchmark(Data("folder", root, None)).scenes() == ["DCIM", "top"]
    (root / "images").rmdir()
    ball.save_model(root / "sparse", names)
    assert [view.name for view in load_capture(root).views] == sorted(names, key=lambda name: name[-5:])


def test_scenes_in_subfolders_are_not_posed_together(ball, tmp_path):
    ball.as_transforms(tmp_path / "posed")
    ball.save_photos(tmp_path / "bare/images")
    with pytest.raises(SurfelError, match=r"hold some: bare, posed. Name one with data\.scene"):
        open_capture(tmp_path)
    assert len(listed(tmp_path, ".")) == 12
    assert len(listed(ball.save_photos(tmp_path / "one/a/images").parents[1])) == 6


@pytest.mark.parametrize(
    ("name", "photos", "file", "text", "command"),
    [
        ("Polycam", "keyframes/images", "keyframes/cameras/0.json", "{}", "polycam --data {root}"),
        ("Record3D", "rgb", "metadata.json", json.dumps({"K": [], "poses": []}), "record3d --data {root}"),
        ("Metashape", "images", "cameras.xml", "", "metashape --data {photos} --xml {file}"),
        ("Metashape", ".", "my.XML", "<document><chunk label='a'>", "metashape --data {photos} --xml {file}"),
        ("RealityCapture", "images", "a.csv", "#name,x,y,alt,heading,pitch,roll,f,px",
         "realitycapture --data {photos} --csv {file}"),
        ("OpenDroneMap", "images", "odm_report/shots.geojson", "", "odm --data {root}"),
    ],
)  # fmt: skip
def test_a_vendor_s_poses_are_named_with_their_converter(ball, tmp_path, caplog, name, photos, file, text, command):
    root = tmp_path / "it's mine"
    ball.save_photos(root / photos)
    write(root, {file: text})
    with pytest.raises(SurfelError, match=f"{name}'s poses") as caught:
        open_capture(root)
    paths = {"root": root, "photos": root / photos, "file": root / file}
    expected = ["ns-process-data", *(word.format(**paths) for word in command.split()), "--output-dir", "OUT"]
    assert shlex.split(str(caught.value).splitlines()[1]) == expected
    (way_on,) = [word for word in str(caught.value).split() if word.startswith("data.photos=")]
    assert len(listed(root, way_on.partition("=")[2])) == 6 and file.rpartition("/")[2] in caplog.text
    if "/" not in file or name == "Polycam":
        with pytest.raises(SurfelError, match=f"{name}'s poses"):
            open_capture(root / file.partition("/")[0])


def test_other_files_of_those_names_stop_nothing(ball, tmp_path):
    write(ball.save_photos(tmp_path), {"metadata.json": '{"author": "me"}', "a.xml": "<notes/>", "a.csv": "x,y"})
    assert len(listed(tmp_path)) == 6
    assert len(listed(ball.save_photos(tmp_path / "b/keyframes").parent)) == 6


@pytest.mark.parametrize("form", XMP)
def test_panoramas_stop_the_run_or_are_left_out(ball, tmp_path, caplog, form):
    for index in range(3):
        Image.new("RGB", (64, 32)).save(tmp_path / f"pano{index}.jpg", xmp=XMP[form])
    with pytest.raises(SurfelError, match=r"(?s)3 photos are 360° panoramas.*--camera-type equirectangular"):
        listed(tmp_path)
    Image.new("RGB", (32, 32)).save(ball.save_photos(tmp_path) / "cut.jpg", xmp=XMP[form])
    assert [*listed(tmp_path)] == [*ball.names, "cut.jpg"]
    assert "pano0.jpg, pano1.jpg, pano2.jpg. They are left out" in caplog.text


def test_untagged_photos_of_a_panorama_s_shape_get_a_warning(ball, tmp_path, caplog):
    assert len(listed(ball.save_photos(tmp_path, arrays=[photo[:32] for photo in ball.photos]))) == 6
    assert "If they are 360° panoramas" in caplog.text

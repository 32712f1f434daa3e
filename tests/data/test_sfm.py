import json
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from hashlib import sha256

import av
import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter
from scipy.spatial import procrustes

from surfel import SurfelError
from surfel.data.capture import cache_entry
from surfel.data.layout import open_capture
from surfel.data.load import load_capture
from surfel.files import create_folder
from surfel.sfm import tasks, video
from surfel.sfm.turntable import has_still_background
from tests.data.captures import RADIUS, Ball, centres, input_points, input_poses

needs_pycolmap = pytest.mark.skipif(not tasks.is_available(), reason="pycolmap is not installed")


@pytest.fixture(scope="module")
def arc():
    return Ball.shot(6, width=240, step=0.14)


@pytest.fixture(autouse=True)
def one_thread(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")


def film(path, frames, rotation=0):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("mpeg4", rate=30, options={"qmax": "2"})
        stream.height, stream.width = frames[0].shape[:2]
        stream.set_display_rotation(rotation)
        for frame in [*(av.VideoFrame.from_ndarray(np.ascontiguousarray(each), "rgb24") for each in frames), None]:
            container.mux(stream.encode(frame))
    return path


@needs_pycolmap
def test_a_video_shot_on_its_side_is_posed_and_its_lost_frames_are_counted(arc, tmp_path, caplog):
    frames = [np.rot90(photo) for photo in [*arc.photos, np.zeros_like(arc.photos[0])]]
    film(tmp_path / "clip é.MOV", frames, rotation=-90)
    assert open_capture(tmp_path).sizes() == [(240, 180)] * 7
    scene = load_capture(tmp_path)
    assert "6 of 7 photos" in caplog.text and "Left out: 000006.jpg" in caplog.text
    assert procrustes(centres(input_poses(scene)), centres(arc.poses))[2] < 1e-3
    assert np.abs(scene.views[0].image.numpy() - arc.photos[0].astype(int)).mean() < 10
    assert len(list(tmp_path.iterdir())) == 1


@needs_pycolmap
def test_triangulated_points_lie_on_the_surfaces_far_from_the_origin(arc, tmp_path):
    scene = load_capture(arc.moved(1, 1e6).as_transforms(tmp_path))
    radii = np.linalg.norm(input_points(scene) - 1e6, axis=1) / RADIUS
    assert 200 < len(radii) < 10_000
    assert np.mean((abs(radii - 1) < 0.05) | (abs(radii - 5) < 0.25)) > 0.8


@needs_pycolmap
def test_photos_that_cannot_be_posed_say_so(tmp_path):
    for index in range(3):
        Image.new("RGB", (64, 48), (index, 0, 0)).save(tmp_path / f"{index}.png")
    with pytest.raises(SurfelError, match="Only 0 of the 3 photos"):
        load_capture(tmp_path)


def on_turntable(ball, columns):
    """The room is as in the first photo, and plain but for so many columns."""
    still, random = np.where(np.arange(ball.size[0])[:, None] < columns, ball.photos[0], 128), np.random.default_rng(0)
    photos = [np.where(mask[..., None], photo, still) for photo, mask in zip(ball.photos, ball.masks, strict=True)]
    return [np.uint8((photo + random.normal(0, 3, photo.shape)).clip(0, 255)) for photo in photos]


@needs_pycolmap
def test_a_turntable_is_told_of_masks_and_they_mend_it(arc, tmp_path):
    masks = np.zeros((6, 180, 240), bool)
    masks[:, 30:150, 30:210] = True  # The ball alone has too few features.
    arc = replace(arc, masks=list(masks))
    arc.save_photos(tmp_path, arrays=on_turntable(arc, 240))
    with pytest.raises(SurfelError, match="turntable, masks mend it"):
        load_capture(tmp_path)
    arc.save_photos(tmp_path / "masks", arrays=arc.masks)
    assert procrustes(centres(input_poses(load_capture(tmp_path))), centres(arc.poses))[2] < 1e-3


@pytest.mark.parametrize(
    ("kind", "is_still"), [("busy", True), ("strip", True), ("plain", False), ("stamp", False), ("masked", False)]
)
def test_a_still_background_is_told_from_a_plain_one_a_stamp_and_a_mask(arc, kind, is_still):
    is_stamp = (np.arange(180) > 165)[:, None, None]
    photos = {
        "busy": on_turntable(arc, 240),
        "strip": on_turntable(arc, 15),
        "plain": on_turntable(arc, 0),
        "stamp": [np.where(is_stamp, arc.photos[0], photo) for photo in arc.photos],
        "masked": [photo * mask[..., None] for photo, mask in zip(arc.photos, arc.masks, strict=True)],
    }[kind]
    assert has_still_background([tasks.SmallCopy(arc.size, photo.copy) for photo in photos]) == is_still


@needs_pycolmap
def test_poses_that_follow_a_still_background_are_refused(arc, tmp_path, monkeypatch, caplog):
    def register_all(poses):
        lenses = np.tile([*arc.pinhole[1:], 0], (6, 1))
        found = tasks.Reconstruction(np.arange(6), poses, lenses, arc.points, np.zeros_like(arc.points, np.uint8))
        monkeypatch.setattr(tasks, "_run", lambda *arguments: found)

    arc.save_photos(tmp_path, arrays=on_turntable(arc, 15))
    register_all(Ball.shot(6, width=8, step=0.01).poses)
    with pytest.raises(SurfelError, match=r"poses that were found follow it.*masks mend it"):
        open_capture(tmp_path).prepare()
    register_all(Ball.shot(6, width=8).poses)
    assert open_capture(tmp_path).prepare() and "will spoil the model" in caplog.text


def test_a_second_attempt_finds_what_too_few_features_lose(arc, tmp_path, ask_pycolmap):
    arc.save_photos(tmp_path / "images")
    camera = {"model": "SIMPLE_RADIAL", "width": 240, "height": 180, "params": [*arc.pinhole[1:], 0]}
    task = {"cameras": [camera], "photos": [{"name": name, "camera": 0} for name in arc.names]}
    (tmp_path / "task.json").write_text(json.dumps(task))
    script = (
        "from pathlib import Path\nfrom surfel.sfm import process\n"
        "process.LEAST_FEATURES = process.ALL_FEATURES = 1\n"
        "attempt, counts = process._attempt, []\n"
        "process._attempt = lambda *a: (model := attempt(*a), counts.append(model.num_reg_images()))[0]\n"
        "process.main(Path(sys.argv[1]), 1)\nprint(counts)"
    )
    assert ask_pycolmap(script, tmp_path) == [0, 6]
    assert len(tasks.Reconstruction.load(tmp_path).photos) == 6


@needs_pycolmap
def test_real_photos_far_apart_on_a_carpet_all_register(shared, tmp_path):
    """Three of banana's, since all sixteen take a minute."""
    for name in ("DSC_0423.JPG", "DSC_0428.JPG", "DSC_0437.JPG"):
        (tmp_path / name).symlink_to(shared / "data/captures/banana" / name)
    assert len(open_capture(tmp_path).photos) == 3


def test_a_video_of_panoramas_is_refused(ball, tmp_path):
    clip = film(tmp_path / "a.mp4", ball.photos)
    assert not video.is_panorama(clip)
    # The box of Google's first specification of spherical video, as the track's last, which is not before any frame.
    tags = {"Spherical": "true", "Stitched": "true", "StitchingSoftware": "x", "ProjectionType": "equirectangular"}
    box = b"uuid" + bytes.fromhex("ffcc8263f8554a938814587a02521fdd")
    box += "".join(f"<GSpherical:{key}>{value}</GSpherical:{key}>" for key, value in tags.items()).encode()
    box, data = (len(box) + 4).to_bytes(4) + box, bytearray(clip.read_bytes())
    for name in (b"moov", b"trak"):
        start = data.rindex(name) - 4
        size = int.from_bytes(data[start : start + 4])
        data[start : start + 4] = (size + len(box)).to_bytes(4)
    clip.write_bytes(data[: start + size] + box + data[start + size :])
    with pytest.raises(SurfelError, match=r"a\.mp4 is a video of 360° panoramas"):
        open_capture(tmp_path).prepare(dry_run=True)


def test_the_sharp_frames_are_picked_evenly(ball, tmp_path):
    blurred = gaussian_filter(ball.photos[0], (1.5, 1.5, 0))
    sharp = [5 * stretch + 1 + stretch % 3 for stretch in range(40)]
    clip = film(tmp_path / "a.mp4", [ball.photos[0] if number in sharp else blurred for number in range(200)])
    video.pick_frames(clip, tmp_path / "frames")
    assert sorted(int(path.stem) for path in (tmp_path / "frames").iterdir()) == sharp
    clip.write_bytes(clip.read_bytes()[:3000])
    with pytest.raises(SurfelError, match=r"a\.mp4"):
        video.picked_sizes(clip)


def test_an_entry_follows_contents_and_is_made_once_and_whole(tmp_path):
    for name, text in {"a": "same", "b": "same", "c": "other"}.items():
        (tmp_path / name).write_text(text)
    entry, moved, changed = (cache_entry("test", [tmp_path / name]) for name in "abc")
    assert entry == moved != changed
    # Stored models depend on the poses that are cached under this name.
    assert entry.name == f"test-1-{sha256(sha256(b'same').digest()).hexdigest()[:24]}"
    with pytest.raises(ZeroDivisionError):
        create_folder(entry, lambda draft: (draft / "half").write_text("") / 0)
    drafts = []

    def fill(draft):
        drafts.append(draft)
        time.sleep(0.1)
        assert not entry.exists()
        (draft / "whole").touch()

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(create_folder, [entry] * 2, [fill] * 2))
    assert len(drafts) == 1 and [path.name for path in entry.iterdir()] == ["whole"]

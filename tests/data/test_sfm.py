import time
from concurrent.futures import ThreadPoolExecutor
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

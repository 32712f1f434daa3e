import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from surfel import SurfelError
from surfel.data import colmap
from surfel.data.colmap import ColmapCamera, ColmapImage

HALF = 0.5**0.5
TEXT = {
    "cameras": "# Number of cameras: 2\n3 SIMPLE_PINHOLE 40 30 50 20 15\n11 OPENCV 80 60 90 91 41 29 0.1 0 0 0\n",
    "images": (
        "# Number of images: 3, mean observations per image: 1\n"
        f"5 {HALF} 0 0 {HALF} 1 2 3 11 left side/my  café 1.jpg\n1.5 2.5 -1 3.5 4.5 70\n"
        "2 1 0 0 0 0 0 1 3 scan 1 2\n\n"
        "40 2 0 0 0 0 0 2 3 #3.png\n1 2 3\n"
    ),
    "points3D": "# Number of points: 2\n70 1 2 3 255 0 7 0.5 5 1 2 0\n9 -4 5e-1 6 1 2 3 -1\n",
}
BINARY = {
    "cameras": struct.pack(
        "<Q IiQQ3d IiQQ8d", 2, 3, 0, 40, 30, 50, 20, 15, 11, 4, 80, 60, 90, 91, 41, 29, 0.1, 0, 0, 0
    ),
    "images": b"".join(
        [
            struct.pack("<QI7dI", 3, 5, HALF, 0, 0, HALF, 1, 2, 3, 11) + "left side/my  café 1.jpg\0".encode(),
            struct.pack("<Qddqddq", 2, 1.5, 2.5, -1, 3.5, 4.5, 70),
            struct.pack("<I7dI", 2, 1, 0, 0, 0, 0, 0, 1, 3) + b"scan 1 2\0" + struct.pack("<Q", 0),
            struct.pack("<I7dI", 40, 2, 0, 0, 0, 0, 0, 2, 3) + b"#3.png\0" + struct.pack("<Qddq", 1, 1, 2, 3),
        ]
    ),
    "points3D": struct.pack("<Q Q3d3BdQ4I", 2, 70, 1, 2, 3, 255, 0, 7, 0.5, 2, 5, 1, 2, 0)
    + struct.pack("<Q3d3BdQ", 9, -4, 0.5, 6, 1, 2, 3, -1, 0),
}
READERS = {"cameras": colmap.read_cameras, "images": colmap.read_images, "points3D": colmap.read_points}
SAVED_AS = {
    "plain": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "no blank lines": lambda text: text.replace("\n\n", "\n").rstrip(),
    "more blank lines": lambda text: text.replace("\n", " \n\n"),
}


def read(folder, stem, content):
    path = folder / (stem + (".bin" if isinstance(content, bytes) else ".txt"))
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return READERS[stem](path)


@pytest.mark.parametrize("form", ["binary", *SAVED_AS])
def test_every_form_gives_the_same_model(tmp_path, form):
    cameras, images, (points, colors) = (
        read(tmp_path, stem, BINARY[stem] if form == "binary" else SAVED_AS[form](TEXT[stem])) for stem in READERS
    )
    assert cameras == {
        3: ColmapCamera(3, "SIMPLE_PINHOLE", 40, 30, (50, 20, 15)),
        11: ColmapCamera(11, "OPENCV", 80, 60, (90, 91, 41, 29, 0.1, 0, 0, 0)),
    }
    assert [image.name for image in images] == ["left side/my  café 1.jpg", "scan 1 2", "#3.png"]
    assert [image.camera_id for image in images] == [11, 3, 3]
    quarter_turn = [[0, -1, 0, 1], [1, 0, 0, 2], [0, 0, 1, 3], [0, 0, 0, 1]]
    np.testing.assert_allclose(images[0].world_to_camera, quarter_turn, atol=1e-12)
    np.testing.assert_allclose(images[2].world_to_camera[:3, :3], np.eye(3))
    assert points.tolist() == [[1, 2, 3], [-4, 0.5, 6]]
    assert colors.tolist() == [[255, 0, 7], [1, 2, 3]]


@pytest.mark.parametrize("stem", READERS)
def test_a_binary_file_of_the_wrong_length_is_refused(tmp_path, stem):
    whole = BINARY[stem]
    for content in [*(whole[:size] for size in range(len(whole))), whole + b"\0"]:
        with pytest.raises(SurfelError, match=f"{stem}.bin"):
            read(tmp_path, stem, content)


@pytest.mark.parametrize("stem", READERS)
def test_an_absurd_count_is_refused(tmp_path, stem):
    with pytest.raises(SurfelError, match=f"too short for the {2**62} records"):
        read(tmp_path, stem, struct.pack("<Q", 2**62) + BINARY[stem][8:])


def test_an_absurd_track_length_is_refused(tmp_path):
    with pytest.raises(SurfelError, match="cut short"):
        read(tmp_path, "points3D", BINARY["points3D"][:-8] + struct.pack("<Q", 2**64 - 1))


@pytest.mark.parametrize("stem", READERS)
def test_a_text_file_that_lost_lines_is_refused(tmp_path, stem):
    with pytest.raises(SurfelError, match=rf"{stem}.txt .* holds 1 of the \d records"):
        read(tmp_path, stem, "\n".join(TEXT[stem].split("\n")[:2]))


@pytest.mark.parametrize(
    ("stem", "content", "cause"),
    [
        ("cameras", "\n1 PINHOLE 4 3 5 5 2", "line 2, PINHOLE takes 4 parameters, not 3"),
        ("cameras", "1 SPHERE 4 3 5", "SPHERE is unknown"),
        ("cameras", struct.pack("<QIiQQ", 1, 1, 99, 4, 3), "number 99 is unknown"),
        ("cameras", "1 PINHOLE 4 3 5,5 5 2 1", "line 1.*'5,5'"),
        ("cameras", "1 PINHOLE 4 3 nan 5 2 1", "not finite"),
        ("cameras", "1 PINHOLE 4 3 5 5 2 1\n1 PINHOLE 4 3 6 6 2 1", "two different cameras"),
        ("images", "1 1 0 0 0 0 0 0 1", "line 1, expected IMAGE_ID"),
        ("images", "1 1 0 0 0 0 0 0 1 a.png\n" + "1.5 2.5 3 " * 4 + "1.5", "line 2, expected IMAGE_ID"),
        ("images", "1 0 0 0 0 0 0 0 1 a.png", "pose of a.png"),
        ("images", "1 1 0 0 0 0 inf 0 1 a.png", "pose of a.png"),
        ("images", "1 1 0 0 0 0 0 0 1 a.png\n\n2 1 0 0 0 0 0 1 1 a.png", "a.png twice"),
        ("points3D", "#\n1 0 0 0 1 2 3 0\n2 0 0 0 1 2\n3 0 0 0 1 2 3 0", "line 3, expected POINT3D_ID"),
        ("points3D", "1 0 0 0 300 2 3 0", "line 1.*0 to 255"),
        ("points3D", "1 0 0 0 0.5 0.2 0.3 0", "line 1.*0 to 255"),
    ],
)
def test_a_bad_record_is_named(tmp_path, stem, content, cause):
    with pytest.raises(SurfelError, match=f"{stem}.*{cause}"):
        read(tmp_path, stem, content)


def test_other_encodings_are_refused(tmp_path):
    (tmp_path / "images.txt").write_text(TEXT["images"], encoding="utf-16")
    with pytest.raises(SurfelError, match="not UTF-8"):
        colmap.read_images(tmp_path / "images.txt")


def test_an_empty_table_of_points_has_the_right_shape(tmp_path):
    for content in ("# nothing\n", struct.pack("<Q", 0)):
        assert [array.shape for array in read(tmp_path, "points3D", content)] == [(0, 3), (0, 3)]


vectors = st.tuples(*[st.floats(-1e6, 1e6)] * 3)


@given(turn=vectors, shift=vectors, name=st.from_regex(r"[a-zé0-9]([a-z0-9 /#.]*[a-z0-9])?", fullmatch=True))
def test_what_is_written_reads_back(tmp_path_factory, turn, shift, name):
    folder = tmp_path_factory.mktemp("model")
    pose = np.eye(4)
    pose[:3] = np.column_stack([Rotation.from_rotvec(turn).as_matrix(), shift])
    camera = ColmapCamera(4, "PINHOLE", 8, 6, (1 / 3, 2.0, 4.0, 3.0))
    images = [ColmapImage("FIRST", 4, np.eye(4)), ColmapImage(name, 4, pose)]
    colmap.write_text_model(folder, camera, images, np.array([shift]), np.uint8([[1, 2, 255]]))
    _, image = colmap.read_images(folder / "images.txt")
    assert image.name == name
    np.testing.assert_allclose(image.world_to_camera, pose, rtol=0, atol=1e-12)
    assert colmap.read_cameras(folder / "cameras.txt") == {4: camera}
    assert [array.tolist() for array in colmap.read_points(folder / "points3D.txt")] == [[list(shift)], [[1, 2, 255]]]


def test_a_real_binary_model_agrees_with_its_llff_poses(shared):
    can = shared / "data/captures/can"
    images = sorted(colmap.read_images(can / "sparse/0/images.bin"), key=lambda image: image.name)
    camera = colmap.read_cameras(can / "sparse/0/cameras.bin")[images[0].camera_id]
    points, _ = colmap.read_points(can / "sparse/0/points3D.bin")
    llff = np.load(can / "poses_bounds.npy")
    down, right, back, centre, lens = llff[:, :15].reshape(-1, 3, 5).transpose(2, 0, 1)
    poses = np.stack([image.world_to_camera for image in images])
    np.testing.assert_allclose(np.linalg.inv(poses)[:, :3], np.stack([right, down, -back, centre], -1), atol=1e-6)
    np.testing.assert_allclose([camera.height, camera.width, camera.parameters[0]], lens[0])
    median_depths = np.median(points @ poses[:, 2, :3].T + poses[:, 2, 3], axis=0)
    assert ((llff[:, 15] < median_depths) & (median_depths < llff[:, 16])).all()

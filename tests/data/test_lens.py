import json

import numpy as np
import pytest
from PIL import Image

from surfel import SurfelError
from surfel.data.colmap import ColmapCamera
from surfel.data.lens import Lens
from surfel.data.load import load_capture

WIDTH, HEIGHT = 200, 150
ONE, TWO = [170, 108, 70], [170, 160, 108, 70]
LENSES = [
    ("SIMPLE_RADIAL", [*ONE, 0.1]),
    ("SIMPLE_RADIAL", [*ONE, -0.15]),
    ("RADIAL", [*ONE, 0.1, -0.05]),
    ("OPENCV", [*TWO, 0.1, -0.08, 0.01, -0.02]),
    ("FULL_OPENCV", [*TWO, 0.1, -0.08, 0.01, -0.02, 0.03, 0.2, 0.05, -0.04]),
    ("FOV", [*TWO, 0.8]),
    ("SIMPLE_FISHEYE", ONE),
    ("FISHEYE", TWO),
    ("SIMPLE_RADIAL_FISHEYE", [*ONE, 0.1]),
    ("RADIAL_FISHEYE", [*ONE, 0.1, -0.05]),
    ("OPENCV_FISHEYE", [80, 82, 108, 70, 0.05, -0.02, 0.01, -0.004]),
    ("THIN_PRISM_FISHEYE", [*TWO, 0.1, -0.08, 0.01, -0.02, 0.03, 0.02, 0.015, -0.025]),
    ("RAD_TAN_THIN_PRISM_FISHEYE", [*TWO, 0.1, -0.08, 0.03, 0.02, 0.01, -0.01, 0.01, -0.02, 0.02, 0.01, -0.03, 0.02]),
    ("SIMPLE_DIVISION", [*ONE, -0.2]),
    ("DIVISION", [*TWO, 0.1]),
    ("EUCM", [*TWO, 0.6, 1.1]),
]
RAYS = np.stack(np.meshgrid([-0.44, 0.02, 0.4], [-0.3, 0.33]), -1).reshape(-1, 2)


@pytest.fixture(scope="module")
def landings(ask_pycolmap):
    script = (
        "lenses, rays = json.loads(sys.argv[1])\n"
        "cameras = [pycolmap.Camera(model=model, width=200, height=150, params=params) for model, params in lenses]\n"
        "print(json.dumps([camera.img_from_cam(np.c_[rays, np.ones(len(rays))]).tolist() for camera in cameras]))"
    )
    return np.array(ask_pycolmap(script, json.dumps([LENSES, RAYS.tolist()])))


def dots(places, size, spread):
    x, y = np.meshgrid(np.arange(size[0]) + 0.5, np.arange(size[1]) + 0.5)
    return [np.exp(-((x - u) ** 2 + (y - v) ** 2) / (2 * spread**2)) for u, v in places], x, y


def check_undistorted(folder, places, names):
    """A dot where each ray lands must come out where the view's pinhole projects that ray."""
    spots = sum(dots(places, (WIDTH, HEIGHT), 2)[0])
    (folder / "masks").mkdir()
    for name in names:
        Image.fromarray(np.uint8(50 + 200 * spots)).save(folder / "images" / name)
    Image.fromarray(np.uint8(255 * np.clip(2 * spots, 0, 1))).save(folder / "masks" / names[1])
    view, masked, *_ = load_capture(folder).views
    fx, fy, cx, cy = view.camera.pinhole
    expected = RAYS * (fx, fy) + (cx, cy)
    windows, x, y = dots(expected, (WIDTH, HEIGHT), 6)
    for layer in (view.image[..., 0].numpy() - 50.0, masked.mask.numpy()):
        weights = [layer * (window > 0.3) for window in windows]
        found = [(np.average(x, weights=each), np.average(y, weights=each)) for each in weights]
        assert np.linalg.norm(found - expected, axis=1).max() < 0.5
    assert view.image.min() > 40  # no black border


@pytest.mark.parametrize("index", range(len(LENSES)), ids=[model for model, _ in LENSES])
def test_photos_and_masks_are_undistorted_as_pycolmap_has_it(ball, landings, tmp_path, index):
    model, parameters = LENSES[index]
    camera = ColmapCamera(1, model, WIDTH, HEIGHT, tuple(parameters))
    fx, fy, cx, cy = camera.pinhole
    np.testing.assert_allclose(np.transpose(camera.lens.distort(*RAYS.T)) * (fx, fy) + (cx, cy), landings[index])
    (tmp_path / "images").mkdir()
    ball.save_model(tmp_path / "sparse", ball.names[:2], camera)
    check_undistorted(tmp_path, landings[index], ball.names[:2])


@pytest.mark.parametrize(
    ("index", "names", "more"),
    [
        (3, "k1 k2 p1 p2", {}),
        (10, "k1 k2 k3 k4", {"camera_model": "OPENCV_FISHEYE"}),
        (10, "k1 k2 k3 k4", {"is_fisheye": True}),
    ],
)
def test_transforms_json_has_the_same_lenses(ball, landings, tmp_path, without_pycolmap, index, names, more):
    keys = dict(zip(f"fl_x fl_y cx cy {names}".split(), LENSES[index][1], strict=True))
    ball.as_transforms(tmp_path, w=WIDTH, h=HEIGHT, **keys, **more)
    check_undistorted(tmp_path, landings[index], ball.names)


def test_the_view_is_as_wide_as_the_photo_allows(ball, tmp_path):
    ball.as_colmap(tmp_path)
    ball.save_model(tmp_path / "sparse/0", camera=ColmapCamera(1, "SIMPLE_RADIAL", 64, 48, (40, 32, 24, 0.1)))
    corner = 40 / load_capture(tmp_path).views[0].camera.pinhole[0]  # the corner is 40 pixels from the middle
    assert corner * (1 + 0.1 * corner**2) == pytest.approx(1, abs=1e-3)


def test_nerfstudios_k4_is_the_eighth_power():
    assert Lens("NERFSTUDIO", (0, 0, 0, 1, 0, 0)).distort(np.array(0.5), np.array(0.0))[0] == 0.5 + 0.5**9


def test_an_unsupported_model_is_named(ball, tmp_path):
    ball.as_transforms(tmp_path, camera_model="FISHEYE624")
    with pytest.raises(SurfelError, match=r"transforms\.json.*FISHEYE624 is not supported"):
        load_capture(tmp_path)
    ball.save_model(tmp_path / "sparse", camera=ColmapCamera(1, "EQUIRECTANGULAR", 64, 48, (64, 48)))
    with pytest.raises(SurfelError, match=r"cameras\.txt.*EQUIRECTANGULAR, which is not supported"):
        load_capture(tmp_path)

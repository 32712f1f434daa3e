from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageOps

from surfel import SurfelError
from surfel.data.colmap import ColmapCamera
from surfel.data.load import load_capture
from surfel.data.priors import load_priors, prior_folder
from surfel.data.warp import Warp
from tests.data.captures import RADIUS, centres

pytestmark = pytest.mark.usefixtures("without_pycolmap")


def save_all(folder, ball, values, suffix=".npy"):
    folder.mkdir(parents=True, exist_ok=True)
    for name in ball.names:
        file = folder / (name[:2] + suffix)
        np.save(file, values) if suffix.endswith("npy") else Image.fromarray(values).save(file)
    return folder


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(
    "model", [("SIMPLE_RADIAL", (58, 30, 25, -0.2)), ("OPENCV_FISHEYE", (50, 52, 32, 24, 0, 0, 0, 0))]
)
def test_a_prior_made_from_the_file_lies_on_the_loaded_photo(ball, tmp_path, orientation, model):
    """The photo's red and green are its own coordinates, and so is its prior."""
    size = (192, 256) if orientation > 4 else (256, 192)
    ramps = np.dstack(np.meshgrid(*map(np.arange, size)))
    photo, exif = Image.fromarray(np.uint8(np.dstack([ramps, ramps[..., 0]]))), Image.Exif()
    exif[0x0112] = orientation
    (tmp_path / "images").mkdir()
    for name in ball.names[:2]:
        photo.save(tmp_path / "images" / name, exif=exif)
    ball.save_model(tmp_path / "sparse", ball.names[:2], ColmapCamera(1, model[0], 64, 48, model[1]))
    scene = load_capture(tmp_path, 3)
    prior = load_priors("place", save_all(tmp_path / "p", ball, ramps), scene)[0]
    assert np.abs(prior - scene.views[0].image.numpy()[..., :2])[2:-2, 2:-2].max() <= 2


@pytest.mark.parametrize("orientation", range(2, 9))
def test_normals_turn_with_their_photo(ball, tmp_path, orientation):
    """A dome's normals point away from the middle of the image, whichever way up that is."""

    def dome(width, height):
        x, y = np.meshgrid(np.arange(width) - (width - 1) / 2, np.arange(height) - (height - 1) / 2)
        return np.dstack([x / 64, y / 64, -np.sqrt(1 - (x**2 + y**2) / 64**2)])

    scene = load_capture(ball.as_colmap(tmp_path))
    scene = replace(scene, views=[replace(scene.views[0], warp=Warp((64, 48), orientation, upright=True))])
    stored = dome(48, 64) if orientation > 4 else dome(64, 48)
    exact = load_priors("normal", save_all(tmp_path / "a", ball, stored), scene)[0]
    np.testing.assert_allclose(exact, dome(64, 48), atol=1e-6)
    levels = np.uint8((127.5 * (stored + 1)).round())
    rounded = load_priors("mono_normals", save_all(tmp_path / "b", ball, levels, ".png"), scene)[0]
    np.testing.assert_allclose(rounded, dome(64, 48), atol=1 / 254)


@pytest.mark.parametrize("orientation", [6, 8])
@pytest.mark.parametrize("upright", [False, True])
def test_a_prior_of_the_shown_photo_is_told_by_its_shape(ball, tmp_path, orientation, upright):
    stored = Image.fromarray(np.rot90(ball.photos[0], upright))
    stored.getexif()[0x0112] = orientation
    shown = np.asarray(ImageOps.exif_transpose(stored))
    scene = load_capture(ball.as_colmap(tmp_path))
    scene = replace(scene, views=[replace(scene.views[0], warp=Warp((64, 48), orientation, upright))])
    prior = load_priors("photo", save_all(tmp_path / "a", ball, shown), scene)[0]
    assert (prior == (shown if upright else np.asarray(stored))).all()


def test_depths_come_in_the_frame_of_training_and_other_maps_as_they_are(ball, tmp_path):
    scene = load_capture(ball.moved(1000, 7).as_colmap(tmp_path / "scene"))
    gap = 1000 * (np.linalg.norm(centres(ball.poses)[0]) - RADIUS)
    folder = save_all(tmp_path / "outside", ball, np.full((24, 32), round(gap), np.uint16), ".png.PNG")
    assert prior_folder(tmp_path / "scene", "..\\outside").samefile(folder)
    assert prior_folder(tmp_path / "scene/images/00.png", str(folder)) == folder
    middle = scene.frame.points_from_input(np.full(3, 7))
    nearest = np.linalg.norm(scene.views[0].camera.centre.numpy() - middle) - np.linalg.norm(
        scene.points[0].numpy() - middle
    )
    for name in ("depth", "sensor_depths"):
        assert load_priors(name, folder, scene)[0] == pytest.approx(nearest, rel=1e-3)
    for name in ("inverse_depth", "disparity"):
        assert load_priors(name, folder, scene)[0] == pytest.approx(gap**2 / nearest, rel=1e-3)
    assert (load_priors("depth_confidence", folder, scene)[0] == round(gap)).all()


def test_a_palette_gives_labels_and_a_mask_hides_them(ball, tmp_path):
    ball.as_transforms(tmp_path)
    ball.save_photos(tmp_path / "masks", arrays=ball.masks)
    labels = Image.new("P", ball.size, 2)
    labels.putpalette(range(9))
    (tmp_path / "labels").mkdir()
    for name in ball.names:
        labels.save(tmp_path / "labels" / name)
    assert (load_priors("label", tmp_path / "labels", load_capture(tmp_path))[1] == 2 * ball.masks[1]).all()


@pytest.mark.parametrize(
    ("name", "values", "cause"),
    [
        ("a", np.zeros((30, 30)), r"shape \(30, 30\).*like 64x48"),
        ("a", np.zeros((1, 48, 64, 1)), "must be"),
        ("a", np.zeros((0, 0)), r"00\.npy"),
        ("a", np.full((48, 64), "x"), "real numbers"),
        ("a", np.full((48, 64), None), r"Cannot read the prior .*00\.npy"),
        ("normal", np.zeros((48, 64)), r"normals must be \(H, W, 3\)"),
    ],
)
def test_a_prior_that_cannot_be_used_is_named(ball, tmp_path, name, values, cause):
    scene = load_capture(ball.as_colmap(tmp_path))
    with pytest.raises(SurfelError, match=cause):
        load_priors(name, save_all(tmp_path / "p", ball, values), scene)
    (tmp_path / "p/03.npy").rename(tmp_path / "p/03.png")
    with pytest.raises(SurfelError, match=r"no \.npy file named after 03\.png"):
        load_priors(name, tmp_path / "p", scene)

import numpy as np
import pytest
from PIL import Image

from surfel import SurfelError
from surfel.data.images import read_header, reduced_size
from surfel.data.photo import Photo, load_pixels


def load_photo(path, downscale, background=None):
    photo = Photo(path.name, path)
    return load_pixels(photo, reduced_size(photo.size, downscale, None), background, strict=True)


def load(folder, image, downscale=1, name="photo.png", **options):
    image.save(folder / name, **options)
    return load_photo(folder / name, downscale)


@pytest.mark.parametrize(
    ("size", "downscale", "expected"), [((777, 581), 2, (388, 290)), ((7, 11), 2, (4, 6)), ((30, 20), 1.5, (20, 13))]
)
def test_sides_round_to_nearest_with_ties_to_even(tmp_path, size, downscale, expected):
    photo = load(tmp_path, Image.new("RGB", size), downscale)
    assert photo.color.shape == (expected[1], expected[0], 3)
    assert read_header(tmp_path / "photo.png").size == size
    assert photo.mask is None


@pytest.mark.parametrize(
    ("size", "expected"),
    [((1600, 9), (1600, 9)), ((30, 2000), (30, 2000)), ((3200, 11), (1600, 5)), ((2000, 11), (1600, 8))],
)
def test_by_default_only_wide_photos_shrink_and_their_sides_truncate(tmp_path, size, expected):
    assert load(tmp_path, Image.new("RGB", size), None).color.shape == (expected[1], expected[0], 3)


def test_compositing_truncates_and_keeps_opaque_pixels_exact(tmp_path):
    opaque = [[level] * 3 + [255] for level in range(256)]
    Image.fromarray(np.uint8([[[9, 9, 9, 0], [100, 100, 101, 200], *opaque]])).save(tmp_path / "photo.png")
    photo = load_photo(tmp_path / "photo.png", 1, background=(1, 0, 0.5))
    assert photo.color[0, :2].tolist() == [[255, 0, 127], [133, 78, 106]]  # from 133.43, 78.43 and 106.72
    assert photo.color[0, 2:, 0].tolist() == list(range(256))
    assert photo.mask is None


def test_compositing_comes_before_resizing(tmp_path):
    Image.fromarray(np.uint8([[[0, 0, 0, 0], [255, 255, 255, 255]]] * 2)).save(tmp_path / "photo.png")
    assert (load_photo(tmp_path / "photo.png", 2, background=(1, 1, 1)).color == 255).all()


def test_halving_is_antialiased_bicubic(tmp_path):
    row = np.random.default_rng(0).integers(60, 200, 40, dtype=np.uint8)
    catmull_rom = np.array([-3, -9, 29, 111, 111, 29, -9, -3]) / 256
    photo = load(tmp_path, Image.fromarray(np.tile(row, (2, 1))), 2)
    np.testing.assert_allclose(photo.color[0, 2:-2, 0], np.convolve(row, catmull_rom, "valid")[1::2], atol=0.51)


def test_colour_under_zero_alpha_survives_resizing(tmp_path):
    pixels = np.full((8, 16, 4), [200, 100, 50, 0], np.uint8)
    pixels[:, 8:, 3] = 255
    photo = load(tmp_path, Image.fromarray(pixels), 2)
    assert (photo.color == [200, 100, 50]).all()
    assert (photo.mask == (np.arange(8) >= 4)).all()


def test_the_mask_starts_at_half_alpha(tmp_path):
    photo = load(tmp_path, Image.fromarray(np.uint8([[[9, 127], [9, 128]]])))
    assert photo.mask.tolist() == [[False, True]]
    assert (photo.color == 9).all()


def test_a_palette_keeps_its_colours_and_transparency(tmp_path):
    image = Image.fromarray(np.uint8([[0, 1]]))
    image.putpalette([10, 20, 30, 200, 150, 100])
    photo = load(tmp_path, image, transparency=0)
    assert photo.color.tolist() == [[[10, 20, 30], [200, 150, 100]]]
    assert photo.mask.tolist() == [[False, True]]


@pytest.mark.parametrize("name", ["photo.png", "photo.tif"])
def test_sixteen_bits_are_scaled_and_not_clipped(tmp_path, name):
    photo = load(tmp_path, Image.fromarray(np.uint16([[0, 100 * 257, 65535]])), name=name)
    assert photo.color.tolist() == [[[0] * 3, [100] * 3, [255] * 3]]


def test_an_exif_rotation_is_ignored(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    assert load(tmp_path, Image.new("RGB", (16, 8)), name="photo.jpg", exif=exif).color.shape == (8, 16, 3)


def test_unusable_photos_are_named(tmp_path):
    Image.effect_noise((64, 64), 50).save(tmp_path / "whole.png")
    (tmp_path / "cut.png").write_bytes((tmp_path / "whole.png").read_bytes()[:500])
    (tmp_path / "text.png").write_text("not a photo")
    Image.new("F", (4, 4)).save(tmp_path / "float.tif")
    for name in ("cut.png", "text.png", "float.tif"):
        with pytest.raises(SurfelError, match=name):
            load_photo(tmp_path / name, 1)

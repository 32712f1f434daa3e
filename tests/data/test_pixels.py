import numpy as np
import pytest
import torch
from PIL import Image, ImageOps

from surfel import SurfelError
from surfel.data.load import load_capture
from surfel.data.photo import Photo, load_pixels
from tests.data.captures import RADIUS, input_points

pytestmark = pytest.mark.usefixtures("without_pycolmap")
STORED_TURNS = {1: 0, 3: 2, 6: 1, 8: 3}  # the quarter turns, anticlockwise, that each tag undoes


def save_tagged(path, pixels, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(pixels).save(path, exif=exif, quality=98)


@pytest.mark.parametrize("posed_upright", [False, True])
def test_tagged_photos_agree_with_their_poses(ball, tmp_path, posed_upright):
    names = [name.replace("png", "jpg") for name in ball.names]
    ball.save_model(tmp_path / "sparse", names)
    for name, photo, tag in zip(names, ball.photos, [1, 3, 6, 8, 3, 6], strict=True):
        save_tagged(tmp_path / "images" / name, np.rot90(photo, STORED_TURNS[tag] * posed_upright), tag)
    for view, photo in zip(load_capture(tmp_path).views, ball.photos, strict=True):
        assert np.abs(view.image.numpy() - photo.astype(int)).mean() < 3


def test_a_half_turn_alone_is_read_as_colmap_reads_it(ball, tmp_path, ask_pycolmap):
    names = ["a.jpg", "b.jpg"]
    ball.save_model(tmp_path / "sparse", names)
    for name in names:
        save_tagged(tmp_path / "images" / name, ball.photos[0], 3)
    script = "print(json.dumps(pycolmap.Bitmap.read(sys.argv[1], True).to_array().tolist()))"
    theirs = np.array(ask_pycolmap(script, tmp_path / "images/a.jpg"))
    assert np.abs(load_capture(tmp_path).views[0].image.numpy() - theirs).mean() < 1


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_quickly_reduced_jpeg_is_the_whole_one_reduced(tmp_path, orientation):
    x, y = np.meshgrid(np.arange(321), np.arange(243))  # no multiples of the JPEG's blocks
    save_tagged(tmp_path / "a.jpg", np.uint8(128 + 60 * np.sin(x / 17) + 60 * np.sin(y / 23)), orientation)
    whole = ImageOps.exif_transpose(Image.open(tmp_path / "a.jpg"))
    size = whole.width // 5, whole.height // 5
    ours = load_pixels(Photo("a", tmp_path / "a.jpg", upright=True), size).color[..., 0]
    assert np.abs(ours - np.asarray(whole.resize(size), int)).mean() < 0.7


def test_max_pixels_bounds_each_photo_unless_a_downscale_is_given(ball, tmp_path):
    ball.as_colmap(tmp_path)
    Image.fromarray(np.full((24, 32), 100 * 257, np.uint16)).save(tmp_path / "images/01.png")
    large, small = load_capture(tmp_path, max_pixels=1000).views[:2]
    assert large.image.shape == (27, 36, 3) and small.image.shape == (24, 32, 3) and (small.image == 100).all()
    assert load_capture(tmp_path, 1, max_pixels=1000).views[0].image.shape == (48, 64, 3)


@pytest.mark.parametrize(("suffix", "white"), [(".png", 255), ("", 1)])
def test_alpha_over_junk_and_mask_files_give_one_object(ball, tmp_path, suffix, white):
    junk = np.random.default_rng(0).integers(0, 256, ball.photos[0].shape, np.uint8)
    pairs = zip(ball.photos, ball.masks, strict=True)
    cut_out = [np.dstack([np.where(mask[..., None], photo, junk), np.uint8(255 * mask)]) for photo, mask in pairs]
    ball.save_photos(ball.as_colmap(tmp_path / "alpha") / "images", arrays=cut_out)
    masks = [np.uint8(white * mask) for mask in ball.masks]
    ball.save_photos(ball.as_colmap(tmp_path / "files") / "masks", [name + suffix for name in ball.names], masks)

    by_alpha = load_capture(tmp_path / "alpha", 2, background=(0, 1, 0))
    by_files = load_capture(tmp_path / "files", 2, background=(0, 1, 0), is_object=True)
    assert by_alpha.is_object and by_alpha.frame == by_files.frame and torch.equal(by_alpha.points, by_files.points)
    for view, other in zip(by_alpha.views, by_files.views, strict=True):
        assert torch.equal(view.image, other.image) and torch.equal(view.mask, other.mask)
        assert view.image[0, 0].tolist() == [0, 255, 0] and view.mask[12, 17] and not view.mask[0, 0]
    assert np.linalg.norm(input_points(by_alpha), axis=1) == pytest.approx([RADIUS] * 300, abs=1e-5)
    assert not load_capture(tmp_path / "alpha", is_object=False).is_object


def test_nerfstudios_masks_and_opaque_alpha_make_no_object(ball, tmp_path):
    ball.as_transforms(tmp_path, each=lambda index: {"mask_path": f"people/{index:02}.png"})
    ball.save_photos(tmp_path / "people", arrays=ball.masks)
    ball.save_photos(tmp_path / "images", arrays=[np.insert(photo, 3, 255, axis=2) for photo in ball.photos])
    scene = load_capture(tmp_path)
    assert not scene.is_object
    assert (scene.views[0].image.numpy() == ball.photos[0] * ball.masks[0][..., None]).all()
    assert (scene.valid(scene.views[0]).numpy() == ball.masks[0]).all()


MASK_FORMS = {
    "16 bits of 0 and 1": lambda mask: Image.fromarray(np.uint16(mask)),
    "16 bits of 0 and 255": lambda mask: Image.fromarray(np.uint16(mask) * 255),
    "16 bits": lambda mask: Image.fromarray(np.where(mask, 65535, 900).astype(np.uint16)),
    "32 bits": lambda mask: Image.fromarray(np.int32(mask) * 7),
    "probabilities": lambda mask: Image.fromarray(np.float32(0.1 + 0.8 * mask)),
    "1 bit": Image.fromarray,
    "grey": lambda mask: Image.fromarray(np.uint8(20 + 200 * mask)),
    "red": lambda mask: Image.fromarray(np.uint8(mask[..., None] * (128, 0, 0))).quantize(2),
    "alpha": lambda mask: Image.fromarray(np.uint8(np.dstack([0 * mask, 255 * mask]))),
    "opaque alpha": lambda mask: Image.fromarray(np.uint8(np.dstack([255 * mask, 255 + 0 * mask]))),
}


@pytest.mark.parametrize("form", MASK_FORMS)
def test_a_mask_reads_the_same_at_any_depth(ball, tmp_path, form):
    file = tmp_path / ("mask.tif" if form in ("32 bits", "probabilities") else "mask.png")
    MASK_FORMS[form](ball.masks[0]).save(file)
    photo = Photo("a", ball.save_photos(tmp_path) / "00.png", file)
    assert (load_pixels(photo, ball.size).mask == ball.masks[0]).all()


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
@pytest.mark.parametrize("upright", [False, True])
def test_a_mask_may_be_drawn_on_the_stored_or_on_the_shown_photo(tmp_path, orientation, upright):
    stored = np.zeros((24, 32), np.uint8)
    stored[:8, :16] = 255
    save_tagged(tmp_path / "a.jpg", stored, orientation)
    shown = np.asarray(ImageOps.exif_transpose(Image.open(tmp_path / "a.jpg"))) > 128
    for mask in (stored > 0, shown):
        Image.fromarray(mask).save(tmp_path / "mask.png")
        photo = Photo("a", tmp_path / "a.jpg", tmp_path / "mask.png", upright)
        assert (load_pixels(photo, photo.size).mask == (shown if upright else stored > 0)).all()
    Image.new("L", (24, 24)).save(tmp_path / "mask.png")
    with pytest.raises(SurfelError, match=r"mask\.png is 24x24"):
        load_pixels(photo, photo.size)


def test_idrs_masks_make_an_object_unless_they_are_blank(scan):
    assert load_capture(scan).is_object
    for path in (scan / "mask").iterdir():
        Image.new("L", (40, 30), 255).save(path)
    assert not load_capture(scan).is_object


def test_object_mode_needs_masks(ball, tmp_path):
    with pytest.raises(SurfelError, match=r"data\.object=true needs"):
        load_capture(ball.as_colmap(tmp_path), is_object=True)

"""A user's photo as the pinhole camera of its view sees it: turned, cut out, reduced and undistorted."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageChops

from surfel.data.images import Color, Photo, decode, read_header, same_aspect
from surfel.data.layouts.base import Shot
from surfel.data.lens import Size, undistort
from surfel.errors import SurfelError

_TURN = {  # for each EXIF orientation
    2: Image.Transpose.FLIP_LEFT_RIGHT, 3: Image.Transpose.ROTATE_180, 4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE, 6: Image.Transpose.ROTATE_270, 7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}  # fmt: skip
_REDUCING_GAP = 3  # Pillow's: a cheap box filter goes first, down to this many times the final size


def load_pixels(file: Path, mask_file: Path | None, upright: bool, size: Size, background: Color | None) -> Photo:
    """With a `background`, that takes the place of what the mask or the alpha leaves out."""
    return _photo(_layers(file, mask_file, upright, size, background))


def load_undistorted(shot: Shot, size: Size, background: Color | None) -> Photo:
    layers = _layers(shot.photo, shot.mask, shot.upright, size, background)
    return _photo([undistort(layer, shot.lens, shot.pinhole, shot.size) if shot.lens else layer for layer in layers])


def _photo(layers: list[Image.Image]) -> Photo:
    return Photo(np.array(layers[0]), np.asarray(layers[1]) >= 128 if len(layers) > 1 else None)


def _layers(
    file: Path, mask_file: Path | None, upright: bool, size: Size, background: Color | None
) -> list[Image.Image]:
    """The colour and, if there is one, the mask."""
    # Cutting out comes before reducing, or the background would bleed into the outline.
    image = _decode(file, upright, None if mask_file and background else size)
    mask = image.getchannel("A") if image.mode == "RGBA" else None
    if mask_file:
        drawn = _mask(mask_file, upright, read_header(file).size_when(upright)).resize(
            image.size, Image.Resampling.BILINEAR
        )
        mask = ImageChops.darker(mask, drawn) if mask else drawn
    color = image.convert("RGB")
    if mask and background:
        color = Image.composite(color, Image.new("RGB", image.size, tuple(round(255 * c) for c in background)), mask)
    return [
        layer.resize(size, Image.Resampling.BICUBIC, reducing_gap=_REDUCING_GAP) for layer in (color, mask) if layer
    ]


def _decode(file: Path, upright: bool, wanted: Size | None = None) -> Image.Image:
    header = read_header(file)
    turn = _TURN.get(header.orientation) if upright else None
    if wanted and upright and header.is_sideways:
        wanted = wanted[1], wanted[0]
    image = decode(file, wanted)
    return image if turn is None else image.transpose(turn)


def _mask(file: Path, upright: bool, photo_size: Size) -> Image.Image:
    image = _decode(file, upright)
    if not same_aspect(image.size, photo_size):
        raise SurfelError(f"{file} is {image.width}x{image.height}, but its photo is {photo_size[0]}x{photo_size[1]}.")
    if image.mode == "RGBA" and np.asarray(alpha := image.getchannel("A")).min() < 255:
        return alpha
    mask = image.convert("L")
    # Some tools mark the object with a label of 1, or with a dark colour.
    return mask.point(lambda level: 255 * (level > 0)) if np.asarray(mask).max() < 128 else mask

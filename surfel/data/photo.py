"""A photo on disk, its camera, and the one way from its file to the pixels that training sees."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from PIL import Image, ImageChops

from surfel.data.images import Color, Header, decode, decode_mask, read_header
from surfel.data.lens import Lens, Pinhole, Size, intrinsics_of, undistort, undistorted
from surfel.data.warp import Warp, turned
from surfel.errors import SurfelError

if TYPE_CHECKING:
    from surfel.camera import Camera

_REDUCING_GAP = 3  # Pillow's: a cheap box filter goes first, down to this many times the final size
_FULL_WEIGHT = 200  # of a pixel that counts. It leaves room below 255 for a bicubic filter's overshoot
_LEAST_SHARE = 0.2  # of a pixel, that must be unmasked to tell its colour


@dataclass(frozen=True, eq=False)
class Photo:
    name: str
    file: Path
    mask: Path | None = None
    upright: bool = False  # whether it is read as its EXIF tag turns it, and not as it is stored

    @cached_property
    def header(self) -> Header:
        return read_header(self.file)

    @property
    def size(self) -> Size:
        return self.header.size_when(self.upright)

    @property
    def warp(self) -> Warp:
        return Warp(self.size, self.header.orientation, self.upright)


@dataclass(frozen=True, eq=False, kw_only=True)
class PosedPhoto(Photo):
    """A photo with its camera, in the conventions of `surfel.Camera`."""

    pinhole: Pinhole  # before the lens is undone
    camera_size: Size  # that `pinhole` is for; the photo may have been resized since
    world_to_camera: np.ndarray  # (4, 4)
    source: str  # the file and the entry that gave the camera, for messages
    lens: Lens | None = None
    held_out: bool = False

    @property
    def centre(self) -> np.ndarray:
        return -self.world_to_camera[:3, :3].T @ self.world_to_camera[:3, 3]

    @property
    def warp(self) -> Warp:
        return replace(super().warp, distortion=(self.lens, self.pinhole, self.camera_size) if self.lens else None)

    def undistorted_pinhole(self) -> Pinhole:
        try:
            if min(*self.pinhole[:2], *self.camera_size) <= 0:
                raise SurfelError("its focal lengths and its size must be positive.")
            return undistorted(self.lens, self.pinhole, self.camera_size) if self.lens else self.pinhole
        except SurfelError as error:
            raise SurfelError(f"{self.source}: {error}") from error

    @cached_property
    def camera(self) -> "Camera":
        """The pinhole camera that the photo is undistorted to, at `camera_size`."""
        from surfel.camera import Camera  # torch, which listing a capture's files does without

        intrinsics = intrinsics_of(*self.undistorted_pinhole())
        try:
            return Camera(intrinsics, self.world_to_camera, *self.camera_size)
        except SurfelError as error:
            raise SurfelError(f"{self.source}: {error}") from error


class Pixels(NamedTuple):
    color: np.ndarray  # (H, W, 3) uint8
    mask: np.ndarray | None  # (H, W) bool


def load_pixels(photo: Photo, size: Size, background: Color | None = None, strict: bool = False) -> Pixels:
    """Decodes a photo and its mask at `size`, undistorted. A `background` replaces what is transparent or masked.

    With no background, what is masked is black, and adds nothing to the pixels beside it.
    `strict` gives the pixels of the benchmarks' protocol: no shortcut in resizing, and only alpha lets the
    background through.
    """
    color, mask = _protocol_layers(photo, background) if strict else _layers(photo, size, background)
    if mask and not strict and background is None and np.asarray(mask).min() < 255:
        return _without_masked(photo, color, mask, size)
    # The two are resized apart, since Pillow would premultiply RGBA and blacken the background, which training fits.
    return Pixels(_warped(photo, color, size, strict), _warped(photo, mask, size, strict) >= 128 if mask else None)


def _warped(photo: Photo, layer: Image.Image, size: Size, strict: bool = False) -> np.ndarray:
    layer = layer.resize(size, Image.Resampling.BICUBIC, reducing_gap=None if strict else _REDUCING_GAP)
    if distortion := photo.warp.distortion:
        layer = undistort(layer, *distortion)
    return np.array(layer)


def _without_masked(photo: Photo, color: Image.Image, mask: Image.Image, size: Size) -> Pixels:
    """Each pixel is the mean of the unmasked ones that it covers."""
    kept = mask.point(lambda level: 255 * (level >= 128))
    sums = _warped(photo, Image.composite(color, Image.new("RGB", color.size), kept), size)
    shares = _warped(photo, kept.point(lambda level: min(level, _FULL_WEIGHT)), size) / np.float32(_FULL_WEIGHT)
    valid = (_warped(photo, mask, size) >= 128) & (shares > _LEAST_SHARE)
    means = sums / np.where(valid, shares, np.inf)[..., None]
    return Pixels(means.round().clip(0, 255).astype(np.uint8), valid)


def _protocol_layers(photo: Photo, background: Color | None) -> tuple[Image.Image, Image.Image | None]:
    color, mask = decode(photo.file)
    if mask and background is not None:
        alpha = np.asarray(mask)[..., None] / 255
        blend = np.asarray(color) / 255 * alpha + np.array(background) * (1 - alpha)
        color, mask = Image.fromarray((blend * 255).astype(np.uint8)), None  # truncated, where Pillow would round
    if photo.mask:
        mask = decode(photo.mask)[0].convert("L")
        if mask.size != color.size:
            raise _misfit(photo, mask.size)
    return color, mask


def _layers(photo: Photo, size: Size, background: Color | None) -> tuple[Image.Image, Image.Image | None]:
    # Masking comes before reducing, or what is masked would bleed across the outline.
    color, mask = decode(photo.file, photo.upright, None if photo.mask else size)
    if photo.mask:
        levels = decode_mask(photo.mask, photo.upright)
        drawn_size = levels.shape[1], levels.shape[0]
        if (turn := photo.warp.turn_of(drawn_size, as_stored=False)) is None:
            raise _misfit(photo, drawn_size)
        drawn = Image.fromarray(turned(levels, turn)).resize(color.size, Image.Resampling.BILINEAR)
        mask = ImageChops.darker(mask, drawn) if mask else drawn
    if mask and background:
        color = Image.composite(color, Image.new("RGB", color.size, tuple(round(255 * c) for c in background)), mask)
    return color, mask


def _misfit(photo: Photo, size: Size) -> SurfelError:
    return SurfelError(f"{photo.mask} is {size[0]}x{size[1]}, but its photo is {photo.size[0]}x{photo.size[1]}.")

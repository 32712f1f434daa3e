"""One picture of a browser's window: each reconstruction in a pane of its own, all from one eye."""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from matplotlib import get_data_path
from PIL import Image, ImageDraw, ImageFont
from scipy.spatial.transform import Rotation

from surfel.camera import Camera
from surfel.data.lens import intrinsics_of
from surfel.data.up import turned
from surfel.view.poses import quarter_turns
from surfel.view.reconstruction import Mode, Reconstruction, seen_depths

_SAME_PLACE = 1e-3  # in radians, and in depths of the scene: a browser rounds its camera
_LINE_COLOR = (90, 90, 90)
_CAPTION_LINES = 4


@dataclass(frozen=True)
class Sight:
    """What a browser asks to see, in the first reconstruction's frame."""

    mode: Mode
    wxyz: tuple[float, ...]  # camera to world
    position: tuple[float, ...]
    photo: int  # the training camera that was chosen last, whose lens it looks through
    width: int
    height: int


def panes(reconstructions: Sequence[Reconstruction], sight: Sight, max_pixels: float) -> np.ndarray:
    """(H, W, 3) uint8, with the window's shape and at most about `max_pixels`."""
    first, photo = reconstructions[0], _as_held(reconstructions[0], sight.photo)
    shrink = min(1, math.sqrt(max_pixels / (sight.width * sight.height)))
    width, height = max(1, round(shrink * sight.width / len(reconstructions))), max(1, round(shrink * sight.height))

    # The whole photo fits in the middle of a pane.
    zoom = min(width / photo.width, height / photo.height)
    left, top = (width - zoom * photo.width) / 2, (height - zoom * photo.height) / 2
    fx, fy, cx, cy = (zoom * length for length in photo.pinhole)
    # A browser's camera is always level, so at the photo's place the photo's own pose stands in for it.
    is_at_photo = _is_at(sight, photo, first.depths[1])
    pose = photo.world_to_camera if is_at_photo else _pose(sight)
    eye = first.frame.camera_to_input(Camera(intrinsics_of(fx, fy, left + cx, top + cy), pose, width, height))

    images = [Image.fromarray(picture) for picture in _pictures(reconstructions, eye, sight.mode)]
    for place, (image, reconstruction) in enumerate(zip(images, reconstructions, strict=True)):
        pen = ImageDraw.Draw(image)
        if is_at_photo:
            pen.rectangle((left - 1, top - 1, width - left, height - top), outline=_LINE_COLOR)
        if place:
            pen.line((0, 0, 0, height), _LINE_COLOR)
        if len(images) > 1:
            _caption(pen, reconstruction.label, width, height, below=height - top)
    return np.hstack([np.asarray(image) for image in images])


def _as_held(reconstruction: Reconstruction, index: int) -> Camera:
    """A training camera, stood up if the capture's photos are stored on their side, as a phone's may be."""
    camera = reconstruction.cameras[index]
    turns = quarter_turns(reconstruction.poses, reconstruction.up) % 4
    # One photo among upright ones is on its side because its camera was.
    for _ in range(0 if np.mean(turns == 0) > 0.5 else turns[index]):
        fx, fy, cx, cy = camera.pinhole
        (pose,) = turned(camera.world_to_camera.numpy()[None], 1)
        camera = Camera(intrinsics_of(fy, fx, camera.height - cy, cx), pose, camera.height, camera.width)
    return camera


def _pose(sight: Sight) -> np.ndarray:
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_quat(np.roll(sight.wxyz, -1)).as_matrix().T
    pose[:3, 3] = -pose[:3, :3] @ sight.position
    return pose


def _is_at(sight: Sight, photo: Camera, depth: float) -> bool:
    moved = math.dist(sight.position, photo.centre.tolist()) / depth
    swung = math.dist(_pose(sight)[2, :3], photo.world_to_camera[2, :3].tolist())
    return max(moved, swung) < _SAME_PLACE


def _pictures(reconstructions: Sequence[Reconstruction], eye: Camera, mode: Mode) -> list[np.ndarray]:
    """`eye` is in the input's coordinates. Depth's colours span what is in view, and mean the same in every pane."""
    if mode != "depth":
        return [each.picture(each.frame.camera_from_input(eye), mode) for each in reconstructions]
    drawn = [(each, each.render(each.frame.camera_from_input(eye))) for each in reconstructions]
    depths = np.concatenate([seen_depths(maps) / each.frame.scale for each, maps in drawn])
    span = np.percentile(depths, [2, 98]) if len(depths) else np.ones(2)
    return [each.depth_picture(maps, *(each.frame.scale * span)) for each, maps in drawn]


def _caption(pen: ImageDraw.ImageDraw, label: str, width: int, height: int, below: float) -> None:
    """Under the line `below`, if there is room. The top of the window is where viser puts its notices."""
    size = max(1, round(height / 50))
    characters = max(8, int(width / (0.62 * size)))
    text = textwrap.fill(label, characters, max_lines=_CAPTION_LINES, placeholder=" …")
    _, _, wide, tall = pen.multiline_textbbox((0, 0), text, _font(size), spacing=size / 4)
    top = min(below + 2, height - tall - size)
    pen.rectangle((1, top, 1 + wide + size, top + tall + size), "black")
    pen.multiline_text((size / 2, top + size / 2), text, "white", _font(size), spacing=size / 4)


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    """Pillow's own has no Greek, in which rows are often named."""
    return ImageFont.truetype(f"{get_data_path()}/fonts/ttf/DejaVuSans.ttf", size)

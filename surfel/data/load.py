"""From a capture to the scene that training takes."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from surfel.data.capture import Capture
from surfel.data.geometry import TYPICAL_DEPTH, check_geometry
from surfel.data.images import Color, reduced_size
from surfel.data.layout import open_capture
from surfel.data.photo import PosedPhoto, load_pixels
from surfel.data.start import find_start, shows_object, with_masks
from surfel.errors import SurfelError
from surfel.frame import SceneFrame
from surfel.scene import Scene, View

# Rates and size limits follow the cameras' spread. In a room shot from its middle, or on a long walk, that says little.
EXTENT_LIMITS = (0.5 * TYPICAL_DEPTH, 2 * TYPICAL_DEPTH)


def load_scene(
    folder: Path, downscale: float | None, *, photos: str | None = None, holdout: int | None = None,
    background: Color = (0, 0, 0), max_pixels: int | None = None,
) -> Scene:  # fmt: skip
    """Loads a benchmark's scene, which must be complete, in its own coordinates.

    `downscale` divides the size of the photos on disk; None reduces them to `max_pixels`, or else to 1600 pixels wide.
    `photos` names a COLMAP scene's photo folder. `holdout=8` makes views 0, 8, … test views.
    `background` shows through NeRF-Synthetic's alpha; in the other formats alpha is a mask.
    """
    return scene_of(open_capture(folder, photos, strict=True), downscale, max_pixels, holdout, background).decode()


def load_capture(
    path: Path, downscale: float | None = None, *, photos: str | None = None, holdout: int | None = None,
    background: Color = (0, 0, 0), max_pixels: int | None = None, is_object: bool | None = None,
) -> Scene:  # fmt: skip
    """Loads a user's folder or video, posed or triangulated if need be, in a normalised frame. See `load_scene`."""
    capture = open_capture(path, photos)
    capture.prepare()
    return check_geometry(scene_of(capture, downscale, max_pixels, holdout, background, is_object), path).decode()


def scene_of(
    capture: Capture, downscale: float | None, max_pixels: int | None, holdout: int | None, background: Color,
    is_object: bool | None = None,
) -> Scene:  # fmt: skip
    """Builds a capture's scene, whose photos are decoded when first read. Only a strict one keeps its coordinates."""
    if downscale is not None and not downscale > 0:
        raise SurfelError(f"The downscale must be positive, not {downscale:g}.")
    if not all(0 <= channel <= 1 for channel in background):
        raise SurfelError(f"The background's channels must be from 0 to 1, not {background}.")
    is_object = not capture.strict and (shows_object(capture) if is_object is None else is_object)
    photos = with_masks(capture) if is_object else capture.photos
    split = _hold_out(photos, holdout, capture)
    (positions, colors), frame = (capture.points(), None) if capture.strict else find_start(capture, photos, is_object)
    if not len(positions):
        raise SurfelError(
            f"{capture.points_file or capture.path} holds no points to start from. "
            "Run `colmap point_triangulator`, or use data=folder."
        )
    behind = background if is_object or (capture.strict and capture.composites) else None

    def view(photo: PosedPhoto) -> View:
        if min(size := reduced_size(photo.size, downscale, max_pixels)) < 1:
            raise SurfelError(f"The downscale leaves nothing of {photo.file}, {photo.size[0]}x{photo.size[1]}.")
        camera = frame.camera_from_input(photo.camera) if frame else photo.camera
        decode = partial(load_pixels, photo, size, behind, capture.strict)
        return View.deferred(photo.name, camera.resized(*size), decode, photo.warp)

    scene = Scene(
        views=tuple(view(photo) for photo in split if not photo.held_out),
        points=torch.from_numpy((frame or SceneFrame()).points_from_input(positions).astype(np.float32)),
        point_colors=torch.from_numpy(colors),
        test_views=tuple(view(photo) for photo in split if photo.held_out),
        is_object=is_object,
        poses=capture.poses_digest(),
        ignores_masked=not (capture.strict or is_object),
    )
    return replace(scene, frame=frame, extent_limits=EXTENT_LIMITS) if frame else scene


def _hold_out(photos: list[PosedPhoto], every: int | None, capture: Capture) -> list[PosedPhoto]:
    if every is None:
        return photos
    if any(photo.held_out for photo in photos):
        raise SurfelError(f"{capture.path} has its own test views, so it takes no holdout.")
    if every < 2 or len(photos) < 2:
        raise SurfelError(f"A holdout of {every} leaves no view of {capture.path} to train on.")
    return [replace(photo, held_out=index % every == 0) for index, photo in enumerate(photos)]

"""Scenes from folders: a benchmark's, exactly as its protocol has it, and a user's, from whatever is usable."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from surfel.camera import Camera
from surfel.data.images import Color, Photo, image_size, load_photo, loaded_size, read_header, same_aspect
from surfel.data.layout import hold_out, open_layout
from surfel.data.layouts.base import Layout, Shot
from surfel.data.outline import Outline, camera_of
from surfel.data.pixels import load_undistorted
from surfel.data.recognise import open_capture
from surfel.data.sights import TYPICAL_DEPTH
from surfel.errors import SurfelError
from surfel.scene import Scene, View

# Rates and size limits follow the cameras' spread. In a room shot from its middle, or on a long walk, that says little.
EXTENT_LIMITS = (0.5 * TYPICAL_DEPTH, 2 * TYPICAL_DEPTH)


def load_scene(
    folder: Path,
    downscale: float | None,
    *,
    photos: str | None = None,
    holdout: int | None = None,
    background: Color = (0, 0, 0),
    max_pixels: int | None = None,
) -> Scene:
    """A benchmark's scene, which must be complete, in its own coordinates.

    `downscale` divides the size of the photos on disk; None reduces them to `max_pixels`, or else to 1600 pixels wide.
    `photos` names a COLMAP scene's photo folder. `holdout=8` makes views 0, 8, … test views.
    `background` shows through NeRF-Synthetic's alpha; in the other layouts alpha is a mask.
    """
    _check(downscale, background)
    layout = open_layout(folder, photos)
    shots = _split(layout.shots(), holdout, layout.has_split, folder)
    # Decoding the photos takes longest, so everything else fails first.
    for shot in shots:
        _benchmark_camera(shot)
    points = layout.benchmark_points()
    return _scene(shots, lambda shot: load_benchmark_view(layout, shot, downscale, max_pixels, background), *points)


def load_benchmark_view(
    layout: Layout, shot: Shot, downscale: float | None, max_pixels: int | None, background: Color
) -> View:
    photo = load_photo(shot.photo, downscale, shot.mask, background if layout.composites else None, max_pixels)
    return _view(shot, _benchmark_camera(shot), photo)


def load_capture(
    path: Path,
    downscale: float | None = None,
    *,
    photos: str | None = None,
    holdout: int | None = None,
    background: Color = (0, 0, 0),
    max_pixels: int | None = None,
    is_object: bool | None = None,
) -> Scene:
    """A user's folder or video, posed or triangulated if need be, in a normalised frame. See `load_scene`."""
    capture = open_capture(path, photos)
    capture.prepare()
    return load_outline(Outline.of(capture, is_object), downscale, max_pixels, holdout, background)


def load_outline(
    outline: Outline, downscale: float | None, max_pixels: int | None, holdout: int | None, background: Color
) -> Scene:
    _check(downscale, background)
    shots = _split(outline.shots, holdout, outline.capture.has_split, outline.capture.path)
    positions, colors = outline.frame.points_from_input(outline.points.positions), outline.points.colors
    scene = _scene(shots, lambda shot: load_view(outline, shot, downscale, max_pixels, background), positions, colors)
    return replace(scene, frame=outline.frame, is_object=outline.is_object, extent_limits=EXTENT_LIMITS)


def load_view(outline: Outline, shot: Shot, downscale: float | None, max_pixels: int | None, background: Color) -> View:
    size = loaded_size(shot.photo, read_header(shot.photo).size_when(shot.upright), downscale, max_pixels)
    photo = load_undistorted(shot, size, background if outline.is_object else None)
    return _view(shot, outline.frame.camera_from_input(camera_of(shot)), photo)


def _check(downscale: float | None, background: Color) -> None:
    if downscale is not None and not downscale > 0:
        raise SurfelError(f"The downscale must be positive, not {downscale:g}.")
    if not all(0 <= channel <= 1 for channel in background):
        raise SurfelError(f"The background's channels must be from 0 to 1, not {background}.")


def _split(shots: list[Shot], holdout: int | None, has_split: bool, folder: Path) -> list[Shot]:
    if holdout is None:
        return shots
    if has_split:
        raise SurfelError(f"{folder} has its own test views, so it takes no holdout.")
    if holdout < 2 or len(shots) < 2:
        raise SurfelError(f"A holdout of {holdout} leaves no view of {folder} to train on.")
    return hold_out(shots, holdout)


def _benchmark_camera(shot: Shot) -> Camera:
    if shot.lens:
        raise SurfelError(
            f"{shot.source} is {shot.lens.model}, with lens distortion, which no benchmark has. "
            "Use data=folder, or the output of `colmap image_undistorter`."
        )
    camera, (width, height) = camera_of(shot), image_size(shot.photo)
    if not same_aspect((width, height), shot.size):
        raise SurfelError(
            f"{shot.photo} is {width}x{height}, but its camera is {camera.width}x{camera.height}. "
            "Was it cropped or rotated after it was posed?"
        )
    return camera


def _view(shot: Shot, camera: Camera, photo: Photo) -> View:
    height, width, _ = photo.color.shape
    mask = None if photo.mask is None else torch.from_numpy(photo.mask)
    return View(shot.name, camera.resized(width, height), torch.from_numpy(photo.color), mask)


def _scene(shots: list[Shot], load: Callable[[Shot], View], positions: np.ndarray, colors: np.ndarray) -> Scene:
    # torch's thread count honours the job's CPU allowance; the machine's core count does not.
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        views = list(pool.map(load, shots))
    return Scene(
        views=tuple(view for view, shot in zip(views, shots, strict=True) if not shot.held_out),
        points=torch.from_numpy(positions.astype(np.float32)),
        point_colors=torch.from_numpy(colors),
        test_views=tuple(view for view, shot in zip(views, shots, strict=True) if shot.held_out),
    )

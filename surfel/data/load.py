"""A scene from a folder in any of the known layouts."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch

from surfel.camera import Camera
from surfel.data.images import Color, image_size, load_photo
from surfel.data.layout import open_layout
from surfel.data.layouts.base import Shot
from surfel.errors import SurfelError
from surfel.scene import Scene, View


def load_scene(
    folder: Path,
    downscale: float | None,
    *,
    photos: str | None = None,
    holdout: int | None = None,
    background: Color = (0, 0, 0),
) -> Scene:
    """`downscale` divides the size of the photos on disk; None reduces only those over 1600 pixels wide.

    `photos` names a COLMAP scene's photo folder. `holdout=8` makes views 0, 8, … test views.
    `background` shows through NeRF-Synthetic's alpha; in the other layouts alpha is a mask.
    """
    if downscale is not None and not downscale > 0:
        raise SurfelError(f"The downscale must be positive, not {downscale:g}.")
    if not all(0 <= channel <= 1 for channel in background):
        raise SurfelError(f"The background's channels must be from 0 to 1, not {background}.")
    layout = open_layout(folder, photos)
    shots = layout.shots()
    if holdout is not None:
        if layout.has_split:
            raise SurfelError(f"{folder} has its own test views, so it takes no holdout.")
        if holdout < 2 or len(shots) < 2:
            raise SurfelError(f"A holdout of {holdout} leaves no view of {folder} to train on.")
        shots = [replace(shot, held_out=index % holdout == 0) for index, shot in enumerate(shots)]
    # Decoding the photos takes longest, so everything else fails first.
    cameras = [_camera(shot) for shot in shots]
    positions, colors = layout.points()
    load_view = partial(_view, downscale=downscale, background=background if layout.composites else None)
    # torch's thread count honours the job's CPU allowance; the machine's core count does not.
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        views = list(pool.map(load_view, shots, cameras))
    return Scene(
        views=tuple(view for view, shot in zip(views, shots, strict=True) if not shot.held_out),
        points=torch.from_numpy(positions),
        point_colors=torch.from_numpy(colors),
        test_views=tuple(view for view, shot in zip(views, shots, strict=True) if shot.held_out),
    )


def _camera(shot: Shot) -> Camera:
    try:
        camera = Camera(shot.intrinsics, shot.world_to_camera, *shot.size)
    except SurfelError as error:
        raise SurfelError(f"{shot.source}: {error}") from error
    width, height = image_size(shot.photo)
    # A resized photo keeps its camera's aspect, to within a pixel of rounding on each side.
    if abs(width * camera.height - height * camera.width) >= camera.width + camera.height:
        raise SurfelError(
            f"{shot.photo} is {width}x{height}, but its camera is {camera.width}x{camera.height}. "
            "Was it cropped or rotated after it was posed?"
        )
    return camera


def _view(shot: Shot, camera: Camera, downscale: float | None, background: Color | None) -> View:
    photo = load_photo(shot.photo, downscale, shot.mask, background)
    height, width, _ = photo.color.shape
    mask = None if photo.mask is None else torch.from_numpy(photo.mask)
    return View(shot.name, camera.resized(width, height), torch.from_numpy(photo.color), mask)

"""A user's scene without its pixels: the shots that train, the starting points, and the frame."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from surfel.camera import Camera
from surfel.data import random_start
from surfel.data.capture import LEAST_VIEWS, Capture
from surfel.data.frame import SceneFrame
from surfel.data.layouts.base import Shot, intrinsics_of
from surfel.data.paths import some_names
from surfel.data.points import Points
from surfel.data.sfm.tasks import LEAST_POINTS
from surfel.data.sights import frame_around, frame_at
from surfel.data.silhouettes import Silhouettes, are_cut_out, has_mask
from surfel.errors import SurfelError

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Outline:
    capture: Capture
    shots: list[Shot]
    points: Points  # in the input's coordinates, as the shots are
    frame: SceneFrame
    is_object: bool

    @classmethod
    def of(cls, capture: Capture, is_object: bool | None = None) -> Self:
        """With None, it is an object if its photos are cut out by alpha, or by IDR's masks."""
        shots = capture.shots()
        if is_object is None:
            is_object = are_cut_out(shots, capture.masks_show_object)
            if is_object:
                logger.info("The photos show an object, so their background is removed. data.object=false keeps it.")
            elif not capture.masks_show_object and any(shot.mask for shot in shots):
                logger.info("The masks only keep pixels out of the mesh. If they show an object, set data.object=true.")
        if is_object:
            shots = _masked(capture, shots)
        training = [shot for shot in shots if not shot.held_out]
        cameras = [camera_of(shot) for shot in training]
        points, frame = _start(capture, cameras, Silhouettes(training, cameras) if is_object else None)
        return cls(capture, shots, points, frame, is_object)


def camera_of(shot: Shot) -> Camera:
    """The pinhole that its photo is undistorted to."""
    intrinsics = intrinsics_of(*shot.undistorted_pinhole())
    try:
        return Camera(intrinsics, shot.world_to_camera, *shot.size)
    except SurfelError as error:
        raise SurfelError(f"{shot.source}: {error}") from error


def _masked(capture: Capture, shots: list[Shot]) -> list[Shot]:
    masked = [shot for shot in shots if has_mask(shot)]
    if sum(not shot.held_out for shot in masked) < LEAST_VIEWS:
        raise SurfelError(
            f"data.object=true needs photos with alpha, or their masks in masks/. {capture.path} has none."
        )
    if bare := [shot.photo for shot in shots if not has_mask(shot)]:
        logger.warning("Left out %d photos that have no mask: %s.", len(bare), some_names(bare))
    return masked


def _start(capture: Capture, cameras: Sequence[Camera], silhouettes: Silhouettes | None) -> tuple[Points, SceneFrame]:
    positions, colors = capture.points()
    given = frame_around(cameras, positions) if len(positions) >= LEAST_POINTS else None
    if given is None and len(positions) >= LEAST_POINTS:
        raise SurfelError(f"No camera of {capture.path} sees any of its points. Are they in the same coordinates?")
    if given and not silhouettes:
        return Points(positions, colors), given
    if silhouettes and (kept := silhouettes.contain(positions)).sum() >= LEAST_POINTS:
        frame = frame_around(cameras, positions[kept])
        assert frame
        return Points(positions[kept], colors[kept]), frame

    if not (depth := capture.typical_depth() or random_start.guess_depth(cameras)):
        raise SurfelError(f"The photos of {capture.path} are all taken from one place, so they show no depth.")
    positions = random_start.points_in_view(cameras, depth)
    if silhouettes and len(positions := positions[silhouettes.contain(positions)]) < LEAST_POINTS:
        raise SurfelError(
            f"The masks of {capture.path} agree on no object. Are they white on it, and are the poses right?"
        )
    positions = positions[: random_start.COUNT]
    logger.info("Starting from %d random points, about %.3g from the cameras.", len(positions), depth)
    return Points.grey(positions), frame_at(positions, depth)

"""One picture of a browser's window: each reconstruction in a pane of its own, all from one eye."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from surfel.camera import Camera
from surfel.data.lens import intrinsics_of
from surfel.view.reconstruction import Mode, Reconstruction


@dataclass(frozen=True)
class Sight:
    """What a browser asks to see, in the first reconstruction's frame."""

    mode: Mode
    wxyz: tuple[float, ...]  # camera to world
    position: tuple[float, ...]
    distance: float  # to the point that it turns about
    fov: float  # vertical, in radians
    width: int
    height: int


def panes(reconstructions: Sequence[Reconstruction], sight: Sight, max_pixels: float) -> np.ndarray:
    """(H, W, 3) uint8, with the window's shape and at most about `max_pixels`."""
    first = reconstructions[0]
    shrink = min(1, math.sqrt(max_pixels / (sight.width * sight.height)))
    width, height = max(1, round(shrink * sight.width / len(reconstructions))), max(1, round(shrink * sight.height))
    # A pane that is narrower than the photos still shows their whole width.
    focal = min(height, width * first.cameras[0].height / first.cameras[0].width) / (2 * math.tan(sight.fov / 2))
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_quat(np.roll(sight.wxyz, -1)).as_matrix().T
    pose[:3, 3] = -pose[:3, :3] @ sight.position
    intrinsics = intrinsics_of(focal, focal, width / 2, height / 2)
    camera = first.frame.camera_to_input(Camera(intrinsics, pose, width, height))

    # One colour is one depth in every pane, and the range follows the eye as it moves in and out.
    near, median, far = first.depths
    near, far = ((depth - median + sight.distance) / first.frame.scale for depth in (near, far))
    pictures = []
    for reconstruction in reconstructions:
        scale = reconstruction.frame.scale
        pictures.append(
            reconstruction.picture(
                reconstruction.frame.camera_from_input(camera), sight.mode, (near * scale, far * scale)
            )
        )
    for picture in pictures[1:]:
        picture[:, 0] = 128
    return np.hstack(pictures)

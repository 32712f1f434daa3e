"""A video of a trained scene, from a path that suits its capture."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from surfel.camera import Camera
from surfel.data.lens import intrinsics_of
from surfel.export.video import save_video
from surfel.view.poses import quarter_turns, turntable
from surfel.view.reconstruction import Mode, Reconstruction


def save_turntable(reconstruction: Reconstruction, path: Path, modes: Sequence[Mode], side: int, count: int) -> str:
    """The modes stand side by side, each with `side` pixels on its longer side. Returns the kind of path."""
    first = reconstruction.cameras[0]
    zoom = side / max(first.width, first.height)
    width, height = (2 * max(1, round(zoom * length / 2)) for length in (first.width, first.height))
    if quarter_turns(reconstruction.poses, reconstruction.up)[0] % 2:
        width, height = height, width
    focal = zoom * first.pinhole[1]
    intrinsics = intrinsics_of(focal, focal, width / 2, height / 2)
    kind, poses = turntable(reconstruction.poses, reconstruction.up, reconstruction.depths[1], count)
    cameras = (Camera(intrinsics, pose, width, height) for pose in tqdm(poses, unit="frame", leave=False, disable=None))
    pictures = (np.hstack([reconstruction.picture(camera, mode) for mode in modes]) for camera in cameras)
    save_video(pictures, path, len(modes) * width, height)
    return kind

"""Object mode: whether a capture shows one object, and which points lie on it."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import binary_dilation

from surfel.camera import Camera
from surfel.data.images import read_header, reduced_size
from surfel.data.layouts.base import Shot
from surfel.data.pixels import load_pixels, load_undistorted
from surfel.data.sights import sight, some

MOST_VIEWS = 24
PIXELS = 40_000  # of each silhouette
LEAST_CLEAR = 0.05  # of a photo: less transparency is a border, or an alpha channel that nobody meant
AGREEMENT = 0.85  # of the views that see a point; the others may have a wrong mask, or something in the way


def has_mask(shot: Shot) -> bool:
    return shot.mask is not None or read_header(shot.photo).has_alpha


def are_cut_out(shots: Sequence[Shot], by_files: bool) -> bool:
    """By their alpha or, if `by_files`, their mask files. Some scenes come with masks that are all white."""
    clear = []
    for shot in some(shots, 5):
        mask = load_pixels(shot.photo, shot.mask if by_files else None, shot.upright, (64, 64), None).mask
        clear.append(0 if mask is None else 1 - mask.mean())
    return bool(np.median(clear) > LEAST_CLEAR)


class Silhouettes:
    """Small masks from a few views. They are the same at any training size, and so is the frame that they lead to."""

    def __init__(self, shots: Sequence[Shot], cameras: Sequence[Camera]) -> None:
        self._views = [
            (camera, binary_dilation(load_undistorted(shot, reduced_size(shot.size, None, PIXELS), None).mask))
            for shot, camera in some(list(zip(shots, cameras, strict=True)), MOST_VIEWS)
        ]

    def contain(self, points: np.ndarray) -> np.ndarray:
        """(N,) bool."""
        seen, inside = np.zeros((2, len(points)), int)
        for camera, mask in self._views:
            indices, places, _ = sight(camera, points)
            columns, rows = (places * mask.shape[::-1]).astype(int).T
            seen[indices] += 1
            inside[indices] += mask[rows, columns]
        return (inside >= AGREEMENT * seen) & (inside >= max(2, len(self._views) // 4))

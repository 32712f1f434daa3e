"""Recognises a subject that turns before a still background, which structure from motion takes for a still camera."""

from collections.abc import Sequence
from statistics import mode

import numpy as np
from PIL import Image
from scipy.ndimage import binary_dilation, gaussian_filter, uniform_filter

from surfel.sfm.tasks import SmallCopy

COMPARED, SIDE = 6, 240  # photos, and their longer side
WINDOW = 7
LEAST_DETAIL, MOST_NOISE = 0.7, 3  # in grey levels
MOST_CHANGE = 0.2  # of a still window's variance, from photo to photo
LEAST_STILL, MOST_MOVING = 0.02, 0.7  # shares of a photo; behind a watermark nearly all of it moves
LEAST_TURN = np.radians(30)


def has_still_background(copies: Sequence[SmallCopy]) -> bool:
    """Whether the same texture lies at the same place in the photos, and much of them does not change."""
    size = mode(copy.size for copy in copies)
    alike = [copy for copy in copies if copy.size == size]
    if len(alike) < 3:
        return False
    greys = np.stack([_grey(copy) for copy in alike[:: -(-len(alike) // COMPARED)]])
    details = greys - gaussian_filter(greys, (0, 2, 2))  # Exposure may differ.
    common = np.median(details, axis=0)
    texture = uniform_filter(common**2, WINDOW)
    change = uniform_filter(((details - common) ** 2).mean(axis=0), WINDOW)
    masked = binary_dilation((greys == 0).all(axis=0), iterations=WINDOW + 2)  # A mask's outline is no texture.
    still = (texture > LEAST_DETAIL**2) & (change < MOST_CHANGE * texture) & ~masked
    moving = (change > MOST_NOISE**2) & ~still
    return bool(still.mean() > LEAST_STILL and moving.mean() < MOST_MOVING)


def goes_round(poses: np.ndarray) -> bool:
    """Whether (N, 4, 4) poses follow the subject. Those that follow the background all look the same way."""
    axes = poses[:, 2, :3]
    return bool(np.median((axes @ axes.T).min(axis=1)) < np.cos(LEAST_TURN))


def _grey(copy: SmallCopy) -> np.ndarray:
    image = Image.fromarray(copy.read()).convert("L")
    image.thumbnail((SIDE, SIDE), Image.Resampling.BOX)
    return np.asarray(image, np.float32)

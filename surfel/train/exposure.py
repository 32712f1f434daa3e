"""Exposure compensation with no parameters: each step finds its photo's gains in closed form."""

import torch
from torch import Tensor

from surfel.raster.maps import Maps

MAX_GAIN = 2.0
# The share of a difference in brightness that is forgiven. The rest holds the model to the photos' typical brightness.
FORGIVEN = 0.9
_LEVELS = 128  # to each of a photo's; a column's sum still fits 32 bits


def exposed(maps: Maps, photo: Tensor, background: Tensor | None) -> Tensor:
    """The render's colour with each channel as bright as in `photo`, (H, W, 3) uint8. `background` is None if black."""
    alpha = maps.alpha[..., None]
    behind = 0 if background is None else (1 - alpha) * background
    surface = maps.color if background is None else maps.color - behind
    with torch.no_grad():
        # Where the surfels are still faint, the photo is dimmed to match. Sums of integers are the same in any order.
        both = surface * (255 * _LEVELS), photo * (alpha * _LEVELS)
        ours, theirs = (values.to(torch.int32).sum(0, dtype=torch.int32).sum(0) + 1 for values in both)
        gains = (theirs / ours).clamp(1 / MAX_GAIN, MAX_GAIN) ** FORGIVEN
    return surface * gains + behind

"""Exposure compensation with no parameters: each step finds its photo's gains in closed form."""

import math

import torch
from torch import Tensor

from surfel.raster.maps import Maps

MAX_GAIN = 2.0
# So much of a difference in log brightness is never forgiven. It holds the model to the photos' typical brightness.
UNFORGIVEN = 0.02
OPAQUE = 0.95
_PRIOR = 1000  # added to both sums, so that a few dark pixels decide nothing


def exposed(maps: Maps, photo: Tensor, background: Tensor | None) -> Tensor:
    """The render's colour with each channel as bright as in `photo`, (H, W, 3) uint8. `background` is None if black."""
    alpha = maps.alpha[..., None]
    with torch.no_grad():
        # Sums of integers are the same in any order.
        opaque = alpha > OPAQUE
        both = (maps.color * 255 + 0.5).to(torch.int32), photo
        ours, theirs = ((values * opaque).sum(0, dtype=torch.int32).sum(0) + _PRIOR for values in both)
        log_gains = torch.nn.functional.softshrink((theirs / ours).log(), UNFORGIVEN)
        gains = log_gains.clamp(-math.log(MAX_GAIN), math.log(MAX_GAIN)).exp()
    color = maps.color * gains
    return color if background is None else color + (1 - alpha) * (background * (1 - gains))

"""What a phone's camera makes of the light: a slight blur, an exposure of its own, noise, and 8 bits."""

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

from surfel.demo.studio import GAMMA, SUPERSAMPLING

BLUR = 0.5  # the lens's standard deviation, in pixels
EXPOSURE_SPREAD = 0.08  # the standard deviation between photos, in stops
FULL_WELL = 4000  # electrons at white
READ_NOISE = 4  # electrons


def expose(radiance: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Turns the linear RGB of a grid of rays, float32, into a photo, (H, W, 3) uint8."""
    blurred = gaussian_filter(radiance, BLUR * SUPERSAMPLING, axes=(0, 1), truncate=3)
    bands = [Image.fromarray(blurred[..., channel]).reduce(SUPERSAMPLING) for channel in range(3)]
    light = np.dstack([np.asarray(band) for band in bands])
    electrons = light * (FULL_WELL * 2 ** random.normal(0, EXPOSURE_SPREAD))
    # With this many electrons, shot noise is as good as Gaussian.
    electrons += np.sqrt(electrons + READ_NOISE**2) * random.standard_normal(light.shape, np.float32)
    return np.rint(255 * (electrons / FULL_WELL).clip(0, 1) ** (1 / GAMMA)).astype(np.uint8)
